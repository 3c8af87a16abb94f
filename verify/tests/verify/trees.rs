//! The tree and its proofs, against the recursive definitions in RFC 9162, section 2.1.

use flynn_verify::Code::*;
use flynn_verify::{Checkpoint, Hash, SecretKey, proof, tree};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::build::*;

const LARGEST: usize = 70;

fn split(size: usize) -> usize {
    size.next_power_of_two() / 2
}

fn mth(leaves: &[Hash]) -> Hash {
    match leaves {
        [] => Sha256::digest([]).into(),
        [leaf] => *leaf,
        _ => {
            let (left, right) = leaves.split_at(split(leaves.len()));
            Sha256::digest([&[1][..], &mth(left), &mth(right)].concat()).into()
        }
    }
}

fn path(index: usize, leaves: &[Hash]) -> Vec<Hash> {
    let (left, right) = leaves.split_at(split(leaves.len()));
    match index.checked_sub(left.len()) {
        _ if leaves.len() == 1 => vec![],
        None => [path(index, left), vec![mth(right)]].concat(),
        Some(index) => [path(index, right), vec![mth(left)]].concat(),
    }
}

fn subproof(earlier: usize, leaves: &[Hash], is_whole: bool) -> Vec<Hash> {
    let (left, right) = leaves.split_at(split(leaves.len()));
    if earlier == leaves.len() {
        if is_whole { vec![] } else { vec![mth(leaves)] }
    } else if earlier <= left.len() {
        [subproof(earlier, left, is_whole), vec![mth(right)]].concat()
    } else {
        [subproof(earlier - left.len(), right, false), vec![mth(left)]].concat()
    }
}

fn hashes(path: &[Hash]) -> Value {
    path.iter().map(bytes).collect()
}

fn inclusion(size: usize, index: usize, event: &[u8], path: &[Hash], seal: &[u8]) -> Value {
    json!({"size": size, "index": index, "canonical": bytes(event), "inclusion": hashes(path), "checkpoint": bytes(seal)})
}

fn consistency(before: &[u8], path: &[Hash], after: &[u8]) -> Vec<u8> {
    cbor(&json!({"before": bytes(before), "proof": hashes(path), "after": bytes(after)}))
}

/// The path with a hash added, changed and dropped. `turn` picks which.
fn spoiled(path: &[Hash], turn: usize) -> Vec<Vec<Hash>> {
    let mut spoiled = vec![path.to_vec(); if path.is_empty() { 1 } else { 3 }];
    spoiled[0].insert(turn % (path.len() + 1), [0; 32]);
    if let [_, changed, dropped] = &mut spoiled[..] {
        changed[turn % path.len()][turn % 32] ^= 1;
        dropped.remove(turn % path.len());
    }
    spoiled
}

#[test]
fn roots_are_the_references() {
    let events = events(LARGEST as i64);
    let leaf = |event: &Vec<u8>| -> Hash {
        let length = (event.len() as u64).to_be_bytes();
        Sha256::digest([&b"\0provetrail/event/v1\n"[..], &length, event].concat()).into()
    };
    let leaves: Vec<_> = events.iter().map(leaf).collect();
    assert_eq!(leaves, crate::build::leaves(&events));
    for size in 0..=LARGEST {
        assert_eq!(tree::root(&leaves[..size]), mth(&leaves[..size]), "{size}");
    }
}

#[test]
fn every_inclusion_path_is_the_references_and_no_other_passes() {
    let events = events(LARGEST as i64);
    for size in 1..=LARGEST {
        let (leaves, seal) = (leaves(&events[..size]), seal(&events[..size]));
        assert_eq!(tree::inclusion_path(&leaves, size as u64), None);
        for (index, event) in events[..size].iter().enumerate() {
            let (what, path) = (format!("{index} of {size}"), path(index, &leaves));
            let proof = |path: &[Hash]| cbor(&inclusion(size, index, event, path, &seal));
            let made = proof::of_event(&leaves, index as u64, event, &seal).unwrap();
            assert_eq!(made, proof(&path), "{what}");
            check(&what, &made, None);
            for bad in spoiled(&path, size + index) {
                let code = if bad.len() < path.len() { MissingNode } else { InclusionInvalid };
                check(&what, &proof(&bad), whole(code));
            }
        }
    }
}

