//! No change goes unnoticed, and one in flynn's records is located.

use flynn_verify::Code::*;
use serde_json::json;

use crate::build::*;

/// Each bit alone, all at once, and one other change that varies with the place.
fn masks(at: usize) -> impl Iterator<Item = u8> {
    (0..8).map(|bit| 1 << bit).chain([0xff, (at % 255) as u8 + 1])
}

#[test]
fn a_change_to_any_byte_fails() {
    for (kind, sample) in samples().into_iter().chain([("fork", crate::forks::sample())]) {
        check(kind, &sample, None);
        for at in 0..sample.len() {
            for mask in masks(at) {
                let mut changed = sample.clone();
                changed[at] ^= mask;
                let report = report(&changed);
                assert!(
                    report.failure().is_some() && report.signed.is_none(),
                    "{kind}: {at} ^ {mask}"
                );
            }
        }
    }
}

#[test]
fn any_cut_or_addition_fails() {
    for (kind, sample) in samples() {
        let longer = [&sample[..], &[0]].concat();
        for input in (0..sample.len()).map(|length| &sample[..length]).chain([&longer[..]]) {
            let is_checkpoint = kind == "checkpoint" && input.len() >= 2;
            let code = if is_checkpoint { CheckpointDecode } else { RecordDecode };
            assert_eq!(
                report(input).failure().map(|it| it.code),
                Some(code),
                "{kind}: {}",
                input.len()
            );
        }
    }
}

#[test]
fn a_container_is_a_closed_canonical_map() {
    let good = record(&events(1));
    let sealed = cbor(&bytes(seal(&events(1))));
    let cases = [
        (
            "an extra field",
            [&[0xa3], &good[1..], b"\x6bzzzzzzzzzzz\0"].concat(),
            whole(RecordNonCanonical),
        ),
        (
            "out of order",
            [b"\xa2\x6acheckpoint", &sealed[..], b"\x66events\x80"].concat(),
            whole(RecordNonCanonical),
        ),
        ("no checkpoint", b"\xa1\x66events\x80".into(), whole(RecordNonCanonical)),
        ("a long head", [&[0xb8, 2], &good[1..]].concat(), whole(RecordNonCanonical)),
        ("a field twice", [&[0xa3], &good[1..], b"\x66events\x80"].concat(), whole(RecordDecode)),
        ("no count", [&[0xbf], &good[1..], &[0xff]].concat(), whole(RecordDecode)),
        ("an event as a map", cbor(&json!({"events": [event(1)]})), at(RecordDecode, 1)),
    ];
    for (what, input, expected) in cases {
        check(what, &input, expected);
    }
}

fn locate(count: usize, places: impl Iterator<Item = usize>) {
    let notes = std::iter::repeat_n(json!({"note.added": {}}), count - 1);
    let events = envelopes(&entries([run_started()].into_iter().chain(notes)));
    let seal = seal(&events);
    check("whole", &record_under(&events, &seal), None);
    for index in places {
        let (seq, is_first, is_last) = (index as i64 + 1, index == 0, index + 1 == count);
        let after = |what: &str, change: &dyn Fn(&mut Vec<Vec<u8>>), expected| {
            let mut events = events.clone();
            change(&mut events);
            check(&format!("{what} {seq} of {count}"), &record_under(&events, &seal), expected);
        };
        let retimed = replaced(&events[index], b"time\0", b"time\x01");
        after("changed", &|events| events[index] = retimed.clone(), at(RootMismatch, seq));
        // The first event is what says that the others have links.
        let dropped = if is_first { whole(SizeMismatch) } else { at(SizeMismatch, seq) };
        after("dropped", &|events| _ = events.remove(index), dropped);
        if !is_last {
            after("swapped", &|events| events.swap(index, index + 1), at(NonMonotonicSeq, seq));
        }
        if !is_first && !is_last {
            let link = &flynn_verify::tree::leaf(&events[index - 1])[..4];
            let relinked = replaced(&events[index], link, &[0; 4]);
            after("relinked", &|events| events[index] = relinked.clone(), at(RootMismatch, seq));
        }
    }
}

#[test]
fn a_change_is_located_on_one_thread() {
    locate(9, 0..9);
    locate(1_999, [1_500].into_iter());
}

/// There are four batches, and the first ends at about event 780.
#[test]
fn a_change_is_located_on_two_threads() {
    locate(2_500, [0, 2_499].into_iter().chain(778..786));
}

#[test]
fn a_standard_record_has_no_links_to_follow() {
    let (events, seal) = (events(3), seal(&events(3)));
    let changed = replaced(&record(&events), b"time\0", b"time\x01");
    check("changed", &changed, whole(RootMismatch));
    check("dropped", &record_under(&events[..2], &seal), whole(SizeMismatch));
    check("added", &record_under(&crate::build::events(4), &seal), whole(SizeMismatch));
}
