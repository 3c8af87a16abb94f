//! The bytes of the store's rows. LMDB has no checksums, so each row begins with one of ours.

use flynn_driver::{Entry, Summary, cbor};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The row that describes a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    /// Counts the store's runs. Entries are keyed by it, so that a new run's go to the end of the tree.
    pub(crate) number: u64,
    pub(crate) summary: Summary,
}

impl Head {
    pub(crate) fn to_row(&self) -> heed::Result<Vec<u8>> {
        Ok(with_checksum(&cbor::encode(self).map_err(heed::Error::Encoding)?))
    }

    pub(crate) fn from_row(row: &[u8]) -> Option<Self> {
        cbor::decode(checked(row)?).ok()
    }
}

pub(crate) fn entry_key(number: u64, seq: u64) -> [u8; 16] {
    (u128::from(number) << 64 | u128::from(seq)).to_be_bytes()
}

/// The envelope's length, the envelope, the salt, the body.
pub(crate) fn entry_to_row(entry: &Entry) -> Vec<u8> {
    let length = (entry.envelope.len() as u32).to_be_bytes();
    with_checksum(&[&length[..], &entry.envelope, &entry.salt, &entry.body].concat())
}

pub(crate) fn entry_from_row(row: &[u8]) -> Option<Entry> {
    let (length, rest) = checked(row)?.split_first_chunk()?;
    let (envelope, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let (salt, body) = rest.split_first_chunk()?;
    Some(Entry { envelope: envelope.into(), salt: *salt, body: body.into() })
}

const CHECKSUM_BYTES: usize = 8;

fn with_checksum(content: &[u8]) -> Vec<u8> {
    [&Sha256::digest(content)[..CHECKSUM_BYTES], content].concat()
}

fn checked(row: &[u8]) -> Option<&[u8]> {
    let (checksum, content) = row.split_at_checked(CHECKSUM_BYTES)?;
    (Sha256::digest(content)[..CHECKSUM_BYTES] == *checksum).then_some(content)
}
