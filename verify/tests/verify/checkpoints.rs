//! Signatures, and whose count.

use ed25519_dalek::{Signer, SigningKey};
use flynn_verify::Code::*;
use flynn_verify::{Checkpoint, Code, Keyring, SecretKey, TrustedKey};
use serde_json::{Value, json};

use crate::build::*;

const CONTENT_TYPE: &str = "application/vnd.provetrail.checkpoint+cbor";
/// The order of the curve's group, little-endian.
const ORDER: &str = "edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010";

fn header(fields: &[(u8, Value)]) -> Vec<u8> {
    let field = |(label, value): &(u8, Value)| [vec![*label], cbor(value)].concat();
    [head(5, fields.len() as u64), fields.iter().flat_map(field).collect()].concat()
}

fn fields(id: &str) -> [(u8, Value); 3] {
    [(1, json!(-19)), (3, json!(CONTENT_TYPE)), (4, bytes(id))]
}

fn payload() -> Value {
    json!({"root": bytes([9; 32]), "size": 3, "origin": "s"})
}

fn sign(header: &[u8], payload: &Value) -> Vec<u8> {
    let (header, payload) = (bytes(header), bytes(cbor(payload)));
    let message = cbor(&json!(["Signature1", header, bytes(""), payload]));
    let signature = SigningKey::from_bytes(&SECRET).sign(&message).to_bytes();
    [vec![0xd2], cbor(&json!([header, {}, payload, bytes(signature)]))].concat()
}

fn named(id: &str) -> Vec<u8> {
    sign(&header(&fields(id)), &payload())
}

fn open(checkpoint: &[u8], keys: &[&str]) -> Option<Code> {
    let keyring: Keyring = keys.iter().map(|key| key.parse().unwrap()).collect();
    Checkpoint::open(checkpoint, &keyring).err().map(|failure| failure.code)
}

#[test]
fn the_crate_signs_what_the_standard_describes() {
    let checkpoint = Checkpoint { root: [9; 32], size: 3, origin: "s".into() };
    let bytes = checkpoint.sign(&key());
    assert_eq!(bytes, named(&key().public().to_string()));
    let signed = report(&bytes).signed.unwrap();
    assert_eq!((signed.checkpoint, signed.key, signed.bytes), (checkpoint, key().public(), bytes));
}

#[test]
fn only_a_key_that_was_given_verifies() {
    let ours = &*key().public().to_string();
    let other = &*SecretKey::from_bytes(&[2; 32]).public().to_string();
    let cases: [(&str, &[&str], _); 13] = [
        (ours, &[ours], None),
        (ours, &[other, ours], None),
        ("id", &[other, ours], None),
        ("id", &[&format!("id={ours}")], None),
        ("a=b", &[&format!("a=b={ours}")], None),
        ("id", &[&format!("id={other}"), &format!("id={ours}")], None),
        (ours, &[], Some(UnknownKey)),
        (ours, &[other], Some(UnknownKey)),
        (ours, &[&format!("id={ours}")], Some(UnknownKey)),
        ("id", &[&format!("ID={ours}")], Some(UnknownKey)),
        ("id", &[&format!("id={other}"), &format!("ID={ours}")], Some(SignatureInvalid)),
        ("id", &[other], Some(SignatureInvalid)),
        (other, &[other], Some(SignatureInvalid)),
    ];
    for (id, keys, code) in cases {
        assert_eq!(open(&named(id), keys), code, "{id} under {keys:?}");
    }
    for (kind, sample) in samples() {
        let keyring = Keyring(vec![other.parse().unwrap()]);
        let report = flynn_verify::verify(&sample[..], &keyring).unwrap();
        assert_eq!((outcome(&report), report.signed), (whole(UnknownKey), None), "{kind}");
    }
}

#[test]
fn a_key_is_64_digits_of_a_point() {
    let hex = key().public().to_string();
    for good in [hex.to_uppercase(), format!("\u{feff}{hex}\r\n")] {
        assert_eq!(good.parse(), Ok(TrustedKey::from(key().public())));
    }
    let no_point = format!("02{}", "00".repeat(31));
    for bad in ["", "id=", &hex[2..], &format!("{hex}00"), &format!("g{}", &hex[1..]), &no_point] {
        assert!(bad.parse::<TrustedKey>().is_err(), "{bad}");
    }
}

#[test]
fn the_protected_header_is_exact() {
    let [algorithm, content, id] = &fields("id");
    let cases: [(&[&(u8, Value)], _); 10] = [
        (&[algorithm, content, id], None),
        (&[&(1, json!(-8)), content, id], whole(SignatureInvalid)),
        (&[&(1, raw("3812")), content, id], whole(SignatureInvalid)),
        (&[content, id], whole(SignatureInvalid)),
        (&[algorithm, &(3, json!("application/cbor")), id], whole(BadContentType)),
        (&[algorithm, id], whole(BadContentType)),
        (&[algorithm, content], whole(UnknownKey)),
        (&[algorithm, content, &(4, json!("id"))], whole(CheckpointDecode)),
        (&[algorithm, content, id, &(5, json!(0))], whole(CheckpointDecode)),
        (&[algorithm, content, &(4, raw("410000"))], whole(CheckpointDecode)),
    ];
    for (fields, expected) in cases {
        let fields: Vec<_> = fields.iter().copied().cloned().collect();
        check(&format!("{fields:?}"), &sign(&header(&fields), &payload()), expected);
    }
}

#[test]
fn the_payload_is_exact() {
    for payload in [
        json!([]),
        without(payload(), "origin"),
        with(payload(), "comment", json!("")),
        with(payload(), "root", bytes([9; 31])),
        with(payload(), "size", json!(-1)),
        with(payload(), "size", raw("1803")),
        with(payload(), "origin", raw("61ff")),
        with(payload(), "origin", raw("6000")),
    ] {
        check(
            &payload.to_string(),
            &sign(&header(&fields("id")), &payload),
            whole(CheckpointDecode),
        );
    }
}

#[test]
fn what_the_signature_does_not_cover_is_exact() {
    let good = named("id");
    let cases = [
        ("an unprotected field", replaced(&good, b"id\xa0", b"id\xa1\x04\x40"), CheckpointDecode),
        ("a long empty map", replaced(&good, b"id\xa0", b"id\xb8\0"), CheckpointDecode),
        ("no tag", good[1..].into(), CheckpointDecode),
        ("a byte too many", [&good[..], &[0]].concat(), CheckpointDecode),
        ("no signature", [&good[..good.len() - 66], &[0x40]].concat(), SignatureInvalid),
    ];
    for (what, checkpoint, code) in cases {
        check(what, &record_under(&events(3), &checkpoint), whole(code));
    }
}

#[test]
fn a_signature_has_one_form() {
    let mut checkpoint = named("id");
    let (scalar, mut carry) = (checkpoint.last_chunk_mut::<32>().unwrap(), 0);
    for (byte, order) in scalar.iter_mut().zip(hex::decode(ORDER).unwrap()) {
        [*byte, carry] = (u16::from(*byte) + u16::from(order) + u16::from(carry)).to_le_bytes();
    }
    check("S plus the order", &checkpoint, whole(SignatureInvalid));
}

/// Under the identity, the signature (identity, 0) fits the equation for every message.
#[test]
fn a_weak_key_signs_nothing() {
    let identity = format!("01{}", "00".repeat(31));
    let mut checkpoint = named("id");
    let signature = checkpoint.last_chunk_mut::<64>().unwrap();
    (*signature, signature[0]) = ([0; 64], 1);
    assert_eq!(open(&checkpoint, &[&identity]), Some(SignatureInvalid));
}
