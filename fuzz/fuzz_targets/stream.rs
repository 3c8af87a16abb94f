//! Any HTTP response through the `Decoder` of each provider, and the reply back into a request.

#![no_main]

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use flynn_core::*;
use flynn_fake::{Protocol, wire};
use flynn_fuzz::{Any, Damage, any, fill, phrase, pick};
use flynn_models::{Codec, PROVIDERS, limits};

const KEY: &str = "sk-fuzz-0123456789";
const HEADERS: [&str; 4] = ["retry-after", "retry-after-ms", "x-should-retry", "location"];

/// Events of both protocols, and error bodies.
#[rustfmt::skip]
const EVENTS: &[&str] = &[
    r#"{"choices":[{"delta":{"content":$}}]}"#,
    r#"{"choices":[{"delta":{"reasoning_content":$,"reasoning":$}}]}"#,
    r#"{"choices":[{"delta":{"refusal":$}}]}"#,
    r#"{"choices":[{"delta":{"tool_calls":[{"index":#,"id":$,"function":{"name":$,"arguments":$}}]}}]}"#,
    r#"{"choices":[{"finish_reason":$}]}"#,
    r#"{"usage":{"prompt_tokens":#,"completion_tokens":#,"total_tokens":#,"prompt_tokens_details":{"cached_tokens":#}}}"#,
    "[DONE]",
    r#"{"type":"message_start","message":{"usage":{"input_tokens":#,"cache_read_input_tokens":#}}}"#,
    r#"{"type":"content_block_start","index":#,"content_block":{"type":"text","text":$}}"#,
    r#"{"type":"content_block_start","index":#,"content_block":{"type":"thinking","thinking":$}}"#,
    r#"{"type":"content_block_start","index":#,"content_block":{"type":"redacted_thinking","data":$}}"#,
    r#"{"type":"content_block_start","index":#,"content_block":{"type":"tool_use","id":$,"name":$,"input":{"a":$}}}"#,
    r#"{"type":"content_block_delta","index":#,"delta":{"type":"text_delta","text":$}}"#,
    r#"{"type":"content_block_delta","index":#,"delta":{"type":"signature_delta","signature":$}}"#,
    r#"{"type":"content_block_delta","index":#,"delta":{"type":"input_json_delta","partial_json":$}}"#,
    r#"{"type":"message_delta","delta":{"stop_reason":$,"stop_details":{"explanation":$}},"usage":{"output_tokens":#}}"#,
    r#"{"type":"message_stop"}"#,
    r#"{"error":{"type":$,"code":#,"message":$}}"#,
    r#"{"error":$}"#,
    "<html>$",
    "$",
];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "call_1", " ", "{", "}", "{}", r#"{"a":"#, r#""\"}""#, r#"{"a":"\ud800"}"#, KEY,
    "length", "refusal", "error", "schema_enforcement_failed", "model_context_window_exceeded",
    "insufficient_quota", "rate_limit", "prompt is too long", "content_filter", "not_found",
    "true", "false", "1", "1e300", "?", "Sun, 06 Nov 2044 08:49:37 GMT",
];

#[derive(Arbitrary, Debug)]
struct Exchange {
    provider: u8,
    /// Without one, the connection failed first.
    head: Option<Head>,
    #[arbitrary(with = body)]
    body: String,
    /// The sizes of the pieces that the body arrives in, over and over.
    sizes: [u8; 3],
    broken: Any<Option<Fault>>,
    damage: Vec<Damage>,
}

#[derive(Arbitrary, Debug)]
struct Head {
    /// 200 if there is none.
    status: Option<u16>,
    #[arbitrary(with = headers)]
    headers: [Option<String>; 4],
    now_ms: Any<u64>,
}

fn headers(u: &mut Unstructured<'_>) -> arbitrary::Result<[Option<String>; 4]> {
    Ok(HEADERS.map(|_| any::<bool>(u).then(|| phrase(u, WORDS))))
}

fn body(u: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    let line_end = pick(u, &["\n", "\r\n", "\r"]);
    let mut body = String::new();
    while any(u) {
        let frames = ["data: @\n\n", "@", "event: error\ndata:@\n\n", "\u{feff}data:@\n", ":\n\n"];
        let (frame, event) = (pick(u, &frames), pick(u, EVENTS));
        body += &frame.replace('\n', line_end).replace('@', &fill(u, event, WORDS));
    }
    Ok(body)
}

libfuzzer_sys::fuzz_target!(|exchange: Exchange| {
    let model = ModelSpec {
        provider: PROVIDERS[usize::from(exchange.provider) % PROVIDERS.len()].name.into(),
        name: "m".into(),
        base_url: "http://provider.invalid".into(),
        ..ModelSpec::default()
    };
    let mut codec = Codec::new(&model, Some(KEY.into())).unwrap();
    let mut body = exchange.body.clone().into_bytes();
    exchange.damage.iter().for_each(|damage| damage.apply(&mut body));

    let whole = decode(&codec, &exchange, &body, &[body.len()]);
    let sizes = exchange.sizes.map(|size| usize::from(size) + 1);
    assert_eq!(decode(&codec, &exchange, &body, &sizes), whole, "the split changes the response");

    let (Response { parts, finish, .. }, _) = whole;
    if let Finish::Fault(Fault { message, .. }) = finish {
        assert!(!message.contains(KEY), "the key is in {message:?}");
        assert!(message.chars().count() <= limits::MESSAGE_CHARS);
    } else {
        send_back(&mut codec, &model, parts);
    }
});

fn decode(
    codec: &Codec,
    exchange: &Exchange,
    mut body: &[u8],
    sizes: &[usize],
) -> (Response, Vec<Delta>) {
    let (mut decoder, mut deltas) = (codec.decoder(), Vec::new());
    if let Some(head) = &exchange.head {
        let header = |name: &str| head.headers[HEADERS.iter().position(|it| *it == name)?].clone();
        decoder.head(head.status.map_or(200, |status| status % 1000), header, head.now_ms.0);
        for size in sizes.iter().cycle() {
            let piece;
            (piece, body) = body.split_at(body.len().min(*size));
            decoder.push(piece, &mut |delta| deltas.push(delta));
            if body.is_empty() {
                break;
            }
        }
    }
    (decoder.finish(exchange.broken.0.clone()), deltas)
}

fn send_back(codec: &mut Codec, model: &ModelSpec, parts: Vec<Part>) {
    let calls = tool_uses(&parts).count();
    let next = match calls {
        0 => Message::User("Go on.".into()),
        _ => Message::Results(vec![ToolOutput::text("Done.").result; calls]),
    };
    let (protocol, author) = match &*model.provider {
        // The fake refuses reasoning that it did not sign, and another model's is not sent.
        "anthropic" => (Protocol::Messages, "other".into()),
        _ => (Protocol::Chat, model.id()),
    };
    let reply = Message::Assistant { model: author.into(), parts };
    let request = Request {
        system: "Be brief.".into(),
        tools: [].into(),
        // Twice, so that its call ids repeat.
        messages: Arc::new(vec![
            Message::User("Hi.".into()),
            reply.clone(),
            next.clone(),
            reply,
            next,
        ]),
        edition: 0,
        output_limit: 1000,
    };
    let body = String::from_utf8(codec.encode(&request).body.concat()).unwrap();
    let sent = wire::parse(protocol, body.as_bytes()).unwrap_or_else(|why| panic!("{why}: {body}"));
    assert_eq!(sent.results().len(), 2 * calls, "a call was lost");
}
