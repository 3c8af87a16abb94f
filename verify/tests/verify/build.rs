//! Makes events and signed records, with a CBOR encoder of its own.

use flynn_verify::profile::{self, Place};
use flynn_verify::{Checkpoint, Code, Hash, Keyring, Report, SecretKey, proof, tree};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const SECRET: [u8; 32] = [1; 32];
pub const SALT: [u8; 16] = [7; 16];

/// The code and `seq` of a failure; `None` for what verifies.
pub type Outcome = Option<(Code, Option<i64>)>;

pub fn at(code: Code, seq: i64) -> Outcome {
    Some((code, Some(seq)))
}

pub fn whole(code: Code) -> Outcome {
    Some((code, None))
}

pub fn key() -> SecretKey {
    SecretKey::from_bytes(&SECRET)
}

pub fn keyring() -> Keyring {
    Keyring(vec![key().public().into()])
}

pub fn report(input: &[u8]) -> Report {
    flynn_verify::verify(input, &keyring()).unwrap()
}

pub fn outcome(report: &Report) -> Outcome {
    report.failure().map(|failure| (failure.code, failure.seq))
}

#[track_caller]
pub fn check(what: &str, input: &[u8], expected: Outcome) {
    let report = report(input);
    assert_eq!(outcome(&report), expected, "{what}\n{report}");
}

pub fn head(major: u8, number: u64) -> Vec<u8> {
    let (info, width) = match number {
        ..24 => (number as u8, 0),
        24..=0xff => (24, 1),
        0x100..=0xffff => (25, 2),
        0x1_0000..=0xffff_ffff => (26, 4),
        _ => (27, 8),
    };
    [&[major << 5 | info], &number.to_be_bytes()[8 - width..]].concat()
}

/// Stands for a byte string in [`cbor`].
pub fn bytes(bytes: impl AsRef<[u8]>) -> Value {
    let bytes = bytes.as_ref();
    raw(&hex::encode([&head(2, bytes.len() as u64), bytes].concat()))
}

/// Stands for exactly these bytes in [`cbor`].
pub fn raw(hex: &str) -> Value {
    json!(format!("raw:{hex}"))
}

pub fn cbor(value: &Value) -> Vec<u8> {
    match value {
        Value::Null => vec![0xf6],
        Value::Bool(flag) => vec![0xf4 + u8::from(*flag)],
        Value::Number(number) => match number.as_u64() {
            Some(number) => head(0, number),
            None => head(1, !number.as_i64().unwrap() as u64),
        },
        Value::String(text) => match text.strip_prefix("raw:") {
            Some(digits) => hex::decode(digits).unwrap(),
            None => [&head(3, text.len() as u64), text.as_bytes()].concat(),
        },
        Value::Array(items) => {
            [head(4, items.len() as u64), items.iter().flat_map(cbor).collect()].concat()
        }
        Value::Object(fields) => {
            let field = |(key, value)| [cbor(&json!(key)), cbor(value)].concat();
            let mut fields: Vec<_> = fields.iter().map(field).collect();
            fields.sort();
            [head(5, fields.len() as u64), fields.concat()].concat()
        }
    }
}

pub fn with(mut map: Value, key: &str, value: Value) -> Value {
    map[key] = value;
    map
}

pub fn without(mut map: Value, key: &str) -> Value {
    map.as_object_mut().unwrap().remove(key).unwrap();
    map
}

/// `input` with the first `old` in it changed to `new`.
pub fn replaced(input: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = input.windows(old.len()).position(|window| window == old).unwrap();
    [&input[..at], new, &input[at + old.len()..]].concat()
}

pub fn event(seq: i64) -> Value {
    json!({"seq": seq, "time": 0, "type": "t", "actor": "agent", "stream": "s", "payload": {}, "schema_version": 1})
}

pub fn events(count: i64) -> Vec<Vec<u8>> {
    (1..=count).map(|seq| cbor(&event(seq))).collect()
}

pub fn leaves(events: &[Vec<u8>]) -> Vec<Hash> {
    events.iter().map(|event| tree::leaf(event)).collect()
}

