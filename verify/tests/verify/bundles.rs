//! A record with its content, and what an envelope shows of a body.

use flynn_verify::Code::*;
use flynn_verify::cbor::Writer;
use flynn_verify::profile::{self, Place};
use flynn_verify::{Event, record};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::build::*;

const PLACE: Place<'_> = Place { stream: "s", seq: 1, time: 0, link: None };

#[test]
fn the_crate_writes_the_same_bundle() {
    let (run, mut to) = (small_run(), Writer::default());
    let mut blobs = flynn_verify::bundle::Blobs::default();
    flynn_verify::bundle::start(&mut to, 0);
    flynn_verify::bundle::start_own(&mut to, 3);
    for it in &run {
        let digests = blobs.start_entry(&mut to, [&it.envelope, &it.salt, &it.body]).unwrap();
        assert!(
            digests
                .into_iter()
                .eq(it.blobs.iter().map(|blob| <[u8; 32]>::from(Sha256::digest(blob))))
        );
        it.blobs.iter().for_each(|blob| _ = to.bytes(blob.as_bytes()));
    }
    record::finish(&mut to, &seal(&envelopes(&run)));
    assert_eq!(to.0, bundle(&run));
    check("whole", &to.0, None);
}

/// Each is signed again after its change.
#[test]
fn content_is_held_to_its_envelope() {
    type Change = fn(&mut Vec<Entry>);
    let cases: [(&str, Change, Outcome); 14] = [
        (
            "a body",
            |run| run[0].body = replaced(&run[0].body, b"private", b"Private"),
            at(RootMismatch, 1),
        ),
        ("an erased body", |run| run[2].body.clear(), at(RootMismatch, 3)),
        ("a salt", |run| run[1].salt[0] ^= 1, at(RootMismatch, 2)),
        ("a short salt", |run| run[1].salt.truncate(15), at(RecordDecode, 2)),
        ("a long salt", |run| run[1].salt.push(0), at(RecordDecode, 2)),
        ("a blob", |run| run[1].blobs[1] = "Two", at(RootMismatch, 2)),
        ("a missing blob", |run| run[1].blobs.truncate(1), at(SizeMismatch, 2)),
        ("an extra blob", |run| run[0].blobs.push("one"), at(SizeMismatch, 1)),
        ("a blob again", |run| run[2].blobs.push("two"), at(SizeMismatch, 3)),
        ("blobs out of order", |run| run[1].blobs.reverse(), at(RootMismatch, 2)),
        (
            "an actor",
            |run| run[2].envelope = replaced(&run[2].envelope, b"human", b"agent"),
            at(GateContradiction, 3),
        ),
        (
            "a ceiling",
            |run| {
                run[0].envelope = replaced(&run[0].envelope, b"tokens\x18\x64", b"tokens\x18\x65")
            },
            at(GateContradiction, 1),
        ),
        ("a version", |run| *run[1].envelope.last_mut().unwrap() = 2, at(Decode, 2)),
        ("no start", |run| _ = run.remove(0), at(SizeMismatch, 2)),
    ];
    for (what, change, expected) in cases {
        let mut run = small_run();
        change(&mut run);
        check(what, &bundle(&run), expected);
    }
}

#[test]
fn a_bundle_has_one_shape() {
    let good = bundle(&small_run());
    check("version", &replaced(&good, b"bundle\x01", b"bundle\x02"), whole(RecordDecode));
    check(
        "entry",
        &replaced(&good, b"entries\x83\x84", b"entries\x83\x83"),
        at(RecordNonCanonical, 1),
    );
    check("empty", &bundle(&[]), whole(RecordEmpty));
    let no_digest = entries([run_started(), json!({"note.added": {"text": bytes("short")}})]);
    check("bytes that name no blob", &bundle(&no_digest), at(Decode, 2));
}

#[test]
fn a_bundle_is_always_held_to_flynns_rules() {
    let action = json!({"tool": {"index": 0}});
    let command = json!({"dispatch.start": {"call": 1, "action": action, "access": "execute", "containment": "in_process"}});
    check(
        "started",
        &bundle(&entries([run_started(), command.clone()])),
        at(ContainmentDowngrade, 2),
    );
    let hidden = entries([json!({"run.woke": {}}), run_started(), command]);
    check("behind another event", &bundle(&hidden), at(SizeMismatch, 1));
}

fn ended(outcome: Value) -> Value {
    let charge =
        json!({"spent": {"cost": 0, "tokens": 0}, "unconfirmed": {"cost": 0, "tokens": 0}});
    json!({"call": 1, "outcome": outcome, "charge": charge})
}

