//! The verifier's verdict on the page.

use flynn_replay::html::page;
use flynn_verify::cbor::Writer;
use flynn_verify::{Checkpoint, Code, Keyring, Kind, Report, SecretKey, record, tree};

use crate::{RUN, assert_says, text};

/// The smallest envelope, in CBOR.
const EVENT: &[u8] = b"\xa7\x63seq\x01\x64time\x00\x64type\x61t\x65actor\x65agent\x66stream\x61s\
    \x67payload\xa0\x6eschema_version\x01";

pub fn passed() -> Report {
    let key = SecretKey::from_bytes(&[1; 32]);
    let seal = Checkpoint { root: tree::leaf(EVENT), size: 1, origin: "s".into() }.sign(&key);
    let mut file = Writer::default();
    record::start(&mut file, 1);
    file.bytes(EVENT);
    record::finish(&mut file, &seal);
    flynn_verify::verify(&file.0[..], &Keyring(vec![key.public().into()])).unwrap()
}

#[test]
fn a_trusted_key_verifies_the_record() {
    let page = page(RUN, &[], Some(&passed()), true);
    assert_says(
        &page,
        &["The record is verified", "Integrityok", "Governance", "Budget", "Ground truth"],
    );
    assert!(!text(&page).contains("signer was not checked"));
}

#[test]
fn an_untrusted_key_shows_only_that_the_file_is_whole() {
    let page = page(RUN, &[], Some(&passed()), false);
    assert_says(&page, &["The file is whole, but its signer was not checked"]);
    assert!(!text(&page).contains("is verified"));
}

#[test]
fn a_damaged_file_is_never_called_whole() {
    let report = Report::refusal(Kind::Bundle, Code::RootMismatch.because("it differs").at(4));
    for key_is_trusted in [true, false] {
        let page = page(RUN, &[], Some(&report), key_is_trusted);
        assert_says(&page, &["NOT VERIFIED", "record.root_mismatch at event 4: it differs"]);
        assert!(!text(&page).contains("whole"));
    }
}

#[test]
fn without_a_report_nothing_is_claimed() {
    assert_says(&page(RUN, &[], None, true), &["The record was not verified"]);
}
