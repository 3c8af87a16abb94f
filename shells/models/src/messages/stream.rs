//! Anthropic Messages: the stream.

use std::collections::BTreeMap;

use flynn_core::{FaultKind, Usage};
use serde_json::Value;

use super::{REDACTED, SIGNED};
use crate::failure::is_error;
use crate::protocol::{Reader, count, text};
use crate::reply::{Ending, Field, Kind, Reply, Slot};

#[derive(Default)]
pub(super) struct Stream {
    by_index: BTreeMap<u64, Slot>,
    latest: Option<Slot>,
    stop_reason: String,
    explanation: String,
}

impl Reader for Stream {
    fn event(&mut self, name: &str, data: &[u8], reply: &mut Reply) -> Option<Ending> {
        let event: Value = match serde_json::from_slice(data) {
            Ok(event) => event,
            Err(error) => return may_carry_reply(name).then(|| Ending::not_json(&error)),
        };
        if is_error(&event) {
            return Some(Ending::Error(data.into()));
        }
        match event["type"].as_str().unwrap_or(name) {
            "message_start" if self.latest.is_some() => {
                return Some(Ending::fault(FaultKind::Malformed, "the message started twice"));
            }
            "message_start" => update_usage(&mut reply.usage, &event["message"]["usage"]),
            "content_block_start" => self.start_block(&event, reply),
            "content_block_delta" => return self.extend_block(&event, reply),
            "message_delta" => self.message_delta(&event, reply),
            "message_stop" => {
                return Some(Ending::from_stop_reason(&self.stop_reason, &self.explanation));
            }
            _ => {}
        }
        None
    }
}

impl Stream {
    fn start_block(&mut self, event: &Value, reply: &mut Reply) {
        let block = &event["content_block"];
        let slot = reply.open(match text(block, "type") {
            "text" => Kind::Text,
            "thinking" | "redacted_thinking" => Kind::Reasoning,
            "tool_use" => Kind::Call,
            _ => Kind::Unknown,
        });
        self.latest = Some(slot);
        self.by_index.extend(event["index"].as_u64().map(|index| (index, slot)));
        append_content(block, slot, reply);
        if reply.block(slot).kind == Kind::Call {
            reply.append(slot, Field::Id, text(block, "id"));
            reply.append(slot, Field::Name, text(block, "name"));
            if block["input"].is_object() {
                reply.append(slot, Field::InitialArguments, &block["input"].to_string());
            }
        }
    }

    fn extend_block(&self, event: &Value, reply: &mut Reply) -> Option<Ending> {
        let slot = match event["index"].as_u64() {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.latest,
        };
        let Some(slot) = slot else {
            return Some(Ending::fault(FaultKind::Malformed, "a delta came before its block"));
        };
        append_content(&event["delta"], slot, reply);
        None
    }

    fn message_delta(&mut self, event: &Value, reply: &mut Reply) {
        let delta = &event["delta"];
        if let Some(reason) = delta["stop_reason"].as_str() {
            self.stop_reason = reason.into();
            self.explanation = text(&delta["stop_details"], "explanation").into();
        }
        update_usage(&mut reply.usage, &event["usage"]);
        reply.usage_is_final |=
            !self.stop_reason.is_empty() && count(&event["usage"]["output_tokens"]).is_some();
    }
}

/// An event of any other name can be skipped, whatever its data.
fn may_carry_reply(name: &str) -> bool {
    name.is_empty() || name.starts_with("message") || name.starts_with("content_block")
}

/// A block's start and its deltas name their fields alike.
fn append_content(piece: &Value, slot: Slot, reply: &mut Reply) {
    match (reply.block(slot).kind, text(piece, "type")) {
        (Kind::Text, "text" | "text_delta") => {
            reply.append(slot, Field::Content, text(piece, "text"));
        }
        (Kind::Call, "input_json_delta") => {
            reply.append(slot, Field::Content, text(piece, "partial_json"));
        }
        (Kind::Reasoning, "thinking" | "thinking_delta" | "signature_delta") => {
            reply.append(slot, Field::Content, text(piece, "thinking"));
            append_opaque(SIGNED, text(piece, "signature"), slot, reply);
        }
        (Kind::Reasoning, "redacted_thinking") => {
            append_opaque(REDACTED, text(piece, "data"), slot, reply);
        }
        _ => {}
    }
}

fn append_opaque(label: &str, value: &str, slot: Slot, reply: &mut Reply) {
    if !value.is_empty() && reply.block(slot).opaque.is_empty() {
        reply.append(slot, Field::Opaque, label);
    }
    reply.append(slot, Field::Opaque, value);
}

/// Counts are cumulative, so each one that is present replaces the last.
fn update_usage(usage: &mut Usage, reported: &Value) {
    let newest = |field: &str, last| count(&reported[field]).unwrap_or(last);
    let updated = Usage {
        input: newest("input_tokens", usage.input),
        cache_read: newest("cache_read_input_tokens", usage.cache_read),
        cache_write: newest("cache_creation_input_tokens", usage.cache_write),
        output: newest("output_tokens", usage.output),
    };
    // Some gateways fill in zeros for the input that they reported at the start.
    *usage = match updated.total_input() {
        0 => Usage { output: updated.output, ..*usage },
        _ => updated,
    };
}