#[test]
fn an_envelope_shows_its_facts_and_nothing_else() {
    let model = json!({"model": {"hold": {"cost": 0, "tokens": u64::MAX}}});
    let charge =
        json!({"spent": {"cost": 1, "tokens": 2}, "unconfirmed": {"cost": 3, "tokens": 4}});
    let reply = |finish| ended(json!({"model": {"response": {"finish": finish}}}));
    let cases = json!([
        ["run.started", run_started()["run.started"], "human", {"profile": "flynn", "sandbox": "basic", "ceiling_tokens": 100}],
        ["run.resumed", {"settings": null}, "human", {}],
        ["run.resumed", run_started()["run.started"], "human", {"sandbox": "basic", "ceiling_tokens": 100}],
        ["run.cancelled", {}, "human", {}],
        ["note.added", {}, "system", {}],
        ["approval.requested", {"index": 1}, "system", {"index": 1}],
        ["approval.answered", {"request": 2, "consent": "no"}, "human", {"request": 2, "approved": false, "consent": "no"}],
        ["approval.answered", {"request": 2, "consent": "run"}, "human", {"request": 2, "approved": true, "consent": "run"}],
        ["dispatch.start", {"call": 1, "action": model, "containment": "in_process"}, "system", {"call": 1, "kind": "model", "containment": "in_process", "hold_tokens": i64::MAX}],
        ["dispatch.start", {"call": 1, "action": {"tool": {"index": 2}}, "access": "write", "containment": "basic"}, "agent", {"call": 1, "kind": "tool", "index": 2, "access": "write", "containment": "basic"}],
        ["dispatch.rejected", {"call": 1, "action": "check", "reason": "denied"}, "system", {"call": 1, "kind": "check", "reason": "denied"}],
        ["dispatch.stopping", {"call": 1}, "system", {"call": 1}],
        ["dispatch.end", with(reply(json!("complete")), "charge", charge), "agent", {"call": 1, "result": "ok", "spent_cost": 1, "spent_tokens": 2, "unconfirmed_cost": 3, "unconfirmed_tokens": 4}],
        ["dispatch.end", reply(json!({"fault": {}})), "agent", {"call": 1, "result": "error"}],
        ["dispatch.end", ended(json!({"tool": {"result": {"is_error": true}, "exit_code": -1}})), "agent", {"call": 1, "result": "error", "exit_code": -1}],
        ["dispatch.end", ended(json!({"check": {"exit": {"code": 0}}})), "system", {"call": 1, "result": "ok", "exit_code": 0}],
        ["dispatch.end", ended(json!({"check": {"exit": "stopped"}})), "system", {"call": 1, "result": "error"}],
        ["dispatch.end", ended(json!({"lost": {}})), "system", {"call": 1, "result": "unknown"}],
        ["check.recorded", {"check": 1, "passed": true}, "system", {"check": 1, "passed": true}],
        ["outcome.recorded", {"status": "verified", "check": 1}, "system", {"result": "success", "check": 1}],
        ["outcome.recorded", {"status": "unverified", "check": null}, "system", {"result": "unverified"}],
    ]);
    let cases: Vec<(String, Value, String, Value)> = serde_json::from_value(cases).unwrap();
    for (kind, fields, actor, facts) in cases {
        let body = cbor(&json!({&kind: with(fields, "message", json!("private"))}));
        let payload = with(facts, "body", bytes(Sha256::digest([&SALT[..], &body].concat())));
        let expected = with(with(event(1), "type", json!(kind)), "actor", json!(actor));
        let expected = with(expected, "payload", payload);
        let envelope = profile::envelope(&PLACE, &SALT, &body).unwrap();
        assert_eq!(envelope, cbor(&expected), "{expected}");
        profile::check_body(&Event::parse(&envelope).unwrap(), &SALT, &body).unwrap();
    }
}

#[test]
fn a_body_that_lacks_a_fact_or_says_two_things_has_no_envelope() {
    for body in [
        json!({}),
        json!("run.woke"),
        json!({"run.woke": {}, "run.cancelled": {}}),
        json!({"run.started": {}}),
        json!({"check.recorded": {"check": "1", "passed": true}}),
        json!({"dispatch.end": ended(json!({"lost": {}, "check": {"exit": {"code": 1}}}))}),
    ] {
        assert_eq!(
            profile::envelope(&PLACE, &SALT, &cbor(&body)).unwrap_err().code,
            Decode,
            "{body}"
        );
    }
}
