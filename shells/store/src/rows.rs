//! The bytes of the store's rows. LMDB has no checksums, so each row begins with one of ours.

use std::io;

use flynn_driver::{Entry, RunId, Seal, Summary, cbor};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The row that describes a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    /// Counts the store's runs. Entries are keyed by it, so that a new run's go to the end of the tree.
    pub(crate) number: u64,
    /// How many rows the run has among the seals, so that a missing one is noticed.
    pub(crate) earlier_seals: u64,
    pub(crate) summary: Summary,
    /// The latest. It is kept here because every step writes this row anyway.
    #[serde(skip)]
    pub(crate) checkpoint: Vec<u8>,
}

impl Head {
    /// The checkpoint's length, the checkpoint, and the rest in CBOR.
    pub(crate) fn to_row(&self) -> heed::Result<Vec<u8>> {
        let rest = cbor::encode(self).map_err(heed::Error::Encoding)?;
        Ok(with_checksum(&[&length(&self.checkpoint), &self.checkpoint, &rest]))
    }

    pub(crate) fn from_row(row: &[u8]) -> Option<Self> {
        let (checkpoint, rest) = split_at_length(checked(row)?)?;
        Some(Self { checkpoint: checkpoint.into(), ..cbor::decode(rest).ok()? })
    }

    pub(crate) fn into_seal(self) -> Seal {
        Seal { seq: self.summary.seq, checkpoint: self.checkpoint }
    }
}

pub(crate) fn run_id(bytes: &[u8]) -> heed::Result<RunId> {
    let id = String::from_utf8_lossy(bytes).parse();
    id.map_err(|_| io::Error::other("the index of runs is damaged").into())
}

/// The key of an entry or a seal: its run's number, and its place in the run.
pub(crate) fn key(number: u64, place: u64) -> [u8; 16] {
    (u128::from(number) << 64 | u128::from(place)).to_be_bytes()
}

/// The envelope's length, the envelope, the salt, the body.
pub(crate) fn entry_to_row(entry: &Entry) -> Vec<u8> {
    with_checksum(&[&length(&entry.envelope), &entry.envelope, &entry.salt, &entry.body])
}

pub(crate) fn entry_from_row(row: &[u8]) -> Option<Entry> {
    let (envelope, rest) = split_at_length(checked(row)?)?;
    let (salt, body) = rest.split_first_chunk()?;
    Some(Entry { envelope: envelope.into(), salt: *salt, body: body.into() })
}

/// The `seq`, the checkpoint.
pub(crate) fn seal_to_row(seal: &Seal) -> Vec<u8> {
    with_checksum(&[&seal.seq.to_be_bytes(), &seal.checkpoint])
}

pub(crate) fn seal_from_row(row: &[u8]) -> Option<Seal> {
    let (seq, checkpoint) = checked(row)?.split_first_chunk()?;
    Some(Seal { seq: u64::from_be_bytes(*seq), checkpoint: checkpoint.into() })
}

fn length(part: &[u8]) -> [u8; 4] {
    (part.len() as u32).to_be_bytes()
}

fn split_at_length(content: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = content.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

const CHECKSUM_BYTES: usize = 8;

pub(crate) fn with_checksum(parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&Sha256::digest(&content)[..CHECKSUM_BYTES], &content].concat()
}

pub(crate) fn checked(row: &[u8]) -> Option<&[u8]> {
    let (checksum, content) = row.split_at_checked(CHECKSUM_BYTES)?;
    (Sha256::digest(content)[..CHECKSUM_BYTES] == *checksum).then_some(content)
}
