//! A log and an inbox whose writes can be made to fail.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use flynn_driver::{
    Batch, Digest, Entry, Inbox, Keys, Lease, Log, LogError, MemoryLog, RunId, Seal, Summary,
};
use flynn_verify::SecretKey;

use crate::Trap;

type Letters = BTreeMap<u64, (RunId, Vec<u8>)>;

#[derive(Default)]
pub(super) struct Disk {
    log: MemoryLog,
    faults: Mutex<Faults>,
    rotations: AtomicUsize,
    letters: Mutex<Letters>,
    last_letter: AtomicU64,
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

    /// The numbers of the run's letters, the oldest first.
    pub(super) fn letters_to(&self, run: RunId) -> Vec<u64> {
        self.letters().iter().filter(|(_, (to, _))| *to == run).map(|(number, _)| *number).collect()
    }

    fn letters(&self) -> MutexGuard<'_, Letters> {
        self.letters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One atomic write by the run's process, which may walk into a trap.
    fn write(&self, store: impl FnOnce() -> Result<(), LogError>) -> Result<(), LogError> {
        let mut faults = self.faults();
        let failure = || LogError::storage("the disk failed");
        // The process died after its last write.
        if faults.sprung == Some(Trap::CrashAfter) {
            return Ok(());
        }
        faults.sprung = if faults.full { Some(Trap::Lost) } else { faults.trap.take() };
        match faults.sprung {
            Some(Trap::Lost) => Err(failure()),
            Some(Trap::StoredButFailed) => store().and(Err(failure())),
            Some(Trap::CrashAfter) | None => store(),
        }
    }
}

impl Inbox for Disk {
    fn add(&self, run: RunId, letter: &[u8]) -> Result<u64, LogError> {
        let number = self.last_letter.fetch_add(1, Ordering::Relaxed) + 1;
        self.letters().insert(number, (run, letter.into()));
        Ok(number)
    }

    fn oldest(&self, run: RunId) -> Result<Option<(u64, Vec<u8>)>, LogError> {
        let letters = self.letters();
        let oldest = letters.iter().find(|(_, (to, _))| *to == run);
        Ok(oldest.map(|(number, (_, letter))| (*number, letter.clone())))
    }

    fn remove(&self, _: RunId, number: u64) -> Result<(), LogError> {
        self.write(|| {
            self.letters().remove(&number);
            Ok(())
        })
    }
}

impl Log for Disk {
    fn append(&self, batch: Batch) -> Result<(), LogError> {
        self.write(|| {
            let letter = batch.letter;
            self.log.append(batch)?;
            self.letters().retain(|number, _| Some(*number) != letter);
            Ok(())
        })
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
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
