//! A fork's record stands alone, and its bundle binds what it inherits.

use flynn_verify::Code::*;
use flynn_verify::tree;
use serde_json::{Value, json};

use crate::build::*;

fn forked(parent: &str, inherited: &[Entry]) -> Value {
    let root = hex::encode(tree::root(&leaves(&envelopes(inherited))));
    let terms = run_started()["run.started"]["settings"].clone();
    json!({"run.forked": with(with(terms, "parent", json!(parent)), "root", json!(root))})
}

fn said(text: &str) -> Value {
    json!({"run.steered": {"message": blob(text)}})
}

/// A run, its fork and that one's fork. The last names a blob that the first brings.
fn lineage() -> [Vec<Entry>; 3] {
    let mut first = entries_of("a", 1, [run_started(), said("one")]);
    first[1].blobs = vec!["one"];
    let second = entries_of("b", 3, [forked("a", &first), json!({"run.woke": {}})]);
    let third = entries_of("s", 5, [forked("b", &second), said("one")]);
    [first, second, third]
}

pub fn sample() -> Vec<u8> {
    let [first, second, third] = lineage();
    bundle_after(&[&first, &second], &third)
}

#[test]
fn a_fork_s_record_verifies_alone_if_it_begins_with_the_fork() {
    let [first, _, third] = lineage();
    check("alone", &record(&envelopes(&third)), None);
    let too_early = entries([forked("a", &first)]);
    check("with nothing to inherit", &record(&envelopes(&too_early)), at(GateContradiction, 1));
    let twice = entries([run_started(), forked("a", &first)]);
    check("a new ledger in mid-run", &record(&envelopes(&twice)), at(GateContradiction, 2));
}

#[test]
fn a_bundle_needs_each_ancestor_whole_and_in_order() {
    let [first, second, third] = lineage();
    let other = entries_of("a", 1, [run_started(), json!({"run.woke": {}})]);
    let longer = [&second[..], &entries_of("b", 5, [json!({"run.woke": {}})])].concat();
    let mut altered = first.clone();
    altered[0].body = replaced(&first[0].body, b"private", b"Private");
    let cases: [(&str, &[&[Entry]], Outcome); 11] = [
        ("whole", &[&first, &second], None),
        ("none", &[], at(SizeMismatch, 5)),
        ("no first", &[&second], at(SizeMismatch, 3)),
        ("no second", &[&first], at(RootMismatch, 5)),
        ("swapped", &[&second, &first], at(SizeMismatch, 3)),
        ("one twice", &[&first, &first, &second], at(RootMismatch, 1)),
        ("an empty one", &[&[], &first, &second], whole(ChainEmpty)),
        ("another of that name", &[&other, &second], at(RootMismatch, 3)),
        ("cut short", &[&first, &second[..1]], at(RootMismatch, 5)),
        ("too long", &[&first, &longer], at(RootMismatch, 5)),
        ("an altered body", &[&altered, &second], at(RootMismatch, 1)),
    ];
    for (what, ancestors, expected) in cases {
        check(what, &bundle_after(ancestors, &third), expected);
    }
}

#[test]
fn a_fork_with_the_right_root_must_name_its_parent_and_follow_it_directly() {
    let [first, ..] = lineage();
    for (parent, seq, expected) in
        [("a", 3, None), ("b", 3, at(RootMismatch, 3)), ("a", 4, at(RootMismatch, 4))]
    {
        let fork = entries_of("s", seq, [forked(parent, &first)]);
        check(parent, &bundle_after(&[&first], &fork), expected);
    }
}
