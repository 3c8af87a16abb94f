//! The loop's one rule: a step is durable, and sealed, before its effects are released.

use std::sync::Arc;

use flynn_core::{Input, Mission, Record, Step, Time};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::sealer::Sealer;
use crate::{Batch, Entry, Lease, Log, LogError, RunId, Summary, past};

/// The only writer of one run.
pub struct Driver {
    log: Arc<dyn Log>,
    run: RunId,
    mission: Mission,
    sealer: Sealer,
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
        let sealer = Sealer::new(run, log.keys()?);
        let salts = ChaCha20Rng::from_seed(entropy);
        Ok(Self { log, run, mission: Mission::default(), sealer, salts, broken: false, _lease })
    }

    /// Takes the lease of an existing run and folds its log. That releases no effect.
    ///
    /// A history that does not match its seal is refused: the next seal would vouch for it.
    pub fn open(log: Arc<dyn Log>, run: RunId, entropy: [u8; 32]) -> Result<Self, LogError> {
        Self::open_watching(log, run, entropy, drop)
    }

    /// Like [`open`](Self::open), and hands each event to `watch`.
    pub fn open_watching(
        log: Arc<dyn Log>,
        run: RunId,
        entropy: [u8; 32],
        mut watch: impl FnMut(Record),
    ) -> Result<Self, LogError> {
        let mut driver = Self::create(log, run, entropy)?;
        past::read_sealed(&*driver.log, run, &mut driver.sealer, |_, _, record| {
            driver.mission.apply(&record);
            watch(record);
        })?;
        Ok(driver)
    }

    /// Takes the lease of a new run that goes on from `inherited`, which is another run's state at
    /// one of its events. The first input must be [`Input::Fork`].
    pub fn fork(
        log: Arc<dyn Log>,
        run: RunId,
        entropy: [u8; 32],
        inherited: Mission,
    ) -> Result<Self, LogError> {
        Ok(Self { mission: inherited, ..Self::create(log, run, entropy)? })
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
        self.take(now, input, None)
    }

    /// Takes a step for the oldest letter in the run's inbox, if there is one. A stale letter's step is empty.
    /// `amend` may change the input before it is recorded.
    pub fn read_letter(
        &mut self,
        now: Time,
        amend: impl FnOnce(Input) -> Input,
    ) -> Result<Option<Step>, LogError> {
        let log = self.log.clone();
        let Some(inbox) = log.inbox() else { return Ok(None) };
        let Some((number, letter)) = inbox.next(self.run)? else { return Ok(None) };
        let step = self.take(now, amend(letter.into()), Some(number))?;
        if step.records.is_empty() {
            inbox.remove(self.run, number)?;
        }
        Ok(Some(step))
    }

    fn take(&mut self, now: Time, input: Input, letter: Option<u64>) -> Result<Step, LogError> {
        if self.broken {
            return Err(LogError::storage("an earlier step could not be stored"));
        }
        let after = self.mission.seq();
        let step = self.mission.decide(now, input);
        if !step.records.is_empty() {
            self.append(after, &step.records, letter).inspect_err(|_| self.broken = true)?;
        }
        Ok(step)
    }

    fn append(
        &mut self,
        after: u64,
        records: &[Record],
        letter: Option<u64>,
    ) -> Result<(), LogError> {
        let (mut entries, mut blobs) = (Vec::new(), Vec::new());
        for record in records {
            let mut salt = [0; 16];
            self.salts.fill_bytes(&mut salt);
            let Sealer { stream, link, .. } = &self.sealer;
            let entry = Entry::encode(stream, record, *link, salt, &mut blobs);
            let entry = entry.map_err(LogError::Storage)?;
            self.sealer.add(&entry);
            entries.push(entry);
        }
        let (summary, checkpoint) = (Summary::of(self.run, &self.mission), self.sealer.sign());
        self.log.append(Batch { after, entries, blobs, summary, checkpoint, letter })
    }
}
