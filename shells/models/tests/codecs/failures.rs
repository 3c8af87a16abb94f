use flynn_core::FaultKind::*;
use flynn_core::{Billing, Fault, Finish, Usage};
use flynn_fake::{Protocol, Turn};
use flynn_models::limits;
use serde_json::json;

use crate::support::*;

/// Sunday, 6 November 1994, 08:49:37 UTC.
const NOW_MS: u64 = 784_111_777_000;

fn rejected(status: u16, headers: &[(&str, &str)], body: &str) -> Fault {
    let mut decoder = codec("anthropic").decoder();
    let header = |name: &str| headers.iter().find(|h| h.0 == name).map(|h| h.1.to_owned());
    decoder.head(status, header, NOW_MS);
    body.as_bytes().chunks(5).for_each(|piece| decoder.push(piece, &mut drop));
    let response = decoder.finish(None);
    assert_eq!(response.billing, Billing::Nothing);
    fault(&response).clone()
}

#[test]
fn a_bare_status_is_classified() {
    for (statuses, kind) in [
        (&[401, 403][..], Auth),
        (&[402], Quota),
        (&[429], RateLimited),
        (&[413], ContextOverflow),
        (&[408, 409, 500, 502, 503, 529], Unavailable),
        (&[101, 400, 422], BadRequest),
        (&[301, 307, 404, 405], Misdirected),
    ] {
        for status in statuses {
            let fault = rejected(*status, &[], "");
            assert_eq!(fault.kind, kind, "{status}");
            assert!(fault.message.starts_with(&format!("HTTP {status}")));
        }
    }
}

#[test]
fn an_error_body_refines_the_class() {
    let coded = |code| json!({"type": "rate_limit_error", "details": {"error_code": code}});
    for (status, error, kind) in [
        (429, coded("enforced_spend_limit_reached"), Quota),
        (429, coded("contract_spend_limit_reached"), Quota),
        (429, coded("ramp_limit_exceeded"), RateLimited),
        (429, json!({"type": "insufficient_quota"}), Quota),
        (429, json!({"code": "project_spend_limit_exceeded"}), Quota),
        (429, json!({"message": "Rate limit reached; see /account/billing"}), RateLimited),
        (429, json!({"message": "Please reduce the length of the messages"}), RateLimited),
        (413, json!({"code": "rate_limit_exceeded"}), RateLimited),
        (400, json!({"message": "Your credit balance is too low"}), Quota),
        (400, json!({"message": "prompt is too long: 9 > 8"}), ContextOverflow),
        (400, json!({"code": "context_length_exceeded"}), ContextOverflow),
        (400, json!({"code": 400, "type": "exceed_context_size_error"}), ContextOverflow),
        (500, json!("Prompt too long"), ContextOverflow),
        (400, json!({"code": "content_filter"}), Refused),
    ] {
        assert_eq!(
            rejected(status, &[], &json!({"error": error}).to_string()).kind,
            kind,
            "{error}"
        );
    }
}

#[test]
fn the_message_is_found_in_any_shape_of_body() {
    for body in [
        r#"{"error":{"message":"no"}}"#,
        r#"[{"error":{"message":"no"}}]"#,
        r#"{"error":"no"}"#,
        r#"{"object":"error","message":"no"}"#,
        r#"{"detail":"no"}"#,
        "no\r\n",
    ] {
        assert_eq!(rejected(400, &[], body).message, "HTTP 400: no");
    }
    assert_eq!(rejected(502, &[], "<html>…").message, "HTTP 502: the answer is a web page");
}

#[test]
fn the_requested_wait_is_read_in_every_form() {
    for (headers, wait) in [
        (&[("retry-after", "2")][..], Some(2000)),
        (&[("retry-after", "0.5")], Some(500)),
        (&[("retry-after", "2"), ("retry-after-ms", "30")], Some(30)),
        (&[("retry-after", "2"), ("retry-after-ms", "NaN")], Some(2000)),
        (&[("retry-after", "Sun, 06 Nov 1994 08:49:40 GMT")], Some(3000)),
        (&[("retry-after", "Sun, 06 Nov 1994 08:00:00 GMT")], Some(0)),
        (&[("retry-after", "1e300")], Some(u64::MAX)),
        (&[("retry-after", "-1")], None),
        (&[("retry-after", "soon")], None),
    ] {
        assert_eq!(rejected(429, headers, "").retry_after_ms, wait, "{headers:?}");
    }
}

