//! A record with its content: `{"bundle": 1, "entries": [entry…], "checkpoint": bytes}`.
//!
//! An entry is `[envelope, salt, body, [blob…]]`. Its blobs are those that its body is the first to
//! name, in that order, so a bundle has one encoding and no byte that the signature does not bind.

use std::collections::BTreeSet;
use std::io::Read;

use sha2::{Digest, Sha256};

use crate::cbor::{Flaw, Major, Value, Writer};
use crate::failure::require;
use crate::profile::{self, Place};
use crate::record::Events;
use crate::source::{Error, Source};
use crate::{Event, Failure, Hash, Keyring, Kind, Report};

/// The longest body. Its long texts are in blobs.
pub const MOST_BODY_BYTES: u64 = 64 << 20;
/// The longest blob.
pub const MOST_BLOB_BYTES: u64 = 1 << 30;
const VERSION: u64 = 1;

/// Begins a bundle of `count` entries. [`record::finish`](crate::record::finish) ends it.
pub fn start(to: &mut Writer, count: u64) {
    to.map(3).text("bundle").unsigned(VERSION).text("entries").array(count);
}

/// The blobs that a bundle holds so far.
#[derive(Debug, Default)]
pub struct Blobs(BTreeSet<Hash>);

impl Blobs {
    /// Begins an entry. The blobs with the returned digests must follow, each as a byte string.
    pub fn start_entry(
        &mut self,
        to: &mut Writer,
        [envelope, salt, body]: [&[u8]; 3],
    ) -> Result<Vec<Hash>, Failure> {
        let digests = self.first_named_by(Value::parse(body)?)?;
        to.array(4).bytes(envelope).bytes(salt).bytes(body).array(digests.len() as u64);
        Ok(digests)
    }

    fn first_named_by(&mut self, body: Value<'_>) -> Result<Vec<Hash>, Failure> {
        let mut new = Vec::new();
        for name in body.byte_strings() {
            let digest = name.try_into().map_err(|_| Flaw::WrongType)?;
            new.extend(self.0.insert(digest).then_some(digest));
        }
        Ok(new)
    }

    fn check_entry(
        &mut self,
        source: &mut Source<impl Read>,
        (event, envelope): (&Event<'_>, &[u8]),
    ) -> Result<(), Error> {
        let salt = source.bytes(16)?.try_into().map_err(|_| Flaw::WrongType)?;
        let body = source.bytes(MOST_BODY_BYTES)?;
        profile::check_body(event, &salt, &body)?;
        require!(
            profile::envelope(&Place::of(event), &salt, &body)? == envelope,
            GateContradiction,
            "its envelope does not say what its body does"
        );

        let digests = self.first_named_by(Value::parse(&body)?)?;
        let count = source.head(Major::Array)?;
        require!(
            count == digests.len() as u64,
            SizeMismatch,
            "it brings {count} blobs, and its body needs {}",
            digests.len()
        );
        for digest in digests {
            let mut hasher = Sha256::new();
            source.stream_bytes(MOST_BLOB_BYTES, |piece| hasher.update(piece))?;
            require!(hasher.finalize() == digest, RootMismatch, "a blob does not match its digest");
        }
        Ok(())
    }
}

pub(crate) fn verify(source: &mut Source<impl Read>, keyring: &Keyring) -> Result<Report, Error> {
    let mut container = source.container()?;
    let version = container.field("bundle")?.head(Major::Unsigned)?;
    require!(
        version == VERSION,
        RecordDecode,
        "this verifier cannot read bundle version {version}"
    );
    let mut blobs = Blobs::default();
    let mut begun = false;
    let events = Events::read(
        container.field("entries")?,
        |source| {
            if source.head(Major::Array)? == 4 { Ok(()) } else { Err(Flaw::WrongFields.into()) }
        },
        |source, (event, envelope)| {
            // Without its start, the run would be held to none of flynn's rules.
            begun = begun || profile::is_declared_by(event);
            require!(begun, SizeMismatch, "the run's start is missing before it");
            blobs.check_entry(source, (event, envelope))
        },
    )?;
    events.seal(Kind::Bundle, container, keyring)
}
