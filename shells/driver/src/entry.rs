//! An event as it is stored.

use flynn_core::{Record, Time};
use flynn_verify::profile::{self, Link, Place, Salt};
use sha2::{Digest as _, Sha256};

use crate::cbor::{self, CborError};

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
    pub salt: Salt,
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
    /// Encodes `record`, adding its long texts to `blobs`. `link` is to the entry before it.
    pub fn encode(
        run: &str,
        record: &Record,
        link: Option<Link>,
        salt: Salt,
        blobs: &mut Vec<Blob>,
    ) -> Result<Self, CborError> {
        let body = cbor::encode_swapping(&record.event, &mut |text| {
            (text.len() >= BLOB_BYTES).then(|| {
                let digest = Sha256::digest(text).into();
                blobs.push(Blob { digest, content: text.into() });
                digest
            })
        })?;
        let place = Place { stream: run, seq: record.seq.try_into()?, time: record.time.0, link };
        let envelope = profile::envelope(&place, &salt, &body)?;
        Ok(Self { envelope, salt, body })
    }

    /// What is left once the run's content is erased: the envelope, which still verifies.
    pub fn into_erased(self) -> Self {
        Self { envelope: self.envelope, salt: [0; 16], body: Vec::new() }
    }

    /// Decodes an entry of `run`, checking its body and blobs against their digests.
    pub fn decode(
        &self,
        run: &str,
        mut blob: impl FnMut(&Digest) -> Result<Option<Vec<u8>>, CborError>,
    ) -> Result<Record, CborError> {
        let envelope = flynn_verify::Event::parse(&self.envelope).map_err(|it| it.message)?;
        if envelope.stream != run {
            return Err("it belongs to another run".into());
        }
        profile::check_body(&envelope, &self.salt, &self.body).map_err(|it| it.message)?;
        let body = cbor::restore_texts(&self.body, |digest| {
            let digest: &Digest = digest.try_into()?;
            let content = blob(digest)?.ok_or("a blob that it names is missing")?;
            if Sha256::digest(&content)[..] != digest[..] {
                return Err("a blob that it names does not match its digest".into());
            }
            Ok(String::from_utf8(content)?)
        })?;
        let (seq, time) = (envelope.seq.try_into()?, Time(envelope.time));
        Ok(Record { seq, time, event: cbor::decode(&body)? })
    }
}
