//! Every input that matters is recorded, and none that is stale. A letter leaves the inbox when
//! it is recorded. Every call has a deadline, and is told to stop once the run is ending.

use std::collections::BTreeMap;

use flynn_core::{Action, Blocked, CallId, Event, Input, Mission, Outcome, Record, Time};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Heard {
    timeout_ms: u64,
    /// When each open call is due, or `None` once it has been told to stop or its process has gone.
    open: BTreeMap<CallId, Option<Time>>,
    halting: bool,
    stopped: bool,
    /// The latest snapshot.
    tree: Option<String>,
    /// This turn's requests for approval that have no answer, by the index of their call.
    requests: BTreeMap<u32, Request>,
    /// The numbers of the letters that should be in the inbox.
    letters: Vec<u64>,
    /// Whether anything was stored since a letter was last opened.
    stored: bool,
    /// What the user is saying, which must be recorded as it is.
    said: Option<Input>,
    blocked: Blocked,
    /// The latest input, and whether it should be recorded. Only the core can say so of a wake.
    fed: Option<(String, Option<bool>)>,
}

struct Request {
    seq: u64,
    digest: String,
    /// The call that was started or refused with no answer. The request has lapsed, unless that is lost.
    overtaken_by: Option<CallId>,
}

/// As many as a run keeps.
const MOST_BLOCKED: usize = 32;

fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
    list.truncate(MOST_BLOCKED);
}

impl Heard {
    fn matters(&self, input: &Input) -> (String, Option<bool>) {
        let (what, matters) = match input {
            Input::Wake => return (String::new(), None),
            Input::Fork(_) | Input::Start { .. } | Input::Resume { .. } => {
                ("a launch".into(), true)
            }
            Input::Restore(_) => ("a restoration".into(), true),
            Input::Files { snapshot, .. } => {
                ("a rescan".into(), !self.stopped && self.tree.as_ref() != Some(&snapshot.tree))
            }
            Input::Steer(_) => ("a message".into(), true),
            Input::Cancel => ("a cancel".into(), !self.halting),
            Input::Answer { request, digest, .. } => {
                let waiting = self.requests.values().find(|it| it.overtaken_by.is_none());
                let asked = waiting.is_some_and(|it| (&it.seq, &it.digest) == (request, digest));
                (format!("an answer to request {request}"), asked)
            }
            Input::Done(call, _) => {
                (format!("the outcome of call {call}"), self.open.contains_key(call))
            }
        };
        (what, Some(matters))
    }

    fn read(&mut self, record: &Record) -> Result<(), String> {
        if let Some((what, Some(false))) = self.fed.take() {
            return Err(format!("{what} was recorded, though it came late or twice"));
        }
        if let Some(said) = self.said.take() {
            require(record.event.input().as_ref() == Some(&said), || {
                format!("the user said {said:?}, but the log has {:?}", record.event)
            })?;
        }
        self.stored = true;
        self.follow_requests(record);
        self.stopped = matches!(record.event, Event::OutcomeRecorded(_));
        record.event.snapshot().inspect(|snapshot| self.tree = Some(snapshot.tree.clone()));
        match &record.event {
            Event::RunForked(fork) => *self = Self { tree: fork.tree.clone(), ..Self::default() },
            Event::RunResumed { .. } => self.halting = false,
            Event::RunCancelled {} | Event::RunHalting { .. } => self.halting = true,
            Event::DispatchStart { call, .. } => {
                _ = self.open.insert(*call, Some(record.time.after_ms(self.timeout_ms)))
            }
            Event::DispatchEnd { call, outcome, .. } => {
                self.open.remove(call);
                if let Some(Blocked { denied, reverted, .. }) = outcome.blocked() {
                    add_new(&mut self.blocked.denied, denied);
                    add_new(&mut self.blocked.reverted, reverted);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_requests(&mut self, record: &Record) {
        match &record.event {
            Event::ApprovalRequested(question) => {
                let (seq, digest) = (record.seq, question.digest.clone());
                self.requests.insert(question.index, Request { seq, digest, overtaken_by: None });
            }
            Event::ApprovalAnswered { request, .. } => {
                self.requests.retain(|_, it| it.seq != *request)
            }
            Event::DispatchStart { action: Action::Model(_), .. } => self.requests.clear(),
            Event::DispatchStart { call, action: Action::Tool { index }, .. }
            | Event::DispatchRejected { call, action: Action::Tool { index }, .. } => {
                self.requests.entry(*index).and_modify(|it| it.overtaken_by = Some(*call));
            }
            Event::DispatchEnd { call, outcome: Outcome::Lost { told: None }, .. } => self
                .requests
                .values_mut()
                .for_each(|it| _ = it.overtaken_by.take_if(|by| by == call)),
            _ => {}
        }
    }

    fn close_letter(&mut self, failed: bool, left: &[u64]) -> Result<(), String> {
        let (oldest, rest) = self.letters.split_first().ok_or("a letter came from nowhere")?;
        let (is_gone, stays) = (left == rest, left == self.letters);
        let (holds, flaw) = match (self.stored, failed) {
            (true, _) => (is_gone, "is recorded, and still in the inbox"),
            (false, false) => (is_gone, "is stale, and still in the inbox"),
            // A stale one may have gone though its removal failed.
            (false, true) => {
                let matters = matches!(self.fed, Some((_, Some(true))));
                (stays || is_gone && !matters, "left the inbox unrecorded")
            }
        };
        require(holds, || format!("letter {oldest} {flaw}, which has {left:?}"))?;
        self.letters = left.into();
        Ok(())
    }

    fn judge(&mut self, mission: &Mission) -> Result<(), String> {
        self.said = None;
        require(*mission.blocked() == self.blocked, || {
            format!("calls were kept from {:?}, not {:?}", self.blocked, mission.blocked())
        })?;
        if let Some((what, Some(true))) = self.fed.take() {
            return Err(format!("{what} was not recorded"));
        }
        self.open.iter().try_for_each(|(call, due)| {
            require(due.is_none() || !self.halting, || {
                format!("the run is ending, but call {call} was not told to stop")
            })?;
            let woken = mission.wake_at().is_some_and(|wake| due.is_none_or(|due| wake <= due));
            require(woken, || format!("call {call} would not be stopped at its deadline"))
        })
    }
}

impl Checker for Heard {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => self.timeout_ms = terms.timeout_ms,
            Observation::Fed(input) => {
                self.fed = Some(self.matters(input));
                let is_the_user_s =
                    matches!(input, Input::Steer(_) | Input::Cancel | Input::Answer { .. });
                self.said = is_the_user_s.then(|| input.clone());
            }
            Observation::Posted(number) => self.letters.push(number),
            Observation::LetterOpened => self.stored = false,
            Observation::LetterClosed { failed, left } => self.close_letter(failed, left)?,
            Observation::Stored(record) => self.read(record)?,
            Observation::ToldToStop(call) => {
                _ = self.open.entry(call).and_modify(|due| *due = None)
            }
            Observation::Stepped(mission) => self.judge(mission)?,
            Observation::Exited => {
                (self.fed, self.said) = (None, None);
                self.open.values_mut().for_each(|due| *due = None);
            }
            _ => {}
        }
        Ok(())
    }
}
