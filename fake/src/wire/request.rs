//! A request, in no protocol's format.

use serde_json::Value;

use super::Protocol;

/// A request that a provider would accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The protocol that it came in.
    pub protocol: Protocol,
    /// The model's name.
    pub model: String,
    /// The system prompt, empty if there is none.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// The conversation.
    pub messages: Vec<Message>,
    /// The most tokens that the reply may have.
    pub output_limit: u64,
    /// Whether the stream is to carry token counts.
    pub wants_usage: bool,
}

/// A tool on offer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// One entry of the conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The user's words.
    User(String),
    /// An earlier reply.
    Assistant {
        /// Its words.
        text: String,
        /// Its reasoning blocks.
        reasoning: Vec<Reasoning>,
        /// Its tool calls.
        calls: Vec<Call>,
    },
    /// The results of the calls before it.
    Results(Vec<ToolResult>),
}

/// Reasoning that was sent back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reasoning {
    /// Empty in a redacted block.
    pub text: String,
    /// The signature or the redacted data; empty in Chat Completions.
    pub signature: String,
}

/// A tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Its id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
}

/// What a tool call returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// Its text.
    pub text: String,
    /// Always false in Chat Completions, which has no such mark.
    pub is_error: bool,
    /// In Chat Completions, those of the user message that follows the results.
    pub images: Vec<Image>,
}

/// A picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file.
    pub base64: String,
}

impl Request {
    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| &*tool.name).collect()
    }

    /// How many replies it holds. A script keyed on it survives retries and resumes.
    pub fn replies(&self) -> usize {
        self.messages.iter().filter(|message| matches!(message, Message::Assistant { .. })).count()
    }

    /// Every user message, in order.
    pub fn user_texts(&self) -> Vec<&str> {
        let texts = self.messages.iter().filter_map(|message| match message {
            Message::User(text) => Some(&**text),
            _ => None,
        });
        texts.collect()
    }

    /// Every tool result, in order.
    pub fn results(&self) -> Vec<&ToolResult> {
        let batches = self.messages.iter().filter_map(|message| match message {
            Message::Results(results) => Some(results),
            _ => None,
        });
        batches.flatten().collect()
    }

    /// The bytes of text that the model would read: no framing, ids, signatures or images.
    pub fn content_bytes(&self) -> usize {
        let tool = |tool: &Tool| tool.name.len() + tool.description.len() + json_len(&tool.schema);
        self.system.len()
            + self.tools.iter().map(tool).sum::<usize>()
            + self.messages.iter().map(Message::content_bytes).sum::<usize>()
    }
}

impl Message {
    fn content_bytes(&self) -> usize {
        match self {
            Self::User(text) => text.len(),
            Self::Assistant { text, reasoning, calls } => {
                let thought = reasoning.iter().map(|reasoning| reasoning.text.len());
                let called = calls.iter().map(|call| call.name.len() + json_len(&call.arguments));
                text.len() + thought.chain(called).sum::<usize>()
            }
            Self::Results(results) => results.iter().map(|result| result.text.len()).sum(),
        }
    }
}

fn json_len(json: &Value) -> usize {
    json.to_string().len()
}
