//! Makes history acceptable to providers, which refuse much of what models write.

use std::borrow::Cow;
use std::collections::HashSet;

use flynn_core::{Image, ToolResult, ToolUse};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

/// Stands in where a provider refuses blank content.
pub(crate) const BLANK: &str = "(empty)";
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_BYTES: usize = 64;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A past tool call, in a form that every provider takes.
pub(crate) struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Box<RawValue>,
}

/// Keeps call ids unique in a conversation. An id depends only on earlier ones, so it is stable.
#[derive(Default)]
pub(crate) struct CallIds {
    taken: HashSet<String>,
    invented: u64,
}

impl CallIds {
    pub fn admit(&mut self, tool_use: &ToolUse) -> Call {
        let mut id = tool_use.id.clone();
        while !is_valid_id(&id) || !self.taken.insert(id.clone()) {
            self.invented += 1;
            id = format!("call_{}", self.invented);
        }
        Call { id, name: tool_name(&tool_use.name), arguments: arguments(&tool_use.arguments) }
    }
}

fn is_identifier_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn is_valid_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && id.chars().all(is_identifier_char)
}

fn tool_name(name: &str) -> String {
    let name = if name.is_empty() { "unnamed" } else { name };
    name.chars().take(MAX_NAME_BYTES).map(|c| if is_identifier_char(c) { c } else { '_' }).collect()
}

/// Anything but an object is shown as `{}`; the call's result tells the model what was wrong.
fn arguments(text: &str) -> Box<RawValue> {
    match object(text) {
        Some(_) => verbatim(text),
        None => verbatim("{}"),
    }
}

/// A tool's schema, which providers require to describe an object.
pub(crate) fn schema(text: &str) -> Box<RawValue> {
    let mut schema = object(text).unwrap_or_default();
    match schema.insert("type".into(), "object".into()) {
        Some(kind) if kind == "object" => verbatim(text),
        _ => to_raw_value(&schema).unwrap_or_default(),
    }
}

/// Parses in full, because a mere syntax check passes lone surrogates and providers do not.
fn object(text: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(text).ok()
}

fn verbatim(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.into()).unwrap_or_default()
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(crate) fn never_blank(text: &str) -> &str {
    if is_blank(text) { BLANK } else { text }
}

/// A result's text, which is never blank, and those of its images that can be sent.
pub(crate) fn result_content(result: &ToolResult) -> (Cow<'_, str>, Vec<&Image>) {
    let can_send =
        |image: &&Image| IMAGE_TYPES.contains(&&*image.media_type) && !image.base64.is_empty();
    let images: Vec<_> = result.images.iter().filter(can_send).collect();
    let mut text = Cow::from(never_blank(&result.text));
    if images.len() < result.images.len() {
        text += "\n(An image in an unsupported format was left out.)";
    }
    (text, images)
}
