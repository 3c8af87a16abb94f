//! A log that lasts as long as its process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::{Batch, Digest, Entry, Lease, Log, LogError, RunId, Summary};

/// A [`Log`] in memory.
#[derive(Debug, Default)]
pub struct MemoryLog(Mutex<Contents>);

#[derive(Debug, Default)]
struct Contents {
    streams: BTreeMap<RunId, Vec<Entry>>,
    summaries: BTreeMap<RunId, Summary>,
    blobs: BTreeMap<Digest, Vec<u8>>,
    leases: BTreeMap<RunId, Weak<()>>,
}

impl MemoryLog {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log for MemoryLog {
    fn lease(&self, run: RunId) -> Result<Lease, LogError> {
        let mut contents = self.contents();
        let holder = contents.leases.entry(run).or_default();
        if holder.strong_count() > 0 {
            return Err(LogError::Busy(run));
        }
        let lease = Arc::new(());
        *holder = Arc::downgrade(&lease);
        Ok(Box::new(lease))
    }

    fn append(&self, batch: Batch) -> Result<(), LogError> {
        let run = batch.summary.run;
        let mut contents = self.contents();
        let stream = contents.streams.entry(run).or_default();
        if stream.len() as u64 != batch.after {
            return Err(LogError::Conflict(run));
        }
        stream.extend(batch.entries);
        contents.blobs.extend(batch.blobs.into_iter().map(|blob| (blob.digest, blob.content)));
        contents.summaries.insert(run, batch.summary);
        Ok(())
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        Ok(self.contents().summaries.get(&run).cloned())
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        let contents = self.contents();
        let stream = contents.streams.get(&run).map_or(&[][..], Vec::as_slice);
        Ok(stream.iter().skip(from.saturating_sub(1) as usize).take(most).cloned().collect())
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        Ok(self.contents().blobs.get(digest).cloned())
    }
}
