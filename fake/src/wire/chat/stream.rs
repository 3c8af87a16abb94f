//! Writes a Chat Completions stream.

use serde_json::{Value, json};

use crate::turn::Stop;
use crate::wire::answer::{Reply, halves};

pub(in crate::wire) fn stream(reply: &Reply) -> String {
    let frame = |choices: Value, usage: Value| {
        let chunk = json!({
            "id": reply.id, "object": "chat.completion.chunk", "created": 0, "model": reply.model,
            "choices": choices, "usage": usage,
        });
        format!("data: {chunk}\n\n")
    };
    let choice = |delta: Value, finish: Option<&str>| {
        frame(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
    };
    let mut stream: String = deltas(reply).into_iter().map(|delta| choice(delta, None)).collect();
    let finish = match reply.stop {
        Stop::Natural if reply.calls.is_empty() => "stop",
        Stop::Natural => "tool_calls",
        Stop::Truncated => "length",
        Stop::Refused => "content_filter",
        Stop::Error { kind, message } => {
            let error = json!({"error": {"type": kind, "message": message, "code": null}});
            return format!("{stream}data: {error}\n\n");
        }
    };
    stream += &choice(json!({}), Some(finish));
    if let Some(usage) = reply.usage {
        let counts = json!({
            "prompt_tokens": usage.input, "completion_tokens": usage.output,
            "total_tokens": usage.input.saturating_add(usage.output),
        });
        stream += &frame(json!([]), counts);
    }
    stream + "data: [DONE]\n\n"
}

fn deltas(reply: &Reply) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let reasoning = reply.reasoning.unwrap_or_default();
    deltas.extend(halves(reasoning).map(|half| json!({"reasoning_content": half})));
    deltas.extend(halves(reply.text).map(|half| json!({"content": half})));
    for (index, call) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let start =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        let rest = |half| json!({"index": index, "function": {"arguments": half}});
        let fragments = [start].into_iter().chain(halves(call.arguments).map(rest));
        deltas.extend(fragments.map(|fragment| json!({"tool_calls": [fragment]})));
    }
    deltas
}
