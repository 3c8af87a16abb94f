//! The Provetrail 0.1.0-draft record format, and a streaming verifier for it.
//!
//! ```no_run
//! let keyring: flynn_verify::Keyring = ["79b5…9664".parse()?].into_iter().collect();
//! let report = flynn_verify::verify(std::fs::File::open("run.cbor")?, &keyring)?;
//! match report.failure() {
//!     None => println!("{report}"),
//!     Some(failure) => println!("{}", failure.code),
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Verifying needs only a record and a public key. This crate imports nothing else of flynn.

pub mod bundle;
pub mod cbor;
mod checkpoint;
#[cfg(feature = "clap")]
pub mod command;
mod event;
mod failure;
mod hashing;
mod keys;
pub mod profile;
pub mod proof;
pub mod record;
mod report;
mod rules;
mod source;
pub mod tree;

use std::io::{self, Read};

pub use checkpoint::{Checkpoint, Signed};
pub use event::{Actor, Chain, Event};
pub use failure::{Code, Failure};
pub use keys::{InvalidKey, Keyring, PublicKey, SecretKey, TrustedKey};
pub use report::{Kind, Report, Tier, Verdict};

use crate::source::{Error, Source};

/// A SHA-256 digest.
pub type Hash = [u8; 32];

/// Checks a record, a bundle, a proof or a checkpoint, whichever `input` holds.
///
/// Only a failure to read is an error. Whatever is wrong with the bytes is in the report.
pub fn verify(input: impl Read, keyring: &Keyring) -> io::Result<Report> {
    let mut source = Source::new(input);
    let kind = Kind::of(source.peek()?);
    check(kind, source, keyring)
}

/// Like [`verify`], but anything other than `kind` fails.
pub fn verify_as(kind: Kind, input: impl Read, keyring: &Keyring) -> io::Result<Report> {
    let mut source = Source::new(input);
    if Kind::of(source.peek()?) != kind {
        let failure = Code::RecordNonCanonical.because(format!("the file does not hold a {kind}"));
        return Ok(Report::refusal(kind, failure));
    }
    check(kind, source, keyring)
}

fn check(kind: Kind, mut source: Source<impl Read>, keyring: &Keyring) -> io::Result<Report> {
    let checked = match kind {
        Kind::Record => record::verify(&mut source, keyring),
        Kind::Bundle => bundle::verify(&mut source, keyring),
        Kind::EventProof => proof::verify_event(&mut source, keyring),
        Kind::ConsistencyProof => proof::verify_consistency(&mut source, keyring),
        Kind::Checkpoint => checkpoint::verify(&mut source, keyring),
    };
    match checked {
        Ok(report) => Ok(report),
        Err(Error::Refused(failure)) => Ok(Report::refusal(kind, failure)),
        Err(Error::Io(error)) => Err(error),
    }
}
