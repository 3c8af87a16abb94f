use std::sync::Arc;

use flynn_core::{Billing, Message, Part, ToolResult, tool_uses};
use flynn_fake::{Protocol, Turn, wire};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::*;

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        20 => select(&["", " \n", "plain", "\"\\\u{0}日本🦀"][..]).prop_map(String::from),
        1 => Just("long ".repeat(8000)),
    ]
}

fn part() -> impl Strategy<Value = Part> {
    let ids = select(
        &["", "a", "call_1", "call_2", "a.b", "0123456789012345678901234567890123456789x"][..],
    );
    let names = select(&["read", "", "a b/é"][..]);
    let arguments = select(&["{}", " {\"a\": [1.0]}\n", "", "{\"a", "null"][..]);
    let signed = play(Protocol::Messages, &Turn::empty().reasoning("hm")).parts.remove(0);
    prop_oneof![
        text().prop_map(|text| words(&text)),
        (ids, names, arguments).prop_map(|(id, name, arguments)| call(id, name, arguments)),
        select(vec![signed, Part::Reasoning { text: "hm".into(), opaque: "reasoning".into() }]),
    ]
}

/// What a conversation gains between two requests.
fn exchange() -> impl Strategy<Value = Vec<Message>> {
    let author = select(&["anthropic", "openai", COMPATIBLE][..]);
    let images = vec(select(&["image/png", "text/plain"][..]).prop_map(image), 0..3);
    let reply = (author, vec(part(), 0..5), text(), images, any::<bool>());
    let reply = reply.prop_map(|(author, parts, text, images, is_error)| {
        let next = match tool_uses(&parts).count() {
            0 => user(&text),
            calls => {
                Message::Results(vec![ToolResult { images, is_error, ..result(&text) }; calls])
            }
        };
        vec![assistant(author, parts), next]
    });
    prop_oneof![3 => reply, 1 => text().prop_map(|text| vec![user(&text)])]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_request_is_accepted_and_equals_a_fresh_codecs(
        protocol in select(&Protocol::ALL[..]),
        steps in vec((exchange(), 0..12, 1..u64::MAX), 1..10),
    ) {
        let mut kept = codec(protocol.provider());
        let mut request = request(vec![user("go")]);
        for (exchange, change, output_limit) in steps {
            let messages = Arc::get_mut(&mut request.messages).unwrap();
            messages.extend(exchange);
            match change {
                0 => {
                    request.edition += 1;
                    messages[0] = user(&format!("edition {}", request.edition));
                }
                1 => request.system = format!("{}!", request.system).into(),
                2 => request.tools = [].into(),
                _ => {}
            }
            request.output_limit = output_limit;
            let sent = body(&mut kept, &request);
            prop_assert!(sent == body(&mut codec(protocol.provider()), &request));
            let limit = wire::parse(protocol, &sent).map(|seen| seen.output_limit);
            prop_assert_eq!(limit, Ok(output_limit));
        }
    }

    #[test]
    fn a_damaged_stream_reads_the_same_at_any_split_and_is_never_free(
        protocol in select(&Protocol::ALL[..]),
        damage in vec((any::<Index>(), select(&b"\r\n:\"{}09a \xff"[..])), 1..4),
        size in 1..50usize,
    ) {
        let turn = Turn::call("read", json!({"path": "é"})).saying("hi").reasoning("hm");
        let mut stream = answer(protocol, &turn).body;
        for (position, byte) in damage {
            *position.get_mut(&mut stream) = byte;
        }
        let whole = decode_pieces(protocol.provider(), [&*stream], None);
        prop_assert_ne!(whole.0.billing, Billing::Nothing);
        prop_assert_eq!(decode_pieces(protocol.provider(), stream.chunks(size), None), whole);
    }
}