pub fn seal(events: &[Vec<u8>]) -> Vec<u8> {
    let (root, size) = (tree::root(&leaves(events)), events.len() as u64);
    Checkpoint { root, size, origin: "s".into() }.sign(&key())
}

pub fn record(events: &[Vec<u8>]) -> Vec<u8> {
    record_under(events, &seal(events))
}

pub fn record_under(events: &[Vec<u8>], checkpoint: &[u8]) -> Vec<u8> {
    let mut record = [b"\xa2\x66events", &head(4, events.len() as u64)[..]].concat();
    for event in events {
        record.extend_from_slice(&head(2, event.len() as u64));
        record.extend_from_slice(event);
    }
    [&record, &b"\x6acheckpoint"[..], &cbor(&bytes(checkpoint))].concat()
}

#[derive(Clone)]
pub struct Entry {
    pub envelope: Vec<u8>,
    pub salt: Vec<u8>,
    pub body: Vec<u8>,
    pub blobs: Vec<&'static str>,
}

/// How a body names a blob.
pub fn blob(content: &str) -> Value {
    bytes(Sha256::digest(content))
}

pub fn run_started() -> Value {
    let settings = json!({"ceiling": {"cost": null, "tokens": 100}, "place": {"sandbox": "basic"}});
    json!({"run.started": {"objective": "private", "settings": settings}})
}

/// flynn's entries for these bodies, linked, and without their blobs.
pub fn entries(bodies: impl IntoIterator<Item = Value>) -> Vec<Entry> {
    entries_of("s", 1, bodies)
}

/// The same, in any stream and from any `seq`.
pub fn entries_of(stream: &str, first: i64, bodies: impl IntoIterator<Item = Value>) -> Vec<Entry> {
    let mut link = None;
    let entry = |(seq, body)| {
        let body = cbor(&body);
        let place = Place { stream, seq, time: 0, link };
        let envelope = profile::envelope(&place, &SALT, &body).unwrap();
        link = Some(profile::link(&tree::leaf(&envelope)));
        Entry { envelope, salt: SALT.into(), body, blobs: Vec::new() }
    };
    (first..).zip(bodies).map(entry).collect()
}

/// A run whose second entry brings two blobs, one of which the third names again.
pub fn small_run() -> Vec<Entry> {
    let mut run = entries([
        run_started(),
        json!({"note.added": {"text": [blob("one"), blob("two"), blob("one")]}}),
        json!({"run.steered": {"message": blob("two")}}),
    ]);
    run[1].blobs = vec!["one", "two"];
    run
}

pub fn envelopes(entries: &[Entry]) -> Vec<Vec<u8>> {
    entries.iter().map(|entry| entry.envelope.clone()).collect()
}

pub fn bundle(entries: &[Entry]) -> Vec<u8> {
    bundle_after(&[], entries)
}

pub fn bundle_after(ancestors: &[&[Entry]], entries: &[Entry]) -> Vec<u8> {
    let entry = |it: &Entry| {
        let blobs: Value = it.blobs.iter().map(bytes).collect();
        json!([bytes(&it.envelope), bytes(&it.salt), bytes(&it.body), blobs])
    };
    let checkpoint = bytes(seal(&envelopes(entries)));
    let list = |entries: &[Entry]| entries.iter().map(entry).collect::<Value>();
    let earlier: Value = ancestors.iter().copied().map(list).collect();
    cbor(
        &json!({"bundle": 1, "earlier": earlier, "entries": list(entries), "checkpoint": checkpoint}),
    )
}

/// One small sample of each kind, under the name that `--expect` takes.
pub fn samples() -> [(&'static str, Vec<u8>); 5] {
    let run = small_run();
    let events = envelopes(&run);
    let (leaves, before, after) = (leaves(&events), seal(&events[..1]), seal(&events));
    [
        ("record", record(&events)),
        ("bundle", bundle(&run)),
        ("event-proof", proof::of_event(&leaves, 1, &events[1], &after).unwrap()),
        ("consistency-proof", proof::of_consistency(&leaves, 1, &before, &after).unwrap()),
        ("checkpoint", after),
    ]
}
