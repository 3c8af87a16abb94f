//! The fake is a judge in other tests, so it has to be shown to refuse and to bill.

#![cfg(test)]
#![cfg(feature = "server")]
#![expect(clippy::disallowed_methods, reason = "the tests dial their own server")]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use flynn_fake::wire::{self, Meter};
use flynn_fake::{Fake, Protocol, Tokens, Turn};
use serde_json::{Value, json};

fn body(messages: &[&Value]) -> String {
    json!({"model": "m", "stream": true, "max_tokens": 10, "messages": messages}).to_string()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// An assistant message with one call, and the message with its result.
fn exchange(protocol: Protocol, id: &str) -> [Value; 2] {
    match protocol {
        Protocol::Messages => [
            json!({"role": "assistant", "content": [
                {"type": "tool_use", "id": id, "name": "ls", "input": {}},
            ]}),
            json!({"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": id, "content": "ok"},
            ]}),
        ],
        Protocol::Chat => [
            json!({"role": "assistant", "tool_calls": [
                {"type": "function", "id": id, "function": {"name": "ls", "arguments": "{}"}},
            ]}),
            json!({"role": "tool", "tool_call_id": id, "content": "ok"}),
        ],
    }
}

#[test]
fn it_refuses_what_a_provider_would() {
    for protocol in Protocol::ALL {
        let (hi, [call, result]) = (user("hi"), exchange(protocol, "a"));
        let [odd_call, odd_result] = exchange(protocol, "a.b");
        let said = json!({"role": "assistant", "content": "hello"});
        let valid = body(&[&hi, &call, &result, &hi]);
        assert_eq!(wire::parse(protocol, valid.as_bytes()).unwrap().results()[0].text, "ok");
        for (body, why) in [
            (body(&[]), "no messages"),
            (body(&[&user(" ")]), "empty"),
            (body(&[&hi, &json!({"role": "assistant", "content": ""}), &hi]), "empty"),
            (body(&[&hi, &said]), "last message"),
            (body(&[&hi, &call, &hi]), "followed by"),
            (body(&[&hi, &result]), "followed by"),
            (body(&[&hi, &call, &result, &result]), "followed by"),
            (body(&[&hi, &call, &result, &call, &result]), "repeated"),
            (body(&[&hi, &odd_call, &odd_result]), "bad call id"),
            (valid.replace("\"ls\"", "\"l s\""), "bad tool name"),
            (valid.replace("{}", "[]"), "not an object"),
            (valid.replace("\"max_tokens\":10,", ""), "missing field"),
            (valid.replace("\"model\"", "\"modle\""), "unknown field"),
        ] {
            let violation = wire::parse(protocol, body.as_bytes()).unwrap_err();
            assert!(violation.contains(why), "{body}: {violation}");
        }
    }
}

#[test]
fn it_refuses_thinking_that_it_did_not_sign() {
    let forged = json!({"role": "assistant", "content": [
        {"type": "thinking", "thinking": "hm", "signature": "sig0"}, {"type": "text", "text": "a"},
    ]});
    let body = body(&[&user("hi"), &forged, &user("on")]);
    assert!(wire::parse(Protocol::Messages, body.as_bytes()).unwrap_err().contains("altered"));
}

#[test]
fn it_bills_by_size_within_the_limit() {
    let request = wire::parse(Protocol::Chat, body(&[&user("12345678")]).as_bytes()).unwrap();
    let render = |turn: &Turn, bytes_per_token| {
        wire::render(&request, turn, 0, Meter { bytes_per_token, ..Meter::default() })
    };
    let long = Turn::call("ls", json!({"path": "x".repeat(99)}));
    for (turn, bytes_per_token, input, output) in [
        (Turn::text("12345"), 4, 2, 2),
        (Turn::text("12345"), 1, 8, 5),
        (Turn::text("12345").no_usage().cut_after(0), 4, 2, 2),
        (Turn::text("1").bill_whole_limit(), 4, 2, 10),
        (Turn::text("1").usage(70, 80), 4, 70, 80),
        (Turn::status(429, ""), 4, 0, 0),
        (long.clone(), 4, 2, 10),
    ] {
        assert_eq!(render(&turn, bytes_per_token).billed, Tokens { input, output }, "{turn:?}");
    }
    assert!(String::from_utf8(render(&long, 4).body).unwrap().contains("\"length\""));
}

fn send(fake: &Fake, body: &str) -> TcpStream {
    let url = fake.base_url(Protocol::Messages);
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let head = format!("POST /v1/chat/completions HTTP/1.1\r\nContent-Length: {}", body.len());
    write!(stream, "{head}\r\n\r\n{body}").unwrap();
    stream
}

fn response(fake: &Fake, body: &str) -> String {
    let stream = send(fake, body);
    stream.shutdown(Shutdown::Write).unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn the_server_follows_its_script_and_keeps_its_books() {
    let busy = Turn::status(429, "{}").header("Retry-After", "2");
    let fake = Fake::script([busy, Turn::text("hi"), Turn::text("hi").cut_after(4)]);
    let hello = body(&[&user("hello")]);
    assert!(response(&fake, &body(&[])).starts_with("HTTP/1.1 400"));
    assert!(response(&fake, &hello).contains("retry-after: 2\r\n"));
    assert!(response(&fake, &hello).ends_with("[DONE]\n\n\r\n0\r\n\r\n"));
    assert!(response(&fake, &hello).ends_with("\r\n4\r\ndata\r\n"));
    assert!(response(&fake, &hello).contains("no turns left"));
    assert_eq!(fake.violations(), ["there are no messages"]);
    assert_eq!(fake.billed(), Tokens { input: 4, output: 2 });
    assert_eq!((fake.requests().len(), fake.connections()), (4, 5));
    assert_eq!(fake.requests()[0].user_texts(), ["hello"]);
}

#[test]
fn a_stall_keeps_the_socket_open_until_the_fake_is_dropped() {
    let fake = Fake::with(|_| Turn::text("hi").stall_after(4));
    let mut stream = send(&fake, &body(&[&user("hello")]));
    assert!(fake.wait_for_requests(1, Duration::from_secs(20)));
    assert!(!fake.wait_for_requests(2, Duration::ZERO));
    stream.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    assert!(stream.read_to_end(&mut Vec::new()).is_err());
    drop(fake);
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    assert!(stream.read_to_end(&mut Vec::new()).is_ok());
}
