use std::sync::Arc;

use flynn_core::*;
use flynn_fake::{Protocol, Turn, wire};
use flynn_models::Codec;
use serde_json::{Value, json};

pub const KEY: &str = "sk-test-0123456789";
pub const COMPATIBLE: &str = "openai-compatible";

pub fn spec(provider: &str) -> ModelSpec {
    let base_url = "https://models.example/base".into();
    ModelSpec { provider: provider.into(), name: "m".into(), base_url, ..ModelSpec::default() }
}

pub fn codec(provider: &str) -> Codec {
    Codec::new(&spec(provider), Some(KEY.into())).unwrap()
}

pub fn request(messages: Vec<Message>) -> Request {
    let schema = r#"{"type":"object","properties":{"path":{"type":"string"}}}"#.into();
    Request {
        system: "Be brief.".into(),
        tools: [ToolSpec { name: "read".into(), description: "Reads.".into(), schema }].into(),
        messages: Arc::new(messages),
        edition: 0,
        output_limit: 1000,
    }
}

pub fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub fn assistant(provider: &str, parts: Vec<Part>) -> Message {
    Message::Assistant { model: spec(provider).id().into(), parts }
}

pub fn words(text: &str) -> Part {
    Part::Text(text.into())
}

pub fn call(id: &str, name: &str, arguments: &str) -> Part {
    Part::ToolUse(ToolUse { id: id.into(), name: name.into(), arguments: arguments.into() })
}

pub fn result(text: &str) -> ToolResult {
    ToolResult { text: text.into(), images: Vec::new(), is_error: false }
}

pub fn image(media_type: &str) -> Image {
    Image { media_type: media_type.into(), base64: "aGk=".into() }
}

pub fn body(codec: &mut Codec, request: &Request) -> Vec<u8> {
    codec.encode(request).body.concat()
}

pub fn body_json(codec: &mut Codec, request: &Request) -> Value {
    serde_json::from_slice(&body(codec, request)).unwrap()
}

/// The conversation as the fake provider reads it, which it must accept.
pub fn accepted(protocol: Protocol, messages: Vec<Message>) -> wire::Request {
    wire::parse(protocol, &body(&mut codec(protocol.provider()), &request(messages))).unwrap()
}

pub fn answer(protocol: Protocol, turn: &Turn) -> wire::Answer {
    wire::render(&accepted(protocol, vec![user("hi")]), turn, 0, wire::Meter::default())
}

pub fn decode_pieces<'a>(
    provider: &str,
    pieces: impl IntoIterator<Item = &'a [u8]>,
    broken: Option<FaultKind>,
) -> (Response, Vec<Delta>) {
    let mut decoder = codec(provider).decoder();
    decoder.head(200, |_| None, 0);
    let mut deltas = Vec::new();
    for piece in pieces {
        decoder.push(piece, &mut |delta| deltas.push(delta));
    }
    (decoder.finish(broken.map(|kind| Fault::new(kind, "transport"))), deltas)
}

pub fn decode(provider: &str, stream: impl AsRef<[u8]>) -> Response {
    decode_pieces(provider, [stream.as_ref()], None).0
}

pub fn play(protocol: Protocol, turn: &Turn) -> Response {
    decode(protocol.provider(), answer(protocol, turn).body)
}

pub fn fault(response: &Response) -> &Fault {
    match &response.finish {
        Finish::Fault(fault) => fault,
        finish => panic!("expected a fault, got {finish:?}"),
    }
}

pub fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A Chat Completions stream of these deltas.
pub fn chat(deltas: &[Value], finish_reason: &str, usage: Value) -> String {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let finish = json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]});
    events(chunks.chain([finish, json!({"choices": [], "usage": usage})])) + "data: [DONE]\n\n"
}

/// A Messages stream around these events, with 10 tokens of input at its start.
pub fn messages(middle: &[Value], stop_reason: &str, usage: Value) -> String {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 10}}});
    let delta =
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage});
    events([&[start], middle, &[delta, json!({"type": "message_stop"})]].concat())
}
