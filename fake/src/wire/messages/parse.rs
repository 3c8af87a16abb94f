//! Reads a Messages request. A field that is not listed here is refused.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{REDACTED_TEXT, signature};
use crate::wire::rules::{require, require_text};
use crate::wire::{Call, Image, Message, Protocol, Reasoning, Request, Tool, ToolResult};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    model: String,
    max_tokens: u64,
    stream: bool,
    system: Option<Content>,
    #[serde(default)]
    tools: Vec<Definition>,
    messages: Vec<Entry>,
    #[serde(rename = "cache_control")]
    _cache_control: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    name: String,
    #[serde(default)]
    description: String,
    input_schema: Value,
}

#[derive(Deserialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case", deny_unknown_fields)]
enum Entry {
    User(Content),
    Assistant(Content),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "content must be text or a list of well-formed blocks")]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Block {
    Text { text: String },
    Image { source: Source },
    Thinking { thinking: String, signature: String },
    RedactedThinking { data: String },
    ToolUse { id: String, name: String, input: Value },
    ToolResult { tool_use_id: String, content: Option<Content>, is_error: Option<bool> },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Source {
    Base64 { media_type: String, data: String },
}

pub(in crate::wire) fn parse(body: &[u8]) -> Result<Request, String> {
    let body: Body = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    require(body.stream, || "only streaming is served".into())?;
    let mut messages = Vec::new();
    for entry in body.messages {
        match entry {
            Entry::User(content) => messages.extend(user(content.blocks()?)?),
            Entry::Assistant(content) => messages.push(assistant(content.blocks()?, &body.model)?),
        }
    }
    let tools = body.tools.into_iter().map(|Definition { name, description, input_schema }| Tool {
        name,
        description,
        schema: input_schema,
    });
    Ok(Request {
        protocol: Protocol::Messages,
        model: body.model,
        system: text_and_images(body.system)?.0,
        tools: tools.collect(),
        messages,
        output_limit: body.max_tokens,
        wants_usage: true,
    })
}

impl Content {
    fn blocks(self) -> Result<Vec<Block>, String> {
        let blocks = match self {
            Self::Text(text) => vec![Block::Text { text }],
            Self::Blocks(blocks) => blocks,
        };
        require(!blocks.is_empty(), || "a list of blocks is empty".into())?;
        for block in &blocks {
            if let Block::Text { text } = block {
                require_text(text, "a text block")?;
            }
        }
        Ok(blocks)
    }
}

fn text_and_images(content: Option<Content>) -> Result<(String, Vec<Image>), String> {
    let (mut words, mut images) = (String::new(), Vec::new());
    for block in content.map_or(Ok(Vec::new()), Content::blocks)? {
        match block {
            Block::Text { text } => words.push_str(&text),
            Block::Image { source: Source::Base64 { media_type, data } } => {
                images.push(Image { media_type, base64: data });
            }
            _ => return Err("only text and images can be nested".into()),
        }
    }
    Ok((words, images))
}

fn user(blocks: Vec<Block>) -> Result<Vec<Message>, String> {
    let (mut results, mut said) = (Vec::new(), Vec::new());
    for block in blocks {
        match block {
            Block::ToolResult { tool_use_id, content, is_error } if said.is_empty() => {
                let (text, images) = text_and_images(content)?;
                let is_error = is_error.unwrap_or(false);
                let is_plain = !text.is_empty() && images.is_empty();
                require(!is_error || is_plain, || "an error must be text, and only text".into())?;
                results.push(ToolResult { call_id: tool_use_id, text, is_error, images });
            }
            Block::Text { text } => said.push(Message::User(text)),
            _ => return Err("a user message must be tool results, then text".into()),
        }
    }
    let results = (!results.is_empty()).then_some(Message::Results(results));
    Ok(results.into_iter().chain(said).collect())
}

fn assistant(blocks: Vec<Block>, model: &str) -> Result<Message, String> {
    let ends_well = matches!(blocks.last(), Some(Block::Text { .. } | Block::ToolUse { .. }));
    require(ends_well, || "an assistant message must end in text or a tool call".into())?;
    let (mut words, mut reasoning, mut calls) = (String::new(), Vec::new(), Vec::new());
    for block in blocks {
        match block {
            Block::Text { text } => words.push_str(&text),
            Block::ToolUse { id, name, input } => calls.push(Call { id, name, arguments: input }),
            Block::Thinking { thinking, signature: given }
                if given == signature(model, &thinking) =>
            {
                reasoning.push(Reasoning { text: thinking, signature: given });
            }
            Block::RedactedThinking { data } if data == signature(model, REDACTED_TEXT) => {
                reasoning.push(Reasoning { text: String::new(), signature: data });
            }
            Block::Thinking { .. } | Block::RedactedThinking { .. } => {
                return Err("a thinking block was altered, or is another model's".into());
            }
            _ => return Err("an assistant message holds an image or a result".into()),
        }
    }
    Ok(Message::Assistant { text: words, reasoning, calls })
}
