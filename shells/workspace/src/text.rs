//! Text that a person wrote for flynn: config, prompts, objectives and instructions.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_TEXT_BYTES: usize = 1 << 20;

/// Why a text could not be read. Its message names the source and the cause.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// The system refused.
    #[error("cannot read {name}: {cause}")]
    Unreadable {
        /// The path or stream.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// It is over the size limit.
    #[error("{name} is larger than the limit of {} KiB; shorten it", limit >> 10)]
    TooLarge {
        /// The path or stream.
        name: String,
        /// In bytes.
        limit: usize,
    },
    /// It is in another encoding, or is not text.
    #[error("{name} has an invalid byte on line {line}; save it as UTF-8")]
    NotUtf8 {
        /// The path or stream.
        name: String,
        /// Counted from 1.
        line: usize,
    },
}

impl TextError {
    /// Whether there is no such file, which is no fault in an optional one.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { name: path.display().to_string(), cause }
    }
}

/// Reads up to 1 MiB of UTF-8, dropping a byte order mark and turning CRLF into LF.
///
/// The path is the user's own choice, so links are followed and a pipe is read to its end.
pub fn read_text(path: &Path) -> Result<String, TextError> {
    let file = File::open(path).map_err(|cause| TextError::unreadable(path, cause))?;
    read_text_from(file, &path.display().to_string())
}

/// Like [`read_text`], from a stream that errors call `name`.
pub fn read_text_from(reader: impl Read, name: &str) -> Result<String, TextError> {
    read_limited(reader, name, MAX_TEXT_BYTES)
}

/// Like [`read_text_from`], with a limit of `limit` bytes.
pub fn read_limited(reader: impl Read, name: &str, limit: usize) -> Result<String, TextError> {
    let name = name.to_owned();
    let mut bytes = Vec::with_capacity(8 << 10);
    if let Err(cause) = reader.take(limit as u64 + 1).read_to_end(&mut bytes) {
        return Err(TextError::Unreadable { name, cause });
    }
    if bytes.len() > limit {
        return Err(TextError::TooLarge { name, limit });
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        TextError::NotUtf8 { name, line }
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
