//! A run as the bytes of a record or a bundle, made as they are read.

use std::io::{self, Cursor, Read};

use flynn_verify::bundle::{self, Blobs};
use flynn_verify::cbor::Writer;
use flynn_verify::record;

use crate::{Entry, Log, LogError, RunId, Seal, history};

/// An error from reading it holds a [`LogError`].
pub(crate) fn export<'a>(
    log: &'a dyn Log,
    run: RunId,
    seal: &'a Seal,
    with_content: bool,
) -> impl Read + 'a {
    let (mut start, mut end) = (Writer::default(), Writer::default());
    (if with_content { bundle::start } else { record::start })(&mut start, seal.seq);
    record::finish(&mut end, &seal.checkpoint);

    let mut blobs = Blobs::default();
    let entries = history::entries(log, run, seal.seq).map(move |stored| {
        let (seq, entry) = stored?;
        if !with_content {
            return Ok(Writer::collect(|to| to.bytes(&entry.envelope)));
        }
        with_blobs(log, &entry, &mut blobs).map_err(|why| LogError::Damaged { run, seq, why })
    });
    Pieces {
        next: [Ok(start.0)].into_iter().chain(entries).chain([Ok(end.0)]),
        piece: Cursor::default(),
    }
}

fn with_blobs(log: &dyn Log, entry: &Entry, blobs: &mut Blobs) -> Result<Vec<u8>, String> {
    let mut to = Writer::default();
    let parts = [&entry.envelope[..], &entry.salt, &entry.body];
    for digest in blobs.start_entry(&mut to, parts).map_err(|failure| failure.message)? {
        let blob = log.blob(&digest).map_err(|error| error.to_string())?;
        to.bytes(&blob.ok_or("a blob that it names is missing")?);
    }
    Ok(to.0)
}

struct Pieces<Next> {
    next: Next,
    piece: Cursor<Vec<u8>>,
}

impl<Next: Iterator<Item = Result<Vec<u8>, LogError>>> Read for Pieces<Next> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let next = self.next.next().transpose().map_err(io::Error::other)?;
            self.piece = Cursor::new(next.unwrap_or_default());
        }
        self.piece.read(to)
    }
}