#[test]
fn every_consistency_path_is_the_references_and_no_other_passes() {
    let events = events(LARGEST as i64);
    let seals: Vec<_> = (0..=LARGEST).map(|size| seal(&events[..size])).collect();
    for (size, after) in seals.iter().enumerate() {
        let leaves = leaves(&events[..size]);
        assert_eq!(tree::consistency_path(&leaves, size as u64 + 1), None);
        for (earlier, before) in seals[..=size].iter().enumerate() {
            let what = format!("{earlier} to {size}");
            let path = if earlier == 0 { vec![] } else { subproof(earlier, &leaves, true) };
            let made = proof::of_consistency(&leaves, earlier as u64, before, after).unwrap();
            assert_eq!(made, consistency(before, &path, after), "{what}");
            check(&what, &made, None);
            for bad in spoiled(&path, size + earlier) {
                check(&what, &consistency(before, &bad, after), whole(ConsistencyInvalid));
            }
        }
    }
}

#[test]
fn an_event_proof_is_held_to_its_seal() {
    let events = events(3);
    let good = inclusion(3, 1, &events[1], &path(1, &leaves(&events)), &seal(&events));
    for (key, value, code) in [
        ("size", json!(4), SizeMismatch),
        ("index", json!(0), InclusionInvalid),
        ("index", json!(3), IndexOutOfRange),
        ("index", json!(u64::MAX), IndexOutOfRange),
        ("index", json!(-1), RecordDecode),
        ("canonical", bytes(&events[0]), InclusionInvalid),
        ("inclusion", json!([bytes([0; 31])]), RecordDecode),
        ("inclusion", hashes(&[[0; 32]; 129]), RecordDecode),
    ] {
        check(key, &cbor(&with(good.clone(), key, value)), whole(code));
    }
    let no_event = inclusion(1, 0, &[0], &[], &seal(&[vec![0]]));
    check("sealed, but no event", &cbor(&no_event), at(Decode, 1));
    let vast = Checkpoint { root: [0; 32], size: u64::MAX, origin: "s".into() }.sign(&key());
    let vast = inclusion(usize::MAX, usize::MAX - 1, &events[0], &[], &vast);
    check("the largest tree", &cbor(&vast), whole(MissingNode));
}

#[test]
fn a_seal_extends_only_its_own_past() {
    let events = events(5);
    let (leaves, after) = (leaves(&events), seal(&events));
    let sign = |size, root, key| Checkpoint { root, size, origin: "s".into() }.sign(&key);
    let stranger = sign(3, mth(&leaves[..3]), SecretKey::from_bytes(&[2; 32]));
    let path = subproof(3, &leaves, true);
    for (what, proof, code) in [
        ("a fork", consistency(&seal(&events[1..4]), &path, &after), ConsistencyInvalid),
        ("backwards", consistency(&after, &path, &seal(&events[..3])), ConsistencyInvalid),
        ("as long", consistency(&sign(5, [0; 32], key()), &[], &after), ConsistencyInvalid),
        ("not empty", consistency(&sign(0, [0; 32], key()), &[], &after), ConsistencyInvalid),
        ("a stranger's past", consistency(&stranger, &path, &after), UnknownKey),
    ] {
        check(what, &proof, whole(code));
    }
}

#[test]
fn a_leaf_of_any_length_is_the_library_s_hash() {
    let event: Vec<u8> = (0..=255).cycle().take(500).collect();
    for length in 0..=event.len() {
        let framed =
            [b"\0provetrail/event/v1\n", &(length as u64).to_be_bytes()[..], &event[..length]];
        assert_eq!(tree::leaf(&event[..length]), Sha256::digest(framed.concat())[..], "{length}");
    }
}
