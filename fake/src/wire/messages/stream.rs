//! Writes a Messages stream.

use serde_json::{Value, json};

use super::{REDACTED_TEXT, signature};
use crate::turn::{Stop, error_json};
use crate::wire::answer::{Reply, halves};

pub(in crate::wire) fn stream(reply: &Reply) -> String {
    let mut start = json!({"type": "message_start", "message": {
        "id": reply.id, "type": "message", "role": "assistant", "model": reply.model,
        "content": [], "stop_reason": null, "stop_sequence": null,
    }});
    if let Some(usage) = reply.usage {
        start["message"]["usage"] = json!({
            "input_tokens": usage.input, "output_tokens": usage.output.min(1),
            "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
        });
    }
    let mut events = vec![start, json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks(reply).into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let wrap = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(wrap));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.extend(closing(reply));
    let frame = |event: &Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
    };
    events.iter().map(frame).collect()
}

/// Each block's start, with its deltas.
fn blocks(reply: &Reply) -> Vec<(Value, Vec<Value>)> {
    let deltas = |kind: &str, field: &str, text| -> Vec<Value> {
        halves(text).map(|half| json!({"type": kind, field: half})).collect()
    };
    let mut blocks = Vec::new();
    if reply.redacted_reasoning {
        let data = signature(reply.model, REDACTED_TEXT);
        blocks.push((json!({"type": "redacted_thinking", "data": data}), Vec::new()));
    }
    if let Some(text) = reply.reasoning {
        let mut deltas = deltas("thinking_delta", "thinking", text);
        deltas.push(json!({"type": "signature_delta", "signature": signature(reply.model, text)}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !reply.text.is_empty() {
        blocks
            .push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", reply.text)));
    }
    for call in &reply.calls {
        let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", call.arguments)));
    }
    blocks
}

fn closing(reply: &Reply) -> Vec<Value> {
    let reason = match reply.stop {
        Stop::Natural if reply.calls.is_empty() => "end_turn",
        Stop::Natural => "tool_use",
        Stop::Truncated => "max_tokens",
        Stop::Refused => "refusal",
        Stop::Error { kind, message } => return vec![error_json(kind, message)],
    };
    let mut delta =
        json!({"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null}});
    if let Some(usage) = reply.usage {
        delta["usage"] = json!({"output_tokens": usage.output});
    }
    vec![delta, json!({"type": "message_stop"})]
}
