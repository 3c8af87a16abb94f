//! An event as it is stored.

use flynn_core::{Record, Time};
use sha2::{Digest as _, Sha256};

use crate::RunId;
use crate::cbor::{self, CborError};
use crate::envelope::{self, Header, SCHEMA_VERSION};

/// A text of this many bytes or more is stored once, as a blob.
const BLOB_BYTES: usize = 1024;

/// A SHA-256 digest.
pub type Digest = [u8; 32];

/// One stored event. Its bytes are kept as they were written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A Provetrail event, safe to show. Its payload holds the digest of `salt` and `body`.
    pub envelope: Vec<u8>,
    /// Random, so that the digest does not let anyone test guesses at the body.
    pub salt: [u8; 16],
    /// The event in deterministic CBOR. A byte string in it is the digest of a blob, and stands
    /// for that blob's text.
    pub body: Vec<u8>,
}

/// Large content, named by its digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    /// The SHA-256 of `content`.
    pub digest: Digest,
    /// Uncompressed.
    pub content: Vec<u8>,
}

impl Entry {
    /// Encodes `record`, adding its long texts to `blobs`.
    pub fn encode(
        run: RunId,
        record: &Record,
        salt: [u8; 16],
        blobs: &mut Vec<Blob>,
    ) -> Result<Self, CborError> {
        let body = cbor::encode_swapping(&record.event, &mut |text| {
            (text.len() >= BLOB_BYTES).then(|| {
                let digest = Sha256::digest(text).into();
                blobs.push(Blob { digest, content: text.into() });
                digest
            })
        })?;
        let envelope = envelope::encode(run, record, salted_digest(&salt, &body))?;
        Ok(Self { envelope, salt, body })
    }

    /// Decodes an entry of `run`, checking its body and blobs against their digests.
    pub fn decode(
        &self,
        run: &str,
        mut blob: impl FnMut(&Digest) -> Result<Option<Vec<u8>>, CborError>,
    ) -> Result<Record, CborError> {
        let header: Header<'_> = cbor::decode(&self.envelope)?;
        if header.schema_version > SCHEMA_VERSION {
            return Err("it was written by a newer version of flynn".into());
        }
        if header.stream != run {
            return Err("it belongs to another run".into());
        }
        if *header.payload.body != salted_digest(&self.salt, &self.body) {
            return Err("its body does not match its digest".into());
        }
        let body = cbor::restore_texts(&self.body, |digest| {
            let digest: &Digest = digest.try_into()?;
            let content = blob(digest)?.ok_or("a blob that it names is missing")?;
            if Sha256::digest(&content)[..] != digest[..] {
                return Err("a blob that it names does not match its digest".into());
            }
            Ok(String::from_utf8(content)?)
        })?;
        Ok(Record { seq: header.seq, time: Time(header.time), event: cbor::decode(&body)? })
    }
}

fn salted_digest(salt: &[u8], body: &[u8]) -> Digest {
    Sha256::new().chain_update(salt).chain_update(body).finalize().into()
}
