//! The ways in which a model call fails.

use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};

/// A failed model call, classified by the shell that saw it. What to do about it is the core's choice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The class of failure.
    pub kind: FaultKind,
    /// The cause, for a person: short, and free of secrets.
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after_ms: Option<u64>,
}

impl Fault {
    /// A fault with no requested wait.
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after_ms: None }
    }
}

/// The classes of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// No connection could be made, so nothing was sent.
    Unreachable,
    /// The connection stayed open and silent for too long.
    Stalled,
    /// The stream ended before its final event.
    Cut,
    /// The stream broke the protocol, or the provider told us to discard it.
    Malformed,
    /// The reply had neither text nor a tool call.
    Empty,
    /// Too many requests for now.
    RateLimited,
    /// The provider is overloaded or had an error of its own.
    Unavailable,
    /// The key is missing, wrong or not allowed to do this.
    Auth,
    /// The account has no credit, or reached its spend cap.
    Quota,
    /// The conversation no longer fits the model's window.
    ContextOverflow,
    /// There is no such model or API at that URL.
    Misdirected,
    /// The provider will not take this request.
    BadRequest,
    /// The model or a content filter declined to answer.
    Refused,
    /// The runtime stopped the call.
    Stopped,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = match self.kind {
            FaultKind::Unreachable => "the provider could not be reached",
            FaultKind::Stalled => "the provider went silent",
            FaultKind::Cut => "the reply was cut short",
            FaultKind::Malformed => "the reply could not be read",
            FaultKind::Empty => "the reply was empty",
            FaultKind::RateLimited => "the provider's rate limit was reached",
            FaultKind::Unavailable => "the provider is unavailable",
            FaultKind::Auth => "the provider did not accept the key",
            FaultKind::Quota => "the account has no credit left",
            FaultKind::ContextOverflow => "the conversation is too long for the model",
            FaultKind::Misdirected => "the model was not found there",
            FaultKind::BadRequest => "the provider rejected the request",
            FaultKind::Refused => "the model declined to answer",
            FaultKind::Stopped => "the call was stopped",
        };
        match self.message.as_str() {
            "" => f.write_str(class),
            message => write!(f, "{class}: {message}"),
        }
    }
}
