//! Plays the world's part against the real core.

use std::collections::BTreeMap;
use std::sync::Arc;

use arbitrary::Arbitrary;
use flynn_core::*;

use crate::Any;

/// Something that the world does.
#[derive(Arbitrary, Debug)]
pub enum Move {
    /// Mostly stale: an outcome for a closed or unknown call, or an answer to no request.
    Send(Any<Input>),
    /// Ends this one of the open calls, with the kind of outcome that it waits for.
    End(u8, Any<Ends>),
    /// Ends calls alike, many times over, as a model in a loop does.
    Repeat(u8, Any<Ends>),
    /// Answers the request that waits.
    Answer(Any<Consent>),
    /// Resumes under the same terms.
    Resume,
    /// Goes on to the time that the mission waits for.
    Wake,
    /// Sets the clock, perhaps back.
    SetClock(Any<Time>),
}

type Ends = ((Response, Vec<Assessment>), (ToolOutput, CheckReport));

/// A mission, and whoever sees its steps.
pub struct Player<See> {
    now: Time,
    live: Mission,
    open: BTreeMap<CallId, Action>,
    see: See,
}

impl<See: FnMut(&Mission, Step)> Player<See> {
    /// Starts a run and makes the moves. `see` gets each step, and the state after it.
    pub fn play(settings: Arc<Settings>, moves: Vec<Move>, see: See) -> Mission {
        let mut player =
            Self { now: Time::default(), live: Mission::default(), open: BTreeMap::new(), see };
        player.send(Input::Start { objective: "goal".into(), settings, seed: 0 });
        moves.into_iter().for_each(|next| player.make(next));
        player.live
    }

    fn make(&mut self, next: Move) {
        match next {
            Move::Send(Any(input)) => self.send(input),
            Move::End(nth, Any(ends)) => self.end(nth, &ends),
            Move::Repeat(times, Any(ends)) => (0..times % 24).for_each(|_| self.end(0, &ends)),
            Move::Answer(Any(consent)) => {
                if let Some((request, question, _)) = self.live.pending_approval() {
                    self.send(Input::Answer { request, digest: question.digest.clone(), consent });
                }
            }
            Move::Resume => self.send(Input::Resume { message: None, settings: None }),
            Move::Wake => {
                self.now = self.live.wake_at().unwrap_or(self.now);
                self.send(Input::Wake);
            }
            Move::SetClock(Any(now)) => self.now = now,
        }
    }

    fn end(&mut self, nth: u8, ((response, assessments), (output, report)): &Ends) {
        let Some((&call, action)) = self.open.iter().cycle().nth(nth.into()) else { return };
        let outcome = match action {
            Action::Model(_) => {
                Outcome::Model { response: response.clone(), assessments: assessments.clone() }
            }
            Action::Tool { .. } => Outcome::Tool(output.clone()),
            Action::Check => Outcome::Check(report.clone()),
        };
        self.send(Input::Done(call, outcome));
    }

    fn send(&mut self, input: Input) {
        let step = self.live.decide(self.now, input);
        for record in &step.records {
            match &record.event {
                Event::DispatchStart { call, action, .. } => {
                    self.open.insert(*call, action.clone());
                }
                Event::DispatchEnd { call, .. } => _ = self.open.remove(call),
                Event::RunForked(_) => self.open.clear(),
                _ => {}
            }
        }
        let restored = matches!(step.records[..], [Record { event: Event::FilesRestored(_), .. }]);
        (self.see)(&self.live, step);
        // Files are restored only while no process runs the mission, so this one had crashed.
        if restored && self.live.ending().is_none() {
            self.make(Move::Resume);
        }
    }
}
