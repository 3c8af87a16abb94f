//! A log whose appends can be made to fail.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use flynn_driver::{
    Batch, Digest, Entry, Keys, Lease, Log, LogError, MemoryLog, RunId, Seal, Summary,
};
use flynn_verify::SecretKey;

use crate::Trap;

#[derive(Default)]
pub(super) struct Disk {
    log: MemoryLog,
    faults: Mutex<Faults>,
    rotations: AtomicUsize,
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

    /// The key is rotated each time that it is asked for.
    fn keys(&self) -> Result<Keys, LogError> {
        static SECRETS: LazyLock<[SecretKey; 3]> =
            LazyLock::new(|| [1, 2, 3].map(|byte| SecretKey::from_bytes(&[byte; 32])));
        let turn = self.rotations.fetch_add(1, Ordering::Relaxed) % SECRETS.len();
        let trusted = SECRETS.iter().map(|secret| secret.public().into()).collect();
        Ok(Keys { secret: SECRETS[turn].clone(), trusted })
    }

    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError> {
        self.log.seals(run)
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        self.log.blob(digest)
    }
}
