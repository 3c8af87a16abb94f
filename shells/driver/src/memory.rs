//! A log that lasts as long as its process.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, Weak};
#[cfg(not(all(test, flynn_loom)))]
use std::sync::{Mutex, MutexGuard};

#[cfg(all(test, flynn_loom))]
use loom::sync::{Mutex, MutexGuard};

use flynn_verify::SecretKey;

use crate::{Batch, Digest, Entry, Keys, Lease, Log, LogError, RunId, Seal, Summary};

/// A [`Log`] in memory, with a key of its own that lasts as long.
#[derive(Debug, Default)]
pub struct MemoryLog(Mutex<Contents>);

#[derive(Debug, Default)]
struct Contents {
    streams: BTreeMap<RunId, Vec<Entry>>,
    summaries: BTreeMap<RunId, Summary>,
    seals: BTreeMap<RunId, Vec<Seal>>,
    blobs: BTreeMap<Digest, Vec<u8>>,
    leases: BTreeMap<RunId, Weak<()>>,
    keys: Option<Keys>,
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
        if batch.summary.inherited() + stream.len() as u64 != batch.after {
            return Err(LogError::Conflict(run));
        }
        stream.extend(batch.entries);
        contents.blobs.extend(batch.blobs.into_iter().map(|blob| (blob.digest, blob.content)));
        let seal = Seal { seq: batch.summary.seq, checkpoint: batch.checkpoint };
        let earlier = contents.summaries.insert(run, batch.summary);
        let seals = contents.seals.entry(run).or_default();
        seals.pop_if(|_| earlier.is_some_and(|summary| summary.status.is_none()));
        seals.push(seal);
        Ok(())
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        Ok(self.contents().summaries.get(&run).cloned())
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        let contents = self.contents();
        let stream = contents.streams.get(&run).map_or(&[][..], Vec::as_slice);
        let first = contents.summaries.get(&run).map_or(0, Summary::inherited) + 1;
        Ok(stream.iter().skip(from.saturating_sub(first) as usize).take(most).cloned().collect())
    }

    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError> {
        Ok(self.contents().seals.get(&run).cloned().unwrap_or_default())
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        Ok(self.contents().blobs.get(digest).cloned())
    }

    fn keys(&self) -> Result<Keys, LogError> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|cause| LogError::storage(cause.to_string()))?;
        Ok(self
            .contents()
            .keys
            .get_or_insert_with(|| SecretKey::from_bytes(&secret).into())
            .clone())
    }
}

#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use flynn_core::Mission;

    use super::*;

    /// What `attempt` gives on each of three threads, which it knows by their numbers.
    fn race<T: 'static>(log: &Arc<MemoryLog>, attempt: fn(&MemoryLog, u8) -> T) -> [T; 3] {
        let threads = [0, 1, 2].map(|number| {
            let log = Arc::clone(log);
            loom::thread::spawn(move || attempt(&log, number))
        });
        threads.map(|thread| thread.join().unwrap())
    }

    fn run() -> RunId {
        RunId::from_random(1)
    }

    #[test]
    fn a_run_has_one_lease_holder_until_it_lets_go() {
        loom::model(|| {
            let log = Arc::default();
            let leases = race(&log, |log, _| log.lease(run()));
            assert_eq!(leases.iter().flatten().count(), 1);
            drop(leases);
            assert!(log.lease(run()).is_ok());
        });
    }

    #[test]
    fn of_appends_at_one_place_one_is_stored_and_is_seen_whole() {
        loom::model(|| {
            let log = Arc::default();
            let stored = race(&log, |log, number| {
                let entry = Entry { envelope: Vec::new(), salt: [0; 16], body: vec![number] };
                let summary = Summary::of(run(), &Mission::default());
                let summary = Summary { turns: number.into(), ..summary };
                let (blobs, checkpoint) = Default::default();
                let batch = Batch {
                    after: 0,
                    entries: vec![entry],
                    blobs,
                    summary,
                    checkpoint,
                    letter: None,
                };
                let stored = log.append(batch).is_ok();
                (stored, log.summary(run()).unwrap().map(|summary| summary.turns))
            });
            let [entry] = &log.entries(run(), 1, 3).unwrap()[..] else { panic!("not one entry") };
            let winner = entry.body[0];
            assert_eq!(stored, [0, 1, 2].map(|number| (number == winner, Some(winner.into()))));
        });
    }
}
