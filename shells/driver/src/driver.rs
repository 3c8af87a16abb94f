//! The loop's one rule: a step is durable before its effects are released.

use std::sync::Arc;

use flynn_core::{Input, Mission, Record, Step, Time};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::{Batch, Entry, Lease, Log, LogError, RunId, Summary};

/// Entries read at a time, which keeps a log's transactions short.
const PAGE: usize = 512;

/// The only writer of one run.
pub struct Driver {
    log: Arc<dyn Log>,
    run: RunId,
    mission: Mission,
    salts: ChaCha20Rng,
    /// An append failed, so `mission` is ahead of the log.
    broken: bool,
    _lease: Lease,
}

impl Driver {
    /// Takes the lease of a run that has not started. `entropy` must be secret and never reused,
    /// since the salts come from it.
    pub fn create(log: Arc<dyn Log>, run: RunId, entropy: [u8; 32]) -> Result<Self, LogError> {
        let _lease = log.lease(run)?;
        let salts = ChaCha20Rng::from_seed(entropy);
        Ok(Self { log, run, mission: Mission::default(), salts, broken: false, _lease })
    }

    /// Takes the lease of an existing run and folds its log. That releases no effect.
    pub fn open(log: Arc<dyn Log>, run: RunId, entropy: [u8; 32]) -> Result<Self, LogError> {
        let mut driver = Self::create(log, run, entropy)?;
        driver.mission = fold(&*driver.log, run)?;
        Ok(driver)
    }

    /// The run.
    pub fn run(&self) -> RunId {
        self.run
    }

    /// Its state.
    pub fn mission(&self) -> &Mission {
        &self.mission
    }

    /// Decides what follows from `input`, and returns the step once it is durable.
    ///
    /// After an error, stop whatever is running and drop the driver. It takes no further step, and
    /// the run can be resumed from what the log holds.
    pub fn step(&mut self, now: Time, input: Input) -> Result<Step, LogError> {
        if self.broken {
            return Err(LogError::storage("an earlier step could not be stored"));
        }
        let after = self.mission.seq();
        let step = self.mission.decide(now, input);
        if !step.records.is_empty() {
            self.append(after, &step.records).inspect_err(|_| self.broken = true)?;
        }
        Ok(step)
    }

    fn append(&mut self, after: u64, records: &[Record]) -> Result<(), LogError> {
        let mut blobs = Vec::new();
        let entries = records
            .iter()
            .map(|record| {
                let mut salt = [0; 16];
                self.salts.fill_bytes(&mut salt);
                Entry::encode(self.run, record, salt, &mut blobs).map_err(LogError::Storage)
            })
            .collect::<Result<_, _>>()?;
        let summary = Summary::of(self.run, &self.mission);
        self.log.append(Batch { after, entries, blobs, summary })
    }
}

/// The state of a run, from its log. It needs no lease.
pub fn fold(log: &dyn Log, run: RunId) -> Result<Mission, LogError> {
    let mut mission = Mission::default();
    read(log, run, |record| mission.apply(&record))?;
    Ok(mission)
}

/// Visits every event of a run in order. A damaged or shortened history is an error.
pub fn read(log: &dyn Log, run: RunId, mut visit: impl FnMut(Record)) -> Result<(), LogError> {
    let last = log.summary(run)?.ok_or(LogError::NotFound(run))?.seq;
    let stream = run.to_string();
    let mut page = Vec::new().into_iter();
    for seq in 1..=last {
        let damaged = |why: &dyn ToString| LogError::Damaged { run, seq, why: why.to_string() };
        if page.len() == 0 {
            page = log.entries(run, seq, PAGE)?.into_iter();
        }
        let entry: Entry = page.next().ok_or_else(|| damaged(&"it is missing"))?;
        let record =
            entry.decode(&stream, |digest| Ok(log.blob(digest)?)).map_err(|why| damaged(&why))?;
        if record.seq != seq {
            return Err(damaged(&"it is missing or out of order"));
        }
        visit(record);
    }
    Ok(())
}
