//! The provider with no I/O: [`parse`] a request, then [`render`] a turn as its answer.

mod answer;
mod chat;
mod messages;
mod request;
mod rules;

pub use answer::{Answer, End, Meter, Tokens, refusal, render};
pub use request::{Call, Image, Message, Reasoning, Request, Tool, ToolResult};

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Chat Completions.
    Chat,
}

impl Protocol {
    /// Every protocol, for tests that run in each.
    pub const ALL: [Self; 2] = [Self::Messages, Self::Chat];

    /// The name of flynn's provider that speaks it.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Messages => "anthropic",
            Self::Chat => "openai",
        }
    }

    /// The path that it is served at.
    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Chat => "/v1/chat/completions",
        }
    }
}

/// Reads a request body, or says why a real provider would refuse it.
pub fn parse(protocol: Protocol, body: &[u8]) -> Result<Request, String> {
    let request = match protocol {
        Protocol::Messages => messages::parse(body),
        Protocol::Chat => chat::parse(body),
    }?;
    rules::check(&request)?;
    Ok(request)
}
