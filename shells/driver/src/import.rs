//! Reading a run out of a bundle.

use std::collections::BTreeMap;

use flynn_core::Record;
use flynn_verify::{Checkpoint, Failure, Keyring, Kind, Report};
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use crate::cbor::{self, CborError};
use crate::{Digest, Entry, RunId};

/// A bundle whose integrity holds.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The run.
    pub run: RunId,
    /// Its events, from those that it inherits.
    pub records: Vec<Record>,
    /// What the verifier says of it.
    pub report: Report,
}

/// Why a file could not be read as a run.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// It is something else that flynn exports.
    #[error("it is a {0}, which holds no content; export the run with --with-content")]
    NoContent(Kind),
    /// Its integrity does not hold.
    #[error("it does not verify: {0}")]
    Refused(Failure),
    /// It is intact, but its events are not ones that this version knows.
    #[error("it cannot be read: {0}")]
    Unreadable(CborError),
}

#[derive(Deserialize)]
struct Bundle<'a> {
    #[serde(borrow)]
    earlier: Vec<Vec<Stored<'a>>>,
    entries: Vec<Stored<'a>>,
}

/// An envelope, a salt, a body and blobs.
type Stored<'a> = (&'a [u8], &'a [u8], &'a [u8], Vec<&'a [u8]>);

#[derive(Deserialize)]
struct Signed<'a> {
    checkpoint: &'a [u8],
}

/// With no `keyring`, the bundle is held to the key that it names itself. That shows it to be whole,
/// and says nothing of who made it.
pub fn import(bytes: &[u8], keyring: Option<&Keyring>) -> Result<Imported, ImportError> {
    let own_key = || Checkpoint::named_key(cbor::decode::<Signed<'_>>(bytes).ok()?.checkpoint);
    let keyring =
        keyring.cloned().unwrap_or_else(|| own_key().map(Into::into).into_iter().collect());
    let report =
        flynn_verify::verify(bytes, &keyring).map_err(|it| ImportError::Unreadable(it.into()))?;
    match (report.failure(), report.kind) {
        (Some(failure), _) if report.signed.is_none() => Err(ImportError::Refused(failure.clone())),
        (_, Kind::Bundle) => {
            let (run, records) = decode(bytes).map_err(ImportError::Unreadable)?;
            Ok(Imported { run, records, report })
        }
        (_, kind) => Err(ImportError::NoContent(kind)),
    }
}

fn decode(bytes: &[u8]) -> Result<(RunId, Vec<Record>), CborError> {
    let Bundle { earlier, entries } = cbor::decode(bytes)?;
    let (mut blobs, mut records, mut stream) = (BTreeMap::<Digest, &[u8]>::new(), Vec::new(), "");
    for (envelope, salt, body, new) in earlier.into_iter().flatten().chain(entries) {
        blobs.extend(new.into_iter().map(|blob| (Sha256::digest(blob).into(), blob)));
        stream = flynn_verify::Event::parse(envelope)?.stream;
        let entry = Entry { envelope: envelope.into(), salt: salt.try_into()?, body: body.into() };
        let record = entry.decode(stream, |digest| Ok(blobs.get(digest).map(|it| it.to_vec())))?;
        if record.seq != records.len() as u64 + 1 {
            return Err(format!("the event before event {} is missing", record.seq).into());
        }
        records.push(record);
    }
    Ok((stream.parse()?, records))
}
