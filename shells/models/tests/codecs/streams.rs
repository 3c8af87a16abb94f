use flynn_core::{Billing, Delta, FaultKind, Finish, Part, Usage};
use flynn_fake::{Protocol, Turn};
use flynn_models::limits;
use serde_json::{Value, json};

use crate::support::*;

fn busy_turn() -> Turn {
    Turn::calls([("read", json!({"path": "日本語"})), ("ls", json!({}))])
        .saying("On it 🦀")
        .reasoning("hm")
}

fn start(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: u64, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

#[test]
fn a_reply_is_read_whole_and_billed_as_the_provider_says() {
    for protocol in Protocol::ALL {
        let answer = answer(protocol, &busy_turn());
        let (response, deltas) = decode_pieces(protocol.provider(), [&*answer.body], None);
        assert_eq!(response.finish, Finish::Complete);
        assert!(matches!(&response.parts[0], Part::Reasoning { text, .. } if &**text == "hm"));
        let calls =
            [call("fake_0_0", "read", r#"{"path":"日本語"}"#), call("fake_0_1", "ls", "{}")];
        assert_eq!(response.parts[1..], [&[words("On it 🦀")], &calls[..]].concat());
        let (input, output) = (answer.billed.input, answer.billed.output);
        assert_eq!(response.billing, Billing::Final(Usage { input, output, ..Usage::default() }));
        let thought = ["h", "m"].map(|text| Delta::Reasoning(text.into()));
        assert_eq!(deltas, [thought, ["On it", " 🦀"].map(|t| Delta::Text(t.into()))].concat());
    }
}

#[test]
fn splits_line_endings_and_comments_change_nothing() {
    for protocol in Protocol::ALL {
        let stream = String::from_utf8(answer(protocol, &busy_turn()).body).unwrap();
        let expected = decode_pieces(protocol.provider(), [stream.as_bytes()], None);
        for variant in [
            stream.replace('\n', "\r\n"),
            stream.replace('\n', "\r"),
            stream.replace("data: ", ": wait\nid: 1\ndata:"),
            stream.replace("data: {", "data: {\ndata: "),
            format!("\u{feff}{stream}"),
            format!("\n: hello\n\ndata:\n\nevent: novel\ndata: not JSON\n\n{stream}"),
            format!("{stream}data: junk\n\n"),
            stream.trim_end().into(),
        ] {
            for size in [1, 2, 7, variant.len()] {
                let pieces = variant.as_bytes().chunks(size);
                assert_eq!(decode_pieces(protocol.provider(), pieces, None), expected, "{variant}");
            }
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_never_a_success_nor_free() {
    for protocol in Protocol::ALL {
        let answer = answer(protocol, &Turn::call("read", json!({"path": "é"})));
        for length in 0..answer.body.trim_ascii_end().len() {
            let broken = [None, Some(FaultKind::Stalled)][length % 2];
            let (response, _) =
                decode_pieces(protocol.provider(), [&answer.body[..length]], broken);
            assert_eq!(fault(&response).kind, broken.unwrap_or(FaultKind::Cut));
            match response.billing {
                Billing::Final(usage) => assert_eq!(usage.output, answer.billed.output),
                Billing::Open(usage) => assert!(usage.output <= answer.billed.output),
                Billing::Nothing => panic!("free at {length}"),
            }
        }
    }
}

#[test]
fn the_final_event_settles_the_reply_whatever_follows() {
    for protocol in Protocol::ALL {
        let body = answer(protocol, &Turn::text("hi")).body;
        let (early, last) = body.split_at(body.len() - 1);
        let mut decoder = codec(protocol.provider()).decoder();
        decoder.head(200, |_| None, 0);
        decoder.push(early, &mut drop);
        assert!(!decoder.is_done());
        decoder.push(last, &mut drop);
        assert!(decoder.is_done());
        let broken = flynn_core::Fault::new(FaultKind::Cut, "reset");
        assert_eq!(decoder.finish(Some(broken)).finish, Finish::Complete);
    }
}

#[test]
fn only_a_compatible_server_may_close_after_its_finish_reason() {
    let stream = chat(&[json!({"content": "hi"})], "stop", json!(null));
    let stream = stream.replace("data: [DONE]\n\n", "");
    assert_eq!(decode(COMPATIBLE, &stream).finish, Finish::Complete);
    assert_eq!(fault(&decode("openai", &stream)).kind, FaultKind::Cut);
    let (dropped, _) = decode_pieces(COMPATIBLE, [stream.as_bytes()], Some(FaultKind::Cut));
    assert_eq!(fault(&dropped).kind, FaultKind::Cut);
}

#[test]
fn arguments_are_never_repaired_and_only_a_complete_call_may_omit_them() {
    let cut = r#"{"path":"a","content":"hal"#;
    for protocol in Protocol::ALL {
        for arguments in [cut, ""] {
            let response = play(protocol, &Turn::raw_call("write", arguments).truncated());
            assert_eq!(response.finish, Finish::Truncated);
            assert_eq!(response.parts, [call("fake_0_0", "write", arguments)]);
        }
        assert_eq!(play(protocol, &Turn::raw_call("ls", "")).parts, [call("fake_0_0", "ls", "{}")]);
    }
}

#[test]
fn stop_reasons_are_classified() {
    use FaultKind::*;
    for (reason, expected) in [
        ("stop_sequence", Ok(Finish::Complete)),
        ("never_heard_of", Ok(Finish::Complete)),
        ("pause_turn", Ok(Finish::Truncated)),
        ("refusal", Err(Refused)),
        ("content_filter", Err(Refused)),
        ("schema_enforcement_failed", Err(Malformed)),
        ("model_context_window_exceeded", Err(ContextOverflow)),
        ("error", Err(Unavailable)),
        ("", Err(Cut)),
    ] {
        for response in [
            decode("anthropic", messages(&[], reason, json!(null))),
            decode("openai", chat(&[], reason, json!(null))),
        ] {
            match &expected {
                Ok(finish) => assert_eq!(&response.finish, finish, "{reason}"),
                Err(kind) => assert_eq!(fault(&response).kind, *kind, "{reason}"),
            }
        }
    }
    let declined = decode("openai", chat(&[json!({"refusal": "I won't."})], "stop", json!(null)));
    assert_eq!((fault(&declined).kind, &*fault(&declined).message), (Refused, "I won't."));
}

type Fragment<'a> = (Option<u64>, &'a str, &'a str, &'a str);

fn assembled(fragments: &[Fragment]) -> Vec<Part> {
    let deltas = fragments.iter().map(|(index, id, name, arguments)| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    });
    decode(COMPATIBLE, chat(&deltas.collect::<Vec<_>>(), "tool_calls", json!(null))).parts
}

#[test]
fn chat_fragments_are_joined_however_they_are_labelled() {
    let (a, b) = ((r#"{"x":"}"#, r#"{\""}"#), (r#"{"y":"#, "{}}"));
    let (whole_a, whole_b) = (&*[a.0, a.1].concat(), &*[b.0, b.1].concat());
    let (zero, one) = (Some(0), Some(1));
    let cases: [([&str; 2], &[Fragment]); 9] = [
        (
            ["1", "2"],
            &[(zero, "1", "f", a.0), (one, "2", "f", b.0), (zero, "", "", a.1), (one, "", "", b.1)],
        ),
        (
            ["1", "2"],
            &[
                (None, "1", "f", a.0),
                (None, "2", "f", b.0),
                (None, "1", "", a.1),
                (None, "2", "", b.1),
            ],
        ),
        (
            ["1", "2"],
            &[
                (zero, "1", "f", a.0),
                (zero, "", "", a.1),
                (zero, "2", "f", b.0),
                (zero, "", "", b.1),
            ],
        ),
        (
            ["1", "2"],
            &[
                (zero, "1", "f", a.0),
                (zero, "1", "f", a.1),
                (zero, "1", "f", ""),
                (one, "2", "f", whole_b),
            ],
        ),
        (
            ["1", "2"],
            &[(zero, "1", "f", a.0), (zero, "9", "", a.1), (Some(u64::MAX), "2", "f", whole_b)],
        ),
        (["1", "1"], &[(zero, "1", "f", whole_a), (one, "1", "f", whole_b), (Some(2), "", "", "")]),
        (["1", "1"], &[(None, "1", "f", whole_a), (None, "1", "f", b.0), (None, "1", "", b.1)]),
        (
            ["", ""],
            &[
                (None, "", "f", a.0),
                (None, "", "", a.1),
                (None, "", "f", ""),
                (None, "", "", whole_b),
            ],
        ),
        (["", ""], &[(zero, "", "f", whole_a), (zero, "", "f", whole_b)]),
    ];
    for (ids, fragments) in cases {
        let expected = [call(ids[0], "f", whole_a), call(ids[1], "f", whole_b)];
        assert_eq!(assembled(fragments), expected, "{fragments:?}");
    }
    assert_eq!(
        assembled(&[(zero, "1", "re", ""), (zero, "", "ad", "{}")]),
        [call("1", "read", "{}")]
    );
}

#[test]
fn messages_blocks_interleave_and_unknown_ones_are_skipped() {
    let json =
        |index, text| delta(index, json!({"type": "input_json_delta", "partial_json": text}));
    let middle = [
        start(0, json!({"type": "tool_use", "id": "a", "name": "f", "input": {}})),
        start(1, json!({"type": "server_tool_use", "id": "b", "name": "g"})),
        start(2, json!({"type": "tool_use", "id": "c", "name": "h", "input": {"whole": 1}})),
        json(0, r#"{"x""#),
        json(1, "{}"),
        json!({"type": "novel"}),
        delta(0, json!({"type": "novel_delta", "partial_json": "!"})),
        json(0, ":1}"),
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": "h"}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "i"}}),
    ];
    let parts = decode("anthropic", messages(&middle, "tool_use", json!(null))).parts;
    assert_eq!(
        parts,
        [call("a", "f", r#"{"x":1}"#), call("c", "h", r#"{"whole":1}"#), words("hi")]
    );
}

#[test]
fn a_stream_that_breaks_the_protocol_is_malformed() {
    let orphan = messages(&[delta(3, json!({}))], "end_turn", json!(null));
    let text = start(0, json!({"type": "text"}));
    let restarted = messages(&[text, json!({"type": "message_start"})], "end_turn", json!(null));
    for (provider, stream) in [
        ("anthropic", orphan.as_bytes()),
        ("anthropic", restarted.as_bytes()),
        ("anthropic", b"event: message_start\ndata: {\"type\n\n"),
        ("openai", b"data: {\"choices\":\"\xff\"}\n\n"),
    ] {
        assert_eq!(fault(&decode(provider, stream)).kind, FaultKind::Malformed);
    }
}

fn usage([input, cache_read, cache_write, output]: [u64; 4]) -> Usage {
    Usage { input, cache_read, cache_write, output }
}

#[test]
fn chat_counts_do_not_overlap_and_are_final_only_when_believable() {
    use Billing::{Final, Open};
    let counts = |prompt: u64, completion: u64, extra: &str, value: Value| -> Value {
        json!({"prompt_tokens": prompt, "completion_tokens": completion, extra: value})
    };
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    for (reported, expected) in [
        (counts(100, 5, "prompt_tokens_details", details), Final(usage([10, 60, 30, 5]))),
        (counts(100, 5, "prompt_cache_hit_tokens", json!(64)), Final(usage([36, 64, 0, 5]))),
        (counts(100, 5, "total_tokens", json!(150)), Final(usage([100, 0, 0, 50]))),
        (counts(1, 5, "cached_tokens", json!(1e30)), Final(usage([0, u64::MAX, 0, 5]))),
        (counts(0, 0, "total_tokens", json!(0)), Final(usage([0; 4]))),
        (counts(100, 0, "total_tokens", json!(100)), Final(usage([100, 0, 0, 0]))),
        (json!({"prompt_tokens": 100, "completion_tokens": -1}), Open(usage([100, 0, 0, 0]))),
        (json!(null), Open(usage([0; 4]))),
    ] {
        let stream = chat(&[json!({"content": "hi"})], "stop", reported.clone());
        assert_eq!(decode("openai", stream).billing, expected, "{reported}");
    }
    let running =
        events([json!({"choices": [], "usage": counts(9, 1, "total_tokens", json!(10))})]);
    assert_eq!(decode("openai", running).billing, Open(usage([9, 0, 0, 1])));
}

#[test]
fn messages_counts_replace_one_another() {
    use Billing::{Final, Open};
    let cached = json!({
        "input_tokens": 2, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 1,
        "output_tokens": 5,
    });
    for (reported, expected) in [
        (cached, Final(usage([2, 7, 1, 5]))),
        (json!({"input_tokens": null, "output_tokens": 5}), Final(usage([10, 0, 0, 5]))),
        (json!({"input_tokens": 0, "output_tokens": 5}), Final(usage([10, 0, 0, 5]))),
        (json!({}), Open(usage([10, 0, 0, 0]))),
    ] {
        let stream = messages(&[], "end_turn", reported.clone());
        assert_eq!(decode("anthropic", stream).billing, expected, "{reported}");
    }
}

#[test]
fn endless_input_stops_at_a_limit() {
    let megabyte = "x".repeat(1 << 20);
    let text = events([json!({"choices": [{"delta": {"content": megabyte}}]})]);
    let block = events([start(0, json!({"type": "novel"}))]);
    for (provider, status, piece, limit, kind) in [
        ("openai", 200, &megabyte, limits::FRAME_BYTES, FaultKind::Malformed),
        ("openai", 200, &text, limits::REPLY_BYTES, FaultKind::Malformed),
        ("anthropic", 200, &block, limits::REPLY_PARTS * block.len(), FaultKind::Malformed),
        ("openai", 500, &megabyte, limits::ERROR_BODY_BYTES, FaultKind::Unavailable),
    ] {
        let mut decoder = codec(provider).decoder();
        decoder.head(status, |_| None, 0);
        for _ in 0..limit / piece.len() + 2 {
            decoder.push(piece.as_bytes(), &mut drop);
        }
        assert!(decoder.is_done());
        assert_eq!(fault(&decoder.finish(None)).kind, kind);
    }
    let flood = decode("openai", vec![b'\0'; limits::STREAM_BYTES + 1]);
    assert_eq!(fault(&flood).message, "the stream is over the size limit");
}
