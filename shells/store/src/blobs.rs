//! Compression of blobs. The contexts are kept, since making one costs more than a small blob does.

use std::io;
use std::sync::{Mutex, PoisonError};

use zstd::bulk::{Compressor, Decompressor};

/// The largest blob. It also stops a damaged size from asking for all memory.
const MOST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct Zstd {
    compressor: Mutex<Compressor<'static>>,
    decompressor: Mutex<Decompressor<'static>>,
}

impl Zstd {
    pub(crate) fn pack(&self, content: &[u8]) -> io::Result<Vec<u8>> {
        if content.len() > MOST_BYTES {
            return Err(io::Error::other("a text of more than 1 GiB cannot be stored"));
        }
        self.compressor.lock().unwrap_or_else(PoisonError::into_inner).compress(content)
    }

    pub(crate) fn unpack(&self, packed: &[u8]) -> io::Result<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(packed)
            .ok()
            .flatten()
            .and_then(|size| usize::try_from(size).ok())
            .filter(|size| *size <= MOST_BYTES)
            .ok_or_else(|| io::Error::other("a blob's header is damaged"))?;
        self.decompressor.lock().unwrap_or_else(PoisonError::into_inner).decompress(packed, size)
    }
}
