//! An event's encoding, and the order of events.

use flynn_verify::Code::*;
use flynn_verify::{Actor, Chain, Code, Event, cbor::MOST_DEPTH};
use serde_json::{Value, json};

use crate::build::*;

const REQUIRED: [&str; 7] = ["seq", "time", "type", "actor", "stream", "payload", "schema_version"];
const OPTIONAL: [&str; 5] =
    ["span_id", "trace_id", "principal", "causation_id", "origin_instance_id"];

/// Judges the second event of a signed record.
#[track_caller]
fn second(what: &str, bytes: Vec<u8>, code: Option<Code>) {
    check(what, &record(&[cbor(&event(1)), bytes]), code.and_then(|code| at(code, 2)));
}

fn field(key: &str, value: Value) -> Vec<u8> {
    cbor(&with(event(2), key, value))
}

#[test]
fn each_flaw_in_a_payload_has_its_code() {
    let cases: [(Option<Code>, &[&str]); 6] = [
        (
            None,
            &[
                "17",
                "1818",
                "190100",
                "1a00010000",
                "1b0000000100000000",
                "1b7fffffffffffffff",
                "3b7fffffffffffffff",
                "f4",
                "f5",
                "f6",
                "40",
                "41ff",
                "60",
                "64f09f9880",
                "80",
                "a0",
                "a2617a0062616100",
                "a26000616100",
            ],
        ),
        (
            Some(NonCanonicalCbor),
            &[
                "1817",
                "1900ff",
                "1a0000ffff",
                "1b00000000ffffffff",
                "3800",
                "5800",
                "7800",
                "9800",
                "b800",
                "a178016100",
                "a2616200616100",
                "a262616100617a00",
            ],
        ),
        (Some(IndefiniteLength), &["5fff", "7fff", "9fff", "bfff"]),
        (Some(DuplicateMapKey), &["a2616100616100", "a3616100616200616100", "a260006000"]),
        (Some(InvalidUtf8), &["61ff", "62c080", "63eda080", "64f4908080", "a161ff00"]),
        (
            Some(Decode),
            &[
                "1b8000000000000000",
                "3b8000000000000000",
                "f90000",
                "fa00000000",
                "fb0000000000000000",
                "f7",
                "f0",
                "f8ff",
                "ff",
                "1c",
                "1f",
                "c000",
                "c24101",
                "a10000",
                "a1416100",
                "5bffffffffffffffff",
                "7b7fffffffffffffff",
                "9bffffffffffffffff",
                "bbffffffffffffffff",
            ],
        ),
    ];
    for (code, items) in cases {
        for item in items {
            second(item, field("payload", json!({"k": raw(item)})), code);
        }
    }
}

#[test]
fn each_flaw_in_an_envelope_has_its_code() {
    let good = cbor(&event(2));
    let cases = [
        ("nothing", vec![], Decode),
        ("an array", vec![0x80], Decode),
        ("no fields", vec![0xa0], NonCanonicalCbor),
        ("a byte too many", [&good[..], &[0]].concat(), TrailingBytes),
        ("a byte too few", good[..good.len() - 1].into(), Decode),
        ("a count too low", [&[0xa6], &good[1..]].concat(), TrailingBytes),
        ("a count too high", [&[0xa8], &good[1..]].concat(), Decode),
        ("a long count", [&[0xb8, 7], &good[1..]].concat(), NonCanonicalCbor),
        ("no count", [&[0xbf], &good[1..], &[0xff]].concat(), IndefiniteLength),
        ("a field twice", [&[0xa8], &good[1..], b"\x63seq\x02"].concat(), DuplicateMapKey),
        (
            "out of order",
            replaced(&good, b"\x63seq\x02\x64time\0", b"\x64time\0\x63seq\x02"),
            NonCanonicalCbor,
        ),
        ("an unknown first field", field("a", json!(1)), NonCanonicalCbor),
        ("an unknown last field", field(&"z".repeat(30), json!(1)), NonCanonicalCbor),
        ("a long seq", field("seq", raw("1802")), NonCanonicalCbor),
        ("seq past int64", field("seq", json!(1u64 << 63)), Decode),
        ("time below int64", field("time", raw("3b8000000000000000")), Decode),
        ("a type that is not UTF-8", field("type", raw("61ff")), InvalidUtf8),
        ("an unknown actor", field("actor", json!("Agent")), InvalidActor),
        ("a longer actor", field("actor", json!("agents")), InvalidActor),
        ("an empty actor", field("actor", json!("")), InvalidActor),
    ];
    for (what, bytes, code) in cases {
        second(what, bytes, Some(code));
    }
}

