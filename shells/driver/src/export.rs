//! A run as the bytes of a record or a bundle, made as they are read.

use std::io::{self, Cursor, Read};

use flynn_verify::bundle::{self, Blobs};
use flynn_verify::cbor::Writer;
use flynn_verify::record;

use crate::history::Stretch;
use crate::{Entry, Log, LogError};

type Piece = Result<Vec<u8>, LogError>;

/// An error from reading it holds a [`LogError`].
pub(crate) fn record(log: &dyn Log, own: Stretch, checkpoint: &[u8]) -> impl Read {
    let events = own.entries(log).map(|stored| {
        let (_, entry) = stored?;
        Ok(Writer::collect(|to| to.bytes(&entry.envelope)))
    });
    reader(written(|to| record::start(to, own.len())).chain(events), checkpoint)
}

/// The same, for the run whose own events are the last of `lineage`.
pub(crate) fn bundle(log: &dyn Log, lineage: Vec<Stretch>, checkpoint: &[u8]) -> impl Read {
    let (ancestors, mut blobs) = (lineage.len().saturating_sub(1), Blobs::default());
    let entries = lineage.into_iter().enumerate().flat_map(move |(depth, stretch)| {
        stretch.entries(log).map(move |stored| (depth == ancestors, stretch, stored))
    });
    let entries = entries.map(move |(is_own, stretch, stored)| {
        let ((seq, entry), mut to) = (stored?, Writer::default());
        match seq == stretch.inherited + 1 {
            true if is_own => bundle::start_own(&mut to, stretch.len()),
            true => _ = to.array(stretch.len()),
            false => {}
        }
        with_blobs(log, &entry, &mut blobs, to).map_err(|why| stretch.damaged(seq, why))
    });
    reader(written(|to| bundle::start(to, ancestors as u64)).chain(entries), checkpoint)
}

fn written<F: FnOnce(&mut Writer)>(write: F) -> std::iter::Once<Piece> {
    let mut to = Writer::default();
    write(&mut to);
    std::iter::once(Ok(to.0))
}

fn reader(pieces: impl Iterator<Item = Piece>, checkpoint: &[u8]) -> impl Read {
    Pieces {
        next: pieces.chain(written(|to| record::finish(to, checkpoint))),
        piece: Cursor::default(),
    }
}

fn with_blobs(
    log: &dyn Log,
    entry: &Entry,
    blobs: &mut Blobs,
    mut to: Writer,
) -> Result<Vec<u8>, String> {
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

impl<Next: Iterator<Item = Piece>> Read for Pieces<Next> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let next = self.next.next().transpose().map_err(io::Error::other)?;
            self.piece = Cursor::new(next.unwrap_or_default());
        }
        self.piece.read(to)
    }
}
