//! Every request is one that a provider would accept, and has lost nothing that the user said.

use flynn_core::{Action, Ending, Event, Finish, Outcome, Status, Text};
use flynn_fake::wire::{Message, Request};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Requests {
    said: Vec<Text>,
    /// How many of them were sent in the latest model call, and in the latest that had a reply.
    sent: usize,
    answered: usize,
    /// The last request's messages, unless there was cause to rewrite them.
    earlier: Vec<Message>,
    provider: Option<crate::Provider>,
}

impl Requests {
    fn read(&mut self, event: &Event) {
        match event {
            Event::RunStarted { objective: text, .. }
            | Event::RunResumed { message: Some(text), .. }
            | Event::RunSteered { message: text } => self.said.push(text.clone()),
            Event::DispatchStart { action: Action::Model(_), .. } => self.sent = self.said.len(),
            Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. }
                if !matches!(response.finish, Finish::Fault(_)) =>
            {
                self.answered = self.sent
            }
            Event::ImagesDropped { .. } | Event::ContextRewound { .. } => self.earlier.clear(),
            _ => {}
        }
    }

    fn judge(&mut self, request: &Request) -> Result<(), String> {
        require(request.messages.starts_with(&self.earlier), || {
            "a request does not begin with the one before it".into()
        })?;
        let heard: Vec<&str> = request.user_texts();
        let ours = heard.iter().filter(|text| self.said.iter().any(|said| **said == ***text));
        require(ours.copied().eq(self.said.iter().map(|said| &**said)), || {
            format!("the user said {:?}, but the model reads {heard:?}", self.said)
        })?;

        let new = request.messages.windows(2).skip(self.earlier.len().saturating_sub(1));
        for pair in new {
            let [Message::Assistant { calls, .. }, Message::Results(results)] = pair else {
                continue;
            };
            for result in results {
                // The world's tools begin their output with their arguments.
                let call = calls.iter().find(|call| call.id == result.call_id);
                let quoted = serde_json::Deserializer::from_str(&result.text)
                    .into_iter::<serde_json::Value>()
                    .next();
                let its_own = call
                    .zip(quoted.and_then(Result::ok))
                    .is_some_and(|(call, quoted)| call.arguments == quoted);
                require(its_own || !result.text.starts_with('{'), || {
                    format!("{call:?} is answered by {:.60}", result.text)
                })?;
            }
        }
        self.earlier.extend_from_slice(&request.messages[self.earlier.len()..]);
        Ok(())
    }
}

impl Checker for Requests {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Unacceptable(why) => {
                return Err(format!("a provider would refuse the request: {why}"));
            }
            Observation::Requested { request, .. } => return self.judge(request),
            Observation::Launched(terms)
                if self.provider.replace(terms.provider) != Some(terms.provider) =>
            {
                self.earlier.clear()
            }
            Observation::Forked(inherited) => {
                *self = Self::default();
                inherited.iter().for_each(|record| self.read(&record.event));
            }
            Observation::Stored(record) => {
                if let Event::OutcomeRecorded(Ending {
                    status: Status::Verified | Status::Unverified,
                    ..
                }) = record.event
                {
                    require(self.answered == self.said.len(), || {
                        "the run finished with a message unread".into()
                    })?;
                }
                self.read(&record.event);
            }
            _ => {}
        }
        Ok(())
    }
}
