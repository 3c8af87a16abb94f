//! Compression of blobs and objects. Contexts are kept, since making one costs more than a small blob
//! does. Each thread takes one for itself.

use std::io;
use std::sync::Mutex;

use zstd::bulk::{Compressor, Decompressor};

use crate::lock;

/// The largest blob. It also stops a damaged size from asking for all memory.
const MOST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct Zstd {
    compressors: Mutex<Vec<Compressor<'static>>>,
    decompressors: Mutex<Vec<Decompressor<'static>>>,
}

impl Zstd {
    pub(crate) fn pack(&self, content: &[u8]) -> io::Result<Vec<u8>> {
        if content.len() > MOST_BYTES {
            return Err(io::Error::other("a text of more than 1 GiB cannot be stored"));
        }
        let mut packed = with_one(&self.compressors, |context| context.compress(content))?;
        // It was given room for the worst case, and may wait in a buffer.
        packed.shrink_to_fit();
        Ok(packed)
    }

    pub(crate) fn unpack(&self, packed: &[u8]) -> io::Result<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(packed)
            .ok()
            .flatten()
            .and_then(|size| usize::try_from(size).ok())
            .filter(|size| *size <= MOST_BYTES)
            .ok_or_else(|| io::Error::other("a blob's header is damaged"))?;
        with_one(&self.decompressors, |context| context.decompress(packed, size))
    }
}

fn with_one<C: Default, T>(idle: &Mutex<Vec<C>>, work: impl FnOnce(&mut C) -> T) -> T {
    let mut context = lock(idle).pop().unwrap_or_default();
    let result = work(&mut context);
    lock(idle).push(context);
    result
}