#[test]
fn the_provider_can_forbid_or_ask_for_a_retry_but_not_of_a_bad_key() {
    let kind = |status, value| rejected(status, &[("x-should-retry", value)], "").kind;
    assert_eq!([kind(500, "false"), kind(429, "false")], [BadRequest; 2]);
    assert_eq!([kind(400, "true"), kind(401, "true")], [Unavailable, Auth]);
}

#[test]
fn a_wrong_address_gets_a_hint() {
    let missing = rejected(404, &[], "").message;
    assert!(missing.contains("model's name, and the URL https://models.example/base/v1/messages"));
    let moved = rejected(302, &[("location", "https://b.example/in?token=1")], "").message;
    assert!(moved.contains("redirect to https://b.example/in, not followed"), "{moved}");
}

#[test]
fn a_message_is_short_inert_and_free_of_the_key() {
    assert_eq!(rejected(401, &[], &format!("\x1b[2J{KEY}\n!")).message, "HTTP 401: [2J[hidden] !");
    for padding in limits::MESSAGE_CHARS - 30..limits::MESSAGE_CHARS {
        let message =
            rejected(401, &[], &format!("{}{KEY}{}", "語".repeat(padding), "🦀".repeat(30)))
                .message;
        assert_eq!(message.chars().count(), limits::MESSAGE_CHARS);
        assert!(!message.contains("sk"), "{message}");
    }
}

#[test]
fn an_error_inside_a_200_is_classified_and_still_billed() {
    for protocol in Protocol::ALL {
        for (error, kind) in [
            ("overloaded_error", Unavailable),
            ("never_heard_of", Unavailable),
            ("rate_limit_error", RateLimited),
            ("authentication_error", Auth),
            ("billing_error", Quota),
            ("invalid_request_error", BadRequest),
        ] {
            let response = play(protocol, &Turn::text("so far").error_frame(error, KEY));
            assert_eq!(response.finish, Finish::Fault(Fault::new(kind, "[hidden]")));
            assert_eq!(response.parts, [words("so far")]);
            assert!(matches!(response.billing, Billing::Open(_)));
        }
    }
    let plain = decode("openai", "event: error\ndata: upstream died\n\n");
    assert_eq!(fault(&plain), &Fault::new(Unavailable, "upstream died"));
}

#[test]
fn a_200_that_is_not_a_stream_says_what_it_is() {
    for (body, kind, hint) in [
        ("\n<!doctype html>", Misdirected, "a web page"),
        (r#"{"choices":[]}"#, Misdirected, "plain JSON"),
        (r#"{"error":{"code":429,"message":"slow down"}}"#, RateLimited, "slow down"),
        ("", Cut, "no final event"),
    ] {
        let response = decode("openai", body);
        assert_eq!(fault(&response).kind, kind);
        assert!(fault(&response).message.contains(hint), "{response:?}");
        assert_eq!(response.billing, Billing::Open(Usage::default()));
    }
}

#[test]
fn with_no_head_only_an_unsent_request_is_free() {
    for kind in [Unreachable, Stalled, Cut, Stopped] {
        let response = codec("openai").decoder().finish(Some(Fault::new(kind, "why")));
        assert_eq!(fault(&response), &Fault::new(kind, "why"));
        assert_eq!(response.billing == Billing::Nothing, kind == Unreachable);
    }
}

#[test]
fn a_rejection_keeps_its_class_when_its_body_is_cut() {
    let mut decoder = codec("openai").decoder();
    decoder.head(401, |_| None, 0);
    let response = decoder.finish(Some(Fault::new(Cut, "reset")));
    assert_eq!((fault(&response).kind, response.billing), (Auth, Billing::Nothing));
}
