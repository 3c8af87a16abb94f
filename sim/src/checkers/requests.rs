//! Every request is one that a provider would accept, and has lost nothing that the log holds.

use flynn_core::{Ending, Event, Outcome, Status, Text};
use flynn_fake::wire::{Message, Request};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Requests {
    said: Vec<Text>,
    /// Whether the model has yet to be sent the last of them.
    unsent: bool,
    /// Each stored tool output that is still to be found in a request.
    outputs: Vec<Text>,
    /// The last request's messages, unless there was cause to rewrite them.
    earlier: Vec<Message>,
    /// Stored, and not dropped since.
    images: usize,
    provider: Option<crate::Provider>,
}

impl Requests {
    fn judge(&mut self, request: &Request) -> Result<(), String> {
        require(request.messages.starts_with(&self.earlier), || {
            "a request does not begin with the one before it".into()
        })?;
        let heard: Vec<&str> = request.user_texts();
        let ours = heard.iter().filter(|text| self.said.iter().any(|said| **said == ***text));
        require(ours.copied().eq(self.said.iter().map(|said| &**said)), || {
            format!("the user said {:?}, but the model reads {heard:?}", self.said)
        })?;

        let images: usize = request.results().iter().map(|result| result.images.len()).sum();
        require(images == self.images, || {
            format!("a request has {images} images, not {}", self.images)
        })?;

        self.unsent = false;
        let new = request.messages.windows(2).skip(self.earlier.len().saturating_sub(1));
        for pair in new {
            let [Message::Assistant { calls, .. }, Message::Results(results)] = pair else {
                continue;
            };
            for result in results {
                // The runtime may add notes, each on a line of its own.
                let is_output = |output: &Text| {
                    result
                        .text
                        .strip_prefix(&**output)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('\n'))
                };
                let found = self.outputs.iter().position(is_output);
                found.map(|at| self.outputs.swap_remove(at));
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
        require(self.outputs.is_empty(), || {
            format!("the stored output {:.60} never reached the model", self.outputs.concat())
        })?;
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
            Observation::Stored(record) => match &record.event {
                Event::RunStarted { objective: text, .. }
                | Event::RunResumed { message: Some(text), .. }
                | Event::RunSteered { message: text } => {
                    self.said.push(text.clone());
                    self.unsent = true;
                }
                Event::OutcomeRecorded(Ending {
                    status: Status::Verified | Status::Unverified,
                    ..
                }) => {
                    require(!self.unsent, || "the run finished with a message unread".into())?;
                }
                Event::DispatchEnd { outcome: Outcome::Tool(output), .. } => {
                    self.outputs.push(output.result.text.clone());
                    self.images += output.result.images.len();
                }
                Event::ImagesDropped { .. } => (self.earlier, self.images) = Default::default(),
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }
}
