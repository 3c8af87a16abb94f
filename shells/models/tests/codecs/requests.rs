use flynn_core::{Message, Part, Request, ToolResult, ToolSpec};
use flynn_fake::{self as fake, Protocol, Turn, wire};
use serde_json::json;

use crate::support::*;

#[test]
fn each_provider_gets_its_own_fields() {
    let sent = |provider| body_json(&mut codec(provider), &request(vec![user("hi")]));
    let anthropic = sent("anthropic");
    assert_eq!(anthropic["max_tokens"], 1000);
    assert_eq!(anthropic["cache_control"], json!({"type": "ephemeral"}));
    assert_eq!(anthropic["system"], "Be brief.");
    for (provider, limit, role) in
        [("openai", "max_completion_tokens", "developer"), (COMPATIBLE, "max_tokens", "system")]
    {
        let body = sent(provider);
        assert_eq!(body[limit], 1000);
        assert_eq!(body["messages"][0], json!({"role": role, "content": "Be brief."}));
        assert_eq!(body["stream_options"]["include_usage"], true);
    }
}

#[test]
fn missing_prompts_and_tools_and_odd_schemas_are_accepted() {
    let tool = |name: &str, schema: &str| ToolSpec {
        name: name.into(),
        description: String::new(),
        schema: schema.into(),
    };
    for protocol in Protocol::ALL {
        for tools in [vec![], vec![tool("a", "{"), tool("b", r#"{"properties":{}}"#)]] {
            let request =
                Request { system: " ".into(), tools: tools.into(), ..request(vec![user("")]) };
            let seen = wire::parse(protocol, &body(&mut codec(protocol.provider()), &request));
            assert_eq!(seen.unwrap().tools.len(), request.tools.len());
        }
    }
}

#[test]
fn odd_calls_are_sent_back_in_a_valid_form_and_paired_by_position() {
    for protocol in Protocol::ALL {
        let parts = vec![
            call("a", "read", r#"{"path":"x"}"#),
            call("a", "files.read 日本", r#"{"path":"hal"#),
            call("", "", "[1]"),
            call("call_1", "read", r#"{"path":"\ud800"}"#),
        ];
        let results = Message::Results(["0", "1", "2", "3"].map(result).into());
        let seen = accepted(protocol, vec![user("go"), assistant("any", parts), results]);
        let fake::Message::Assistant { calls, .. } = &seen.messages[1] else { panic!() };
        assert_eq!((&*calls[0].id, &calls[0].arguments), ("a", &json!({"path": "x"})));
        assert_eq!(calls[1].name, "files_read___");
        assert!(calls[1..].iter().all(|call| call.arguments == json!({})));
        for (position, (call, result)) in calls.iter().zip(seen.results()).enumerate() {
            assert_eq!((&result.call_id, &result.text), (&call.id, &position.to_string()));
        }
    }
}

#[test]
fn images_reach_the_model_with_their_results() {
    for protocol in Protocol::ALL {
        let parts = vec![call("a", "read", "{}"); 3];
        let results = vec![
            ToolResult { is_error: true, ..result("failed") },
            ToolResult { images: vec![image("image/png"), image("image/bmp")], ..result("") },
            result("last"),
        ];
        let history = vec![user("go"), assistant("any", parts), Message::Results(results)];
        let seen = accepted(protocol, history);
        let results = seen.results();
        assert_eq!(results.iter().map(|r| r.images.len()).collect::<Vec<_>>(), [0, 1, 0]);
        assert_eq!(results[1].images[0].base64, "aGk=");
        assert!(results[1].text.contains("left out"));
        assert_eq!(results[0].is_error, protocol == Protocol::Messages);
    }
}

fn reasoning_sent_back(protocol: Protocol, author: &str, parts: &[Part]) -> Vec<fake::Reasoning> {
    let history = vec![user("go"), assistant(author, parts.into()), user("on")];
    match accepted(protocol, history).messages.remove(1) {
        fake::Message::Assistant { reasoning, .. } => reasoning,
        other => panic!("{other:?}"),
    }
}

#[test]
fn reasoning_returns_unchanged_to_its_model_and_to_no_other() {
    for protocol in Protocol::ALL {
        let parts = play(protocol, &Turn::text("done").reasoning(" hm…\n")).parts;
        assert_eq!(reasoning_sent_back(protocol, protocol.provider(), &parts)[0].text, " hm…\n");
        assert_eq!(reasoning_sent_back(protocol, COMPATIBLE, &parts), []);
    }
}

#[test]
fn signed_reasoning_with_no_text_returns_even_in_a_reply_with_no_words() {
    let turn = Turn::empty().redacted_reasoning().reasoning("").truncated();
    let parts = play(Protocol::Messages, &turn).parts;
    assert_eq!(reasoning_sent_back(Protocol::Messages, "anthropic", &parts).len(), 2);
}

#[test]
fn thinking_that_lacks_its_signature_is_left_out() {
    let parts = [Part::Reasoning { text: "so far".into(), opaque: "".into() }];
    assert_eq!(reasoning_sent_back(Protocol::Messages, "anthropic", &parts), []);
}

#[test]
fn chat_reasoning_returns_in_the_field_that_it_came_in() {
    for field in ["reasoning", "reasoning_content"] {
        let stream = chat(&[json!({field: "hm"}), json!({"content": "ok"})], "stop", json!(null));
        let reply = assistant(COMPATIBLE, decode(COMPATIBLE, stream).parts);
        let sent = body_json(&mut codec(COMPATIBLE), &request(vec![user("a"), reply, user("b")]));
        assert_eq!(sent["messages"][2], json!({"role": "assistant", "content": "ok", field: "hm"}));
    }
}

#[test]
fn a_longer_conversation_shares_the_chunks_of_the_last_request() {
    let history = |turns| request(vec![user(&"x".repeat(2000)); turns]);
    for protocol in Protocol::ALL {
        let mut codec = codec(protocol.provider());
        let before = codec.encode(&history(200)).body;
        let after = codec.encode(&history(201)).body;
        assert!((2..10).contains(&after.len()));
        let shared = before.iter().zip(&after).filter(|(a, b)| a.as_ptr() == b.as_ptr());
        assert_eq!(shared.count(), before.len() - 1);
    }
}
