//! Reads a Chat Completions request. A field that is not listed here is refused.

use serde::Deserialize;
use serde_json::Value;

use crate::wire::rules::require;
use crate::wire::{Call, Image, Message, Protocol, Reasoning, Request, Tool, ToolResult};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    model: String,
    #[serde(alias = "max_tokens")]
    max_completion_tokens: u64,
    stream: bool,
    stream_options: Option<StreamOptions>,
    tools: Option<Vec<Offer>>,
    messages: Vec<Entry>,
    #[serde(rename = "reasoning_effort")]
    _reasoning_effort: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Offer {
    Function { function: Definition },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Value,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
enum Entry {
    #[serde(alias = "developer")]
    System {
        content: String,
    },
    User {
        content: UserContent,
    },
    Assistant {
        content: Option<String>,
        #[serde(alias = "reasoning")]
        reasoning_content: Option<String>,
        tool_calls: Option<Vec<ToolCall>>,
    },
    Tool {
        tool_call_id: String,
        content: String,
    },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "content must be text or a list of well-formed parts")]
enum UserContent {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Part {
    Text { text: String },
    ImageUrl { image_url: ImageUrl },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ImageUrl {
    url: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum ToolCall {
    Function { id: String, function: Invocation },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Invocation {
    name: String,
    arguments: String,
}

pub(in crate::wire) fn parse(body: &[u8]) -> Result<Request, String> {
    let body: Body = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    require(body.stream, || "only streaming is served".into())?;
    let tools = absent_or_filled(body.tools, "tools")?.map(|Offer::Function { function }| Tool {
        name: function.name,
        description: function.description,
        schema: function.parameters,
    });
    let mut request = Request {
        protocol: Protocol::Chat,
        model: body.model,
        system: String::new(),
        tools: tools.collect(),
        messages: Vec::new(),
        output_limit: body.max_completion_tokens,
        wants_usage: body.stream_options.is_some_and(|options| options.include_usage),
    };
    // Images fold into the results before them, but end the run of tool messages all the same.
    let mut after_images = false;
    for entry in body.messages {
        let is_result = matches!(entry, Entry::Tool { .. });
        require(!(after_images && is_result), || "a user message splits the results".into())?;
        after_images = matches!(entry, Entry::User { content: UserContent::Parts(_) });
        add(entry, &mut request)?;
    }
    Ok(request)
}

fn absent_or_filled<T>(list: Option<Vec<T>>, name: &str) -> Result<std::vec::IntoIter<T>, String> {
    require(list.as_ref().is_none_or(|list| !list.is_empty()), || format!("{name} is empty"))?;
    Ok(list.unwrap_or_default().into_iter())
}

fn add(entry: Entry, request: &mut Request) -> Result<(), String> {
    let messages = &mut request.messages;
    match entry {
        Entry::System { content } if messages.is_empty() => request.system.push_str(&content),
        Entry::System { .. } => return Err("a system message is not at the start".into()),
        Entry::User { content: UserContent::Text(text) } => messages.push(Message::User(text)),
        Entry::User { content: UserContent::Parts(parts) } => match messages.last_mut() {
            Some(Message::Results(results)) => attach_images(parts, results)?,
            _ => return Err("only the images of tool results are served as parts".into()),
        },
        Entry::Assistant { content, reasoning_content, tool_calls } => {
            let reasoning = reasoning_content.map(|text| Reasoning { text, signature: "".into() });
            let calls = absent_or_filled(tool_calls, "tool_calls")?.map(call);
            messages.push(Message::Assistant {
                text: content.unwrap_or_default(),
                reasoning: reasoning.into_iter().collect(),
                calls: calls.collect::<Result<_, _>>()?,
            });
        }
        Entry::Tool { tool_call_id: call_id, content: text } => {
            let result = ToolResult { call_id, text, is_error: false, images: Vec::new() };
            match messages.last_mut() {
                Some(Message::Results(results)) => results.push(result),
                _ => messages.push(Message::Results(vec![result])),
            }
        }
    }
    Ok(())
}

fn call(ToolCall::Function { id, function }: ToolCall) -> Result<Call, String> {
    let arguments = serde_json::from_str(&function.arguments)
        .map_err(|error| format!("the arguments of {id} are not JSON: {error}"))?;
    Ok(Call { id, name: function.name, arguments })
}

/// Gives each image to the result whose id was last mentioned, or else to the first.
fn attach_images(parts: Vec<Part>, results: &mut [ToolResult]) -> Result<(), String> {
    let mut owner = 0;
    for part in parts {
        match part {
            Part::Text { text } => {
                let is_named =
                    |result: &ToolResult| text.split([' ', ':']).any(|word| word == result.call_id);
                owner = results.iter().position(is_named).unwrap_or(owner);
            }
            Part::ImageUrl { image_url: ImageUrl { url } } => {
                let data = url.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
                let (media_type, base64) = data.ok_or("an image is not a base64 data URL")?;
                let image = Image { media_type: media_type.into(), base64: base64.into() };
                results[owner].images.push(image);
            }
        }
    }
    Ok(())
}
