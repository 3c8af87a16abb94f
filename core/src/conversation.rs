//! What was said, in no provider's format.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::Text;

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// From the user, or a note from the runtime. Several may follow one another.
    User(Text),
    /// A model's reply. It can lack text and calls alike, when the output limit cut its reasoning.
    Assistant {
        /// The [`ModelSpec::id`](crate::ModelSpec::id) that wrote it; only that model gets its reasoning back.
        model: Text,
        /// The reply, in order.
        parts: Vec<Part>,
    },
    /// Follows a reply that has tool calls, with one result for each, in the same order.
    Results(Vec<ToolResult>),
}

/// A piece of a model's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Words for the user.
    Text(Text),
    /// The model's thinking.
    Reasoning {
        /// What may be shown; it can be empty.
        text: Text,
        /// What the codec needs to send the block back unchanged, such as a signature.
        opaque: Text,
    },
    /// A request to run a tool.
    ToolUse(ToolUse),
}

/// A tool call as the model wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolUse {
    /// The provider's id. It can be empty or repeated: results pair with calls by position.
    pub id: String,
    /// The tool's name, which may be no tool's.
    pub name: String,
    /// Meant to be a JSON object, but never repaired.
    pub arguments: Text,
}

/// What the model is told about one tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The output, or what went wrong.
    pub text: Text,
    /// Pictures to show with it.
    pub images: Vec<Image>,
    /// Whether the call failed.
    pub is_error: bool,
}

/// A picture for the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in standard base64.
    pub base64: Text,
}

/// The tool calls of a reply, in order.
pub fn tool_uses(parts: &[Part]) -> impl Iterator<Item = &ToolUse> {
    parts.iter().filter_map(|part| match part {
        Part::ToolUse(tool_use) => Some(tool_use),
        _ => None,
    })
}

/// The words of a reply, without its reasoning.
pub fn spoken(parts: &[Part]) -> String {
    parts
        .iter()
        .filter_map(|part| match part {
            Part::Text(text) => Some(&**text),
            _ => None,
        })
        .collect()
}
