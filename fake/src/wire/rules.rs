//! What providers refuse, whatever the protocol.

use std::collections::BTreeSet;

use super::{Call, Image, Message, Request, ToolResult};

pub(super) fn require(holds: bool, violation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation()) }
}

pub(super) fn require_text(text: &str, what: &str) -> Result<(), String> {
    require(!text.trim().is_empty(), || format!("{what} is empty"))
}

pub(super) fn check(request: &Request) -> Result<(), String> {
    require_text(&request.model, "the model's name")?;
    require(request.output_limit > 0, || "the output limit is missing or zero".into())?;
    let mut names = BTreeSet::new();
    for tool in &request.tools {
        let name = &tool.name;
        check_identifier(name, "tool name", 64)?;
        require(names.insert(name), || format!("tool {name} is offered twice"))?;
        require(tool.schema["type"] == "object", || format!("{name} has no object schema"))?;
    }
    let mut ids = BTreeSet::new();
    let mut unanswered: &[Call] = &[];
    for message in &request.messages {
        let results = if let Message::Results(results) = message { &results[..] } else { &[] };
        check_results(std::mem::take(&mut unanswered), results)?;
        match message {
            Message::User(text) => require_text(text, "a user message")?,
            Message::Assistant { text, calls, .. } if calls.is_empty() => {
                require_text(text, "an assistant message")?;
            }
            Message::Assistant { calls, .. } => unanswered = calls,
            Message::Results(_) => {}
        }
        for Call { id, name, arguments } in unanswered {
            check_identifier(id, "call id", 40)?;
            check_identifier(name, "tool name", 64)?;
            require(ids.insert(id), || format!("call id {id} is repeated"))?;
            require(arguments.is_object(), || format!("the arguments of {id} are not an object"))?;
        }
    }
    match request.messages.last() {
        None => Err("there are no messages".into()),
        Some(Message::Assistant { .. }) => Err("the last message is the assistant's".into()),
        Some(_) => Ok(()),
    }
}

fn check_results(calls: &[Call], results: &[ToolResult]) -> Result<(), String> {
    let mut asked: Vec<_> = calls.iter().map(|call| &call.id).collect();
    let mut answered: Vec<_> = results.iter().map(|result| &result.call_id).collect();
    asked.sort();
    answered.sort();
    require(asked == answered, || format!("calls {asked:?} are followed by results {answered:?}"))?;
    results.iter().flat_map(|result| &result.images).try_for_each(check_image)
}

fn check_image(Image { media_type, base64 }: &Image) -> Result<(), String> {
    let known = matches!(media_type.strip_prefix("image/"), Some("png" | "jpeg" | "gif" | "webp"));
    require(known, || format!("images of type {media_type} are not supported"))?;
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let is_base64 = !base64.is_empty() && base64.len() % 4 == 0 && base64.bytes().all(is_digit);
    require(is_base64, || "an image is not base64".into())
}

fn check_identifier(text: &str, what: &str, longest: usize) -> Result<(), String> {
    let stray = text.contains(|c| !matches!(c, 'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-'));
    require(!stray && !text.is_empty() && text.len() <= longest, || format!("bad {what} {text:?}"))
}
