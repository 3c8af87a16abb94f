//! What a file holds, and the version that names it.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

/// The largest file, and the longest line, that is held in memory.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// A NUL this near the start marks a file as binary, as it does for git.
pub const BINARY_PROBE_BYTES: usize = 8000;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A regular file as it was when opened.
pub struct Content {
    /// Positioned at its start if `bytes` is `None`.
    pub file: File,
    pub metadata: Metadata,
    /// All of it, unless it is over [`MAX_FILE_BYTES`].
    pub bytes: Option<Vec<u8>>,
}

impl Content {
    pub fn load((mut file, metadata): (File, Metadata)) -> io::Result<Self> {
        let limit = MAX_FILE_BYTES as u64;
        if metadata.len() <= limit {
            let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
            (&file).take(limit + 1).read_to_end(&mut bytes)?;
            if bytes.len() <= MAX_FILE_BYTES {
                return Ok(Self { file, metadata, bytes: Some(bytes) });
            }
            file.rewind()?;
        }
        Ok(Self { file, metadata, bytes: None })
    }

    /// A digest of the bytes. A file too large to hash quickly goes by its size and time.
    pub fn version(&self) -> String {
        let Self { metadata, bytes, .. } = self;
        match bytes {
            Some(bytes) => digest(bytes),
            None => format!("{}@{}.{}", metadata.len(), metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

/// The first 144 bits of the SHA-256, as 24 characters.
pub fn digest(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(bytes)[..18])
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_PROBE_BYTES)].contains(&0)
}

/// The UTF-8 byte order mark, if there is one, and the rest.
pub fn split_mark(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 })
}
