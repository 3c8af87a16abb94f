//! What the provider is to do with one request.

use std::time::Duration;

use serde_json::{Value, json};

use crate::wire::{End, Tokens};

/// One scripted answer, in no protocol's format. A reply that is longer than the request's output
/// limit is truncated there, as a real one would be.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// A status and a body to send in place of a stream.
    pub(crate) document: Option<(u16, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) reasoning: Option<String>,
    pub(crate) redacted_reasoning: bool,
    pub(crate) text: String,
    /// Names and arguments.
    pub(crate) calls: Vec<(String, String)>,
    pub(crate) call_id: Option<String>,
    pub(crate) stop: Stop,
    pub(crate) charge: Charge,
    pub(crate) hides_usage: bool,
    pub(crate) break_off: Option<(usize, End)>,
    pub(crate) delay: Duration,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Stop {
    #[default]
    Natural,
    Truncated,
    Refused,
    Error {
        kind: String,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Charge {
    #[default]
    BySize,
    WholeLimit,
    Exactly(Tokens),
}

impl Turn {
    /// A reply that ends normally with nothing in it.
    pub fn empty() -> Self {
        Self::default()
    }

    /// A reply in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().saying(text)
    }

    /// A tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// Several tool calls.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let add = |turn: Self, (name, json): (_, Value)| turn.and_raw_call(name, &json.to_string());
        calls.into_iter().fold(Self::empty(), add)
    }

    /// A tool call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self::empty().and_raw_call(name, arguments)
    }

    /// This status and body, with no stream and no charge.
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self { document: Some((status, body.to_string())), ..Self::default() }
    }

    /// This status, with an error of the given type in a body that suits both protocols.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::status(status, error_json(kind, message))
    }

    /// Adds a tool call.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }

    /// Puts words before the calls.
    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Gives every call this id, which may be empty.
    pub fn call_id(self, id: &str) -> Self {
        Self { call_id: Some(id.into()), ..self }
    }

    /// Adds a response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Starts with reasoning. Messages signs it, and refuses it back altered or for another model.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: Some(text.into()), ..self }
    }

    /// Starts with a redacted block, in Messages.
    pub fn redacted_reasoning(self) -> Self {
        Self { redacted_reasoning: true, ..self }
    }

    /// Says that the output limit ended the reply.
    pub fn truncated(self) -> Self {
        Self { stop: Stop::Truncated, ..self }
    }

    /// Says that the model or a filter declined.
    pub fn refused(self) -> Self {
        Self { stop: Stop::Refused, ..self }
    }

    /// Follows the content with an error event, such as `overloaded_error`, and nothing else.
    pub fn error_frame(self, kind: &str, message: &str) -> Self {
        Self { stop: Stop::Error { kind: kind.into(), message: message.into() }, ..self }
    }

    /// Bills and reports as many output tokens as the request allows.
    pub fn bill_whole_limit(self) -> Self {
        Self { charge: Charge::WholeLimit, ..self }
    }

    /// Bills and reports these counts, whatever the request was.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { charge: Charge::Exactly(Tokens { input, output }), ..self }
    }

    /// Reports no counts, and bills all the same.
    pub fn no_usage(self) -> Self {
        Self { hides_usage: true, ..self }
    }

    /// Drops the connection after this much of the body. The whole reply is billed.
    pub fn cut_after(self, bytes: usize) -> Self {
        Self { break_off: Some((bytes, End::Cut)), ..self }
    }

    /// Goes silent after this much of the body, with the socket open. The whole reply is billed.
    pub fn stall_after(self, bytes: usize) -> Self {
        Self { break_off: Some((bytes, End::Stall)), ..self }
    }

    /// Ends the body in good order after this much of it. The whole reply is billed.
    pub fn end_after(self, bytes: usize) -> Self {
        Self { break_off: Some((bytes, End::Orderly)), ..self }
    }

    /// Waits this long before the response's head.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

pub(crate) fn error_json(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
