//! Input that is huge, slow or cannot be read.

use std::io::{self, ErrorKind, Read};

use flynn_verify::Code::*;
use flynn_verify::record::MOST_EVENT_BYTES;
use flynn_verify::verify;
use serde_json::json;

use crate::build::*;

/// Gives a byte at a time, and is interrupted before each.
struct Trickle<'a>(&'a [u8], bool);

impl Read for Trickle<'_> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        if self.1 { Err(ErrorKind::Interrupted.into()) } else { (&mut self.0).take(1).read(to) }
    }
}

struct Broken;

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(ErrorKind::ConnectionReset.into())
    }
}

#[test]
fn a_byte_at_a_time_gives_the_same_report() {
    for (kind, sample) in samples() {
        for input in [&sample[..], &sample[..sample.len() / 2]] {
            assert_eq!(verify(Trickle(input, false), &keyring()).unwrap(), report(input), "{kind}");
        }
    }
}

#[test]
fn a_failure_to_read_is_no_verdict() {
    let two_threads = ("long", record(&events(2_500)));
    for (kind, sample) in samples().into_iter().chain([two_threads]) {
        for length in [0, 1, 20, sample.len() / 2, sample.len()] {
            let error = verify(sample[..length].chain(Broken), &keyring()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "{kind}: {length}");
        }
    }
}

#[test]
fn a_stated_length_is_not_believed() {
    let Entry { envelope, salt, body, .. } = &small_run()[1];
    let first = bundle(&small_run());
    let up_to = |piece: &[u8]| {
        let piece = cbor(&bytes(piece));
        first[..first.windows(piece.len()).position(|it| it == piece).unwrap() + piece.len()]
            .to_vec()
    };
    let before_body = [up_to(envelope), cbor(&bytes(salt))].concat();
    let cases: [(&[u8], u8, Outcome); 12] = [
        (b"", 5, whole(RecordDecode)),
        (b"\xa2\x66events", 4, at(RecordDecode, 1)),
        (b"\xa2\x66events\x81", 2, at(RecordDecode, 1)),
        (b"\xa2\x66events\x80\x6acheckpoint", 2, whole(RecordDecode)),
        (b"\xa5\x64size\x01\x65index\0\x69canonical", 2, whole(RecordDecode)),
        (b"\xa3\x65after\x40\x65proof", 4, whole(RecordDecode)),
        (b"\xa4\x66bundle\x01\x67earlier\x80\x67entries", 4, at(RecordDecode, 1)),
        (&before_body, 2, at(RecordDecode, 2)),
        (&up_to(body), 4, at(SizeMismatch, 2)),
        (&[up_to(body), vec![0x82]].concat(), 2, at(RecordDecode, 2)),
        (b"\xa2", 3, whole(RecordDecode)),
        (b"\xd2\x84", 2, whole(CheckpointDecode)),
    ];
    for (start, major, expected) in cases {
        for length in [MOST_EVENT_BYTES, 1 << 40, u64::MAX] {
            check(
                &format!("{start:02x?} {length}"),
                &[start, &head(major, length)].concat(),
                expected,
            );
        }
    }
}

#[test]
fn endless_input_is_refused_early() {
    let too_long = [&b"\xa2\x66events\x81"[..], &head(2, MOST_EVENT_BYTES + 1)].concat();
    let cases: [(&[u8], u8, Outcome); 6] = [
        (b"", 0x81, whole(RecordDecode)),
        (b"\xa2", 0x7b, whole(RecordNonCanonical)),
        (b"\xa2\x66events\x9b", 0x40, at(Decode, 1)),
        (b"\xd2\x84", 0, whole(RecordDecode)),
        (&too_long, 0, at(RecordDecode, 1)),
        (&record(&events(1)), 0, whole(RecordDecode)),
    ];
    for (start, filler, expected) in cases {
        let input = start.chain(io::repeat(filler).take(1 << 20)).chain(Broken);
        assert_eq!(outcome(&verify(input, &keyring()).unwrap()), expected, "{start:02x?}");
    }
}

#[test]
fn an_event_may_be_as_long_as_the_limit() {
    let empty = cbor(&with(event(1), "payload", json!({"k": bytes("")})));
    let length = MOST_EVENT_BYTES as usize - empty.len() - 4;
    let filled = [&b"k"[..], &head(2, length as u64), &vec![0; length]].concat();
    let longest = replaced(&empty, b"k\x40", &filled);
    assert_eq!(longest.len() as u64, MOST_EVENT_BYTES);
    check("the longest", &record(&[longest]), None);
}