#[test]
fn a_required_field_is_there_and_has_its_type() {
    for key in REQUIRED {
        second(key, cbor(&without(event(2), key)), Some(NonCanonicalCbor));
        for wrong in [json!(null), json!([]), json!(true), bytes("s")] {
            second(key, field(key, wrong), Some(Decode));
        }
    }
}

#[test]
fn optional_fields_come_in_any_mix_but_never_empty() {
    for mix in 0..32 {
        let chosen = (0..5).filter(|bit| mix >> bit & 1 == 1);
        let event = chosen.fold(event(2), |event, bit| with(event, OPTIONAL[bit], json!("x")));
        second(&event.to_string(), cbor(&event), None);
    }
    for key in OPTIONAL {
        second(key, field(key, json!("")), Some(NonCanonicalCbor));
        second(key, field(key, json!(null)), Some(Decode));
    }
}

#[test]
fn fields_are_read_exactly_at_the_edges_of_int64() {
    for (time, actor) in [(i64::MIN, Actor::Human), (-1, Actor::Agent), (i64::MAX, Actor::System)] {
        let bytes = cbor(&json!({
            "seq": i64::MAX, "time": time, "type": "", "actor": actor.name(), "stream": "",
            "payload": {"n": time}, "schema_version": 7,
        }));
        let it = Event::parse(&bytes).unwrap();
        assert_eq!((it.seq, it.time, it.actor, it.schema_version), (i64::MAX, time, actor, 7));
        assert_eq!(
            (it.kind, it.stream, it.payload.get("n").unwrap().integer()),
            ("", "", Some(time))
        );
    }
}

#[test]
fn a_payload_nests_to_the_limit_and_no_further() {
    for level in ["81", "a1616b"] {
        for (depth, code) in
            [(MOST_DEPTH, None), (MOST_DEPTH + 1, Some(Decode)), (100_000, Some(Decode))]
        {
            let payload = raw(&format!("a1616b{}00", level.repeat(depth - 1)));
            second(&format!("{depth} of {level}"), field("payload", payload), code);
        }
    }
}

#[test]
fn seq_rises_from_one_or_more() {
    let cases: [(&[i64], Outcome); 8] = [
        (&[1, 2, 3], None),
        (&[5, 900, i64::MAX], None),
        (&[0], at(NonMonotonicSeq, 0)),
        (&[i64::MIN], at(NonMonotonicSeq, i64::MIN)),
        (&[1, 1], at(NonMonotonicSeq, 1)),
        (&[1, 3, 2], at(NonMonotonicSeq, 2)),
        (&[i64::MAX, i64::MAX], at(NonMonotonicSeq, i64::MAX)),
        (&[], whole(RecordEmpty)),
    ];
    for (seqs, expected) in cases {
        let events: Vec<_> = seqs.iter().map(|seq| cbor(&event(*seq))).collect();
        check(&format!("{seqs:?}"), &record(&events), expected);
    }
    check("nothing is due", &record(&[cbor(&event(i64::MAX)), vec![]]), at(Decode, i64::MAX));
    assert_eq!(Chain::default().finish().unwrap_err().code, ChainEmpty);
}

#[test]
fn a_record_has_one_stream_and_time_may_go_back() {
    second("another", field("stream", json!("S")), Some(StreamMismatch));
    second("earlier", field("time", json!(-1)), None);
    let nameless = cbor(&with(event(1), "stream", json!("")));
    check("after an empty name", &record(&[nameless, cbor(&event(2))]), at(StreamMismatch, 2));
}
