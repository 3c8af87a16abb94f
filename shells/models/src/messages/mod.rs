//! Anthropic Messages: the request.

mod stream;

use std::borrow::Cow;

use flynn_core::{ModelSpec, Part, ToolResult, ToolSpec};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::CodecError;
use crate::body::Body;
use crate::endpoint::Options;
use crate::protocol::{Protocol, Reader};
use crate::sendable::{self, BLANK, Call, is_blank};

const DEFAULT_API_VERSION: &str = "2026-10-21";
// A reasoning part's opaque text is one of these, then the signature or the redacted data.
const SIGNED: &str = "signed:";
const REDACTED: &str = "redacted:";

pub(crate) struct Messages {
    model: String,
    api_version: String,
}

impl Messages {
    pub fn new(model: &ModelSpec, options: &mut Options) -> Result<Self, CodecError> {
        let api_version = options.take("api_version")?.unwrap_or(DEFAULT_API_VERSION).into();
        Ok(Self { model: model.name.clone(), api_version })
    }
}

impl Protocol for Messages {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn headers(&self) -> Vec<(&'static str, String)> {
        vec![("anthropic-version", self.api_version.clone())]
    }

    fn limit_field(&self) -> &'static str {
        "max_tokens"
    }

    fn begin(&self, system: &str, tools: &[ToolSpec]) -> Body {
        let tools = tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: sendable::schema(&tool.schema),
        });
        let head = Head {
            model: &self.model,
            stream: true,
            cache_control: CacheControl::Ephemeral,
            system,
            tools: tools.collect(),
        };
        Body::new(&head, "messages")
    }

    fn user(&self, text: &str, body: &mut Body) {
        body.push(&Message::User { content: vec![Block::Text { text: text.into() }] });
    }

    fn assistant(&self, parts: &[&Part], calls: &[Call], body: &mut Body) {
        let mut calls = calls.iter();
        let blocks = parts.iter().filter_map(|part| match part {
            Part::Text(text) => (!is_blank(text)).then(|| Block::Text { text: Cow::from(&**text) }),
            Part::Reasoning { text, opaque } => reasoning(text, opaque),
            Part::ToolUse(_) => calls.next().map(|Call { id, name, arguments }| Block::ToolUse {
                id,
                name,
                input: arguments,
            }),
        });
        let mut content: Vec<_> = blocks.collect();
        // A message may neither be empty nor end in thinking, as one cut at the output limit can.
        let is_said = |block: &Block| matches!(block, Block::Text { .. } | Block::ToolUse { .. });
        match content.iter().rposition(is_said) {
            Some(last) => content.truncate(last + 1),
            None => content.push(Block::Text { text: BLANK.into() }),
        }
        body.push(&Message::Assistant { content });
    }

    fn results(&self, results: &[(&str, &ToolResult)], body: &mut Body) {
        let blocks = results.iter().map(|(tool_use_id, result)| {
            let (text, images) = sendable::result_content(result);
            // A result that is marked as an error may hold only text.
            let is_error = result.is_error && images.is_empty();
            let images = images.into_iter().map(|image| Block::Image {
                source: Source::Base64 { media_type: &image.media_type, data: &image.base64 },
            });
            let content = [Block::Text { text }].into_iter().chain(images).collect();
            Block::ToolResult { tool_use_id, content, is_error }
        });
        body.push(&Message::User { content: blocks.collect() });
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<stream::Stream>::default()
    }
}

/// Thinking that was cut before its signature would be refused, so it has no block.
fn reasoning<'a>(thinking: &'a str, opaque: &'a str) -> Option<Block<'a>> {
    let signed =
        opaque.strip_prefix(SIGNED).map(|signature| Block::Thinking { thinking, signature });
    signed.or_else(|| opaque.strip_prefix(REDACTED).map(|data| Block::RedactedThinking { data }))
}

#[derive(Serialize)]
struct Head<'a> {
    model: &'a str,
    stream: bool,
    cache_control: CacheControl,
    #[serde(skip_serializing_if = "is_blank")]
    system: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Box<RawValue>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    User { content: Vec<Block<'a>> },
    Assistant { content: Vec<Block<'a>> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: Cow<'a, str> },
    Image { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: Vec<Block<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
}
