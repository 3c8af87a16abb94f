//! OpenAI Chat Completions: the request.

mod calls;
mod stream;

use std::borrow::Cow;
use std::collections::BTreeMap;

use flynn_core::{ModelSpec, Part, ToolResult, ToolSpec};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::body::Body;
use crate::endpoint::Options;
use crate::protocol::{Protocol, Reader};
use crate::sendable::{self, BLANK, Call, is_blank};
use crate::{CodecError, catalog};

/// The data of a stream's last event.
pub(crate) const DONE: &[u8] = b"[DONE]";
/// Where servers put reasoning. A reasoning part's opaque text names the field that it came in.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// The ways in which servers of this protocol differ.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub limit_field: &'static str,
    pub system_role: &'static str,
    /// A finish reason and an orderly close are enough to end a stream.
    pub may_omit_done: bool,
}

pub(crate) struct Chat {
    model: String,
    dialect: Dialect,
    reasoning_effort: Option<String>,
    tools_need_reasoning_off: bool,
}

impl Chat {
    pub fn new(
        model: &ModelSpec,
        dialect: Dialect,
        options: &mut Options,
    ) -> Result<Self, CodecError> {
        Ok(Self {
            model: model.name.clone(),
            dialect,
            reasoning_effort: options.take("reasoning_effort")?.map(str::to_owned),
            tools_need_reasoning_off: catalog::tools_need_reasoning_off(
                &model.provider,
                &model.name,
            ),
        })
    }
}

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn headers(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn limit_field(&self) -> &'static str {
        self.dialect.limit_field
    }

    fn begin(&self, system: &str, tools: &[ToolSpec]) -> Body {
        let forced_effort = (self.tools_need_reasoning_off && !tools.is_empty()).then_some("none");
        let tools = tools.iter().map(|tool| Tool::Function {
            function: Definition {
                name: &tool.name,
                description: &tool.description,
                parameters: sendable::schema(&tool.schema),
            },
        });
        let head = Head {
            model: &self.model,
            stream: true,
            stream_options: StreamOptions { include_usage: true },
            reasoning_effort: self.reasoning_effort.as_deref().or(forced_effort),
            tools: tools.collect(),
        };
        let mut body = Body::new(&head, "messages");
        if !is_blank(system) {
            body.push(&Said { role: self.dialect.system_role, content: system });
        }
        body
    }

    fn user(&self, text: &str, body: &mut Body) {
        body.push(&Said { role: "user", content: text });
    }

    fn assistant(&self, parts: &[&Part], calls: &[Call], body: &mut Body) {
        let mut words = String::new();
        let mut reasoning = BTreeMap::<_, String>::new();
        for part in parts {
            match part {
                Part::Text(text) => words.push_str(text),
                Part::Reasoning { text, opaque } if REASONING_FIELDS.contains(&&**opaque) => {
                    reasoning.entry(&**opaque).or_default().push_str(text);
                }
                Part::Reasoning { .. } | Part::ToolUse(_) => {}
            }
        }
        let content =
            if is_blank(&words) { calls.is_empty().then_some(BLANK) } else { Some(&*words) };
        let tool_calls = calls.iter().map(|Call { id, name, arguments }| ToolCall::Function {
            id,
            function: Invocation { name, arguments: arguments.get() },
        });
        let tool_calls = tool_calls.collect();
        body.push(&Assistant { role: "assistant", content, reasoning, tool_calls });
    }

    /// A tool message holds only text, so images follow the last one in a user message.
    fn results(&self, results: &[(&str, &ToolResult)], body: &mut Body) {
        let mut pictures = Vec::new();
        for (tool_call_id, result) in results {
            let (content, images) = sendable::result_content(result);
            body.push(&ToolMessage { role: "tool", tool_call_id, content });
            if !images.is_empty() {
                pictures.push(Piece::Text { text: format!("From tool call {tool_call_id}:") });
            }
            pictures.extend(images.into_iter().map(|image| {
                let url = format!("data:{};base64,{}", image.media_type, image.base64);
                Piece::ImageUrl { image_url: ImageUrl { url } }
            }));
        }
        if !pictures.is_empty() {
            body.push(&Said { role: "user", content: pictures });
        }
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(stream::Stream::new(self.dialect))
    }
}

#[derive(Serialize)]
struct Head<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { function: Definition<'a> },
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Box<RawValue>,
}

#[derive(Serialize)]
struct Said<Content> {
    role: &'static str,
    content: Content,
}

#[derive(Serialize)]
struct Assistant<'a> {
    role: &'static str,
    content: Option<&'a str>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ToolCall<'a> {
    Function { id: &'a str, function: Invocation<'a> },
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
struct ToolMessage<'a> {
    role: &'static str,
    tool_call_id: &'a str,
    content: Cow<'a, str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece {
    Text { text: String },
    ImageUrl { image_url: ImageUrl },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}
