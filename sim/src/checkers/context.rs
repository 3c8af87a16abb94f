//! The model reads all of its turns, and no others: a fork has those before it, and a rewind drops
//! just those since its checkpoint.

use flynn_core::{Action, ContextMove, Event, Refusal};
use flynn_fake::wire::Request;

use super::story::Story;
use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Context(Story);

impl Context {
    fn read(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::DispatchStart { action: Action::Tool { index }, .. } => {
                require(self.has_mark(*index) != Some(false), || {
                    "a rewind ran with no checkpoint to go to".into()
                })?;
            }
            Event::DispatchRejected {
                action: Action::Tool { index },
                reason: Refusal::Invalid,
                ..
            } => require(self.has_mark(*index) != Some(true), || {
                "a rewind was refused, though its checkpoint is there".into()
            })?,
            Event::ContextRewound { .. } => {
                require(self.0.rewinding.is_some(), || "no call asked for this rewind".into())?
            }
            _ => {}
        }
        self.0.read(event);
        Ok(())
    }

    /// `None` unless that call is a rewind.
    fn has_mark(&self, index: u32) -> Option<bool> {
        match self.0.latest_calls().get(index as usize)?.context.as_ref()? {
            ContextMove::Rewind { name, .. } => Some(self.0.mark(name).is_some()),
            ContextMove::Checkpoint { .. } => None,
        }
    }

    fn judge(&self, request: &Request) -> Result<(), String> {
        let Story { turns, rewinding, notes, .. } = &self.0;
        require(rewinding.is_none(), || "the model was asked before its rewind was made".into())?;
        let (results, calls) = (request.results(), || turns.iter().flat_map(|turn| &turn.calls));
        let outputs = || calls().flat_map(|call| &call.output);

        // A reply with neither words nor calls may be left out.
        let least = turns.iter().filter(|it| it.has_words || !it.calls.is_empty()).count();
        require((least..=turns.len()).contains(&request.replies()), || {
            format!("a request has {} replies, not {}", request.replies(), turns.len())
        })?;
        let due = [calls().count(), outputs().map(|it| it.images.len()).sum()];
        let sent = [results.len(), results.iter().map(|it| it.images.len()).sum()];
        require(sent == due, || format!("a request has {sent:?} results and images, not {due:?}"))?;

        for (call, result) in calls().zip(results) {
            let Some(output) = &call.output else { continue };
            // The runtime may add notes, each on a line of its own.
            let rest = result.text.strip_prefix(&*output.text);
            require(rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('\n')), || {
                format!("the output {:.60} reached the model as {:.60}", output.text, result.text)
            })?;
        }
        let heard = request.user_texts();
        notes.iter().try_for_each(|note| {
            require(heard.iter().any(|text| text.ends_with(&**note)), || {
                format!("the model does not read its note {note:?}")
            })
        })
    }
}

impl Checker for Context {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Forked(inherited) => self.0 = Story::of(inherited),
            Observation::Stored(record) => self.read(&record.event)?,
            Observation::Requested { request, .. } => self.judge(request)?,
            _ => {}
        }
        Ok(())
    }
}
