//! A log whose appends can be made to fail.

use std::sync::{Mutex, MutexGuard, PoisonError};

use flynn_driver::{Batch, Digest, Entry, Lease, Log, LogError, MemoryLog, RunId, Summary};

use crate::Trap;

#[derive(Default)]
pub(super) struct Disk {
    log: MemoryLog,
    faults: Mutex<Faults>,
}

#[derive(Default)]
pub(super) struct Faults {
    pub(super) full: bool,
    /// For the next append.
    pub(super) trap: Option<Trap>,
    /// The trap that an append walked into, until the world takes it.
    pub(super) sprung: Option<Trap>,
}

impl Disk {
    pub(super) fn faults(&self) -> MutexGuard<'_, Faults> {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log for Disk {
    fn append(&self, batch: Batch) -> Result<(), LogError> {
        let mut faults = self.faults();
        faults.sprung = if faults.full { Some(Trap::Lost) } else { faults.trap.take() };
        let failure = || LogError::storage("the disk failed");
        match faults.sprung {
            Some(Trap::Lost) => Err(failure()),
            Some(Trap::StoredButFailed) => self.log.append(batch).and(Err(failure())),
            Some(Trap::CrashAfter) | None => self.log.append(batch),
        }
    }

    fn lease(&self, run: RunId) -> Result<Lease, LogError> {
        self.log.lease(run)
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        self.log.summary(run)
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        self.log.entries(run, from, most)
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        self.log.blob(digest)
    }
}
