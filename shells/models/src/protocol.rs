//! What a wire protocol has to supply.

use flynn_core::{Part, ToolResult, ToolSpec};
use serde_json::Value;

use crate::body::Body;
use crate::reply::{Ending, Reply};
use crate::sendable::Call;

/// Writes requests for one model. Each message is written once, knowing nothing of later ones.
pub(crate) trait Protocol: Send + Sync {
    /// What follows the base URL.
    fn path(&self) -> &'static str;
    /// Headers of its own, besides the key and the content type.
    fn headers(&self) -> Vec<(&'static str, String)>;
    /// The field that holds the output limit.
    fn limit_field(&self) -> &'static str;
    /// Everything that comes before the conversation.
    fn begin(&self, system: &str, tools: &[ToolSpec]) -> Body;
    fn user(&self, text: &str, body: &mut Body);
    /// `calls` stand for the tool calls among `parts`, which hold no other model's reasoning.
    fn assistant(&self, parts: &[&Part], calls: &[Call], body: &mut Body);
    /// Each result comes with the id of its call.
    fn results(&self, results: &[(&str, &ToolResult)], body: &mut Body);
    fn reader(&self) -> Box<dyn Reader>;
}

/// Reads the events of one stream.
pub(crate) trait Reader: Send + Sync {
    /// Takes one event, and says so if it was the last.
    fn event(&mut self, name: &str, data: &[u8], reply: &mut Reply) -> Option<Ending>;
    /// How the reply ends if the server closes the stream in good order here; `None` if it is cut.
    fn at_eof(&self) -> Option<Ending> {
        None
    }
}

/// A string field, empty if it is absent or of another type.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

/// A token count. One that is too large to hold saturates.
pub(crate) fn count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_f64().filter(|n| *n >= 0.0).map(|n| n.ceil() as u64))
}
