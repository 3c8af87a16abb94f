//! A record with its content: `{"bundle": 1, "earlier": [[entry…]…], "entries": [entry…], "checkpoint": bytes}`.
//!
//! `earlier` has what a fork inherits from each ancestor, the oldest first. Each is bound by the root in
//! the first event of the next.
//!
//! An entry is `[envelope, salt, body, [blob…]]`. Its blobs are those that its body is the first to
//! name, in that order, so a bundle has one encoding and no byte that the signature does not bind.

use std::collections::BTreeSet;
use std::io::Read;

use sha2::{Digest, Sha256};

use crate::cbor::{Flaw, Major, Value, Writer};
use crate::failure::require;
use crate::profile::{self, Place};
use crate::record::{Events, Tip};
use crate::source::{Error, Source};
use crate::{Code, Event, Failure, Hash, Keyring, Kind, Report};

/// The longest body. Its long texts are in blobs.
pub const MOST_BODY_BYTES: u64 = 64 << 20;
/// The longest blob.
pub const MOST_BLOB_BYTES: u64 = 1 << 30;
const VERSION: u64 = 1;

/// Begins a bundle. An array of entries follows for each of its `ancestors`, and then [`start_own`].
pub fn start(to: &mut Writer, ancestors: u64) {
    to.map(4).text("bundle").unsigned(VERSION).text("earlier").array(ancestors);
}

/// Begins the run's own `count` entries. [`record::finish`](crate::record::finish) follows them.
pub fn start_own(to: &mut Writer, count: u64) {
    to.text("entries").array(count);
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
    let (mut blobs, mut parent) = (Blobs::default(), None);
    let earlier = container.field("earlier")?;
    for _ in 0..earlier.head(Major::Array)? {
        parent = Some(read_run(earlier, &mut blobs, parent)?.tip()?);
    }
    read_run(container.field("entries")?, &mut blobs, parent)?.seal(
        Kind::Bundle,
        container,
        keyring,
    )
}

fn read_run<R: Read>(
    source: &mut Source<R>,
    blobs: &mut Blobs,
    parent: Option<Tip>,
) -> Result<Events, Error> {
    let mut first = Some(parent);
    Events::read(
        source,
        |source| {
            if source.head(Major::Array)? == 4 { Ok(()) } else { Err(Flaw::WrongFields.into()) }
        },
        |source, (event, envelope)| {
            first.take().map(|parent| check_start(event, parent)).transpose()?;
            blobs.check_entry(source, (event, envelope))
        },
    )
}

/// Without its start, a run would be held to none of flynn's rules.
fn check_start(first: &Event<'_>, parent: Option<Tip>) -> Result<(), Failure> {
    let Some(Tip { stream, due, root }) = parent else {
        require!(
            first.seq == 1 && profile::is_declared_by(first),
            SizeMismatch,
            "the run's start is missing before it"
        );
        return Ok(());
    };
    let named = ["parent", "root"].map(|key| first.payload.get(key).and_then(Value::text));
    if first.kind != "run.forked"
        || first.seq != due
        || named != [Some(&*stream), Some(&hex::encode(root))]
    {
        return Err(Code::RootMismatch.because("it is not a fork of the events before it"));
    }
    Ok(())
}
