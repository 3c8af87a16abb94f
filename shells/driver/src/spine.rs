//! What a run can show to someone else: its sealed record, and proofs about it.

use std::io::{self, Read};

use flynn_verify::{Code, Hash, Keyring, Kind, Report, proof, tree};

use crate::{Log, LogError, RunId, Seal, export, history};

/// A run as of its latest seal. It needs no lease, so the run may be working.
pub struct Spine<'a> {
    log: &'a dyn Log,
    run: RunId,
    erased: bool,
    earlier: Vec<Seal>,
    latest: Seal,
}

impl<'a> Spine<'a> {
    /// Looks up the run's seals.
    pub fn of(log: &'a dyn Log, run: RunId) -> Result<Self, LogError> {
        let erased = log.summary(run)?.ok_or(LogError::NotFound(run))?.erased;
        let mut earlier = log.seals(run)?;
        let latest = earlier.pop().ok_or(LogError::NotFound(run))?;
        Ok(Self { log, run, erased, earlier, latest })
    }

    /// The seal that everything here rests on.
    pub fn latest(&self) -> &Seal {
        &self.latest
    }

    /// The seals from when the run stopped before, the oldest first.
    pub fn earlier(&self) -> &[Seal] {
        &self.earlier
    }

    /// The Provetrail record, which holds no prompt, command, path or output.
    pub fn record(&self) -> impl Read + '_ {
        export::export(self.log, self.run, &self.latest, false)
    }

    /// The record with all its content.
    pub fn bundle(&self) -> Result<impl Read + '_, LogError> {
        if self.erased {
            return Err(LogError::Erased(self.run));
        }
        Ok(export::export(self.log, self.run, &self.latest, true))
    }

    /// Verifies what is stored, content included unless it was erased.
    pub fn verify(&self, keyring: &Keyring) -> Result<Report, LogError> {
        let kind = if self.erased { Kind::Record } else { Kind::Bundle };
        let stored = export::export(self.log, self.run, &self.latest, !self.erased);
        let failure = match flynn_verify::verify_as(kind, stored, keyring).map_err(log_error) {
            Ok(report) if report.stream.as_ref().is_none_or(|it| *it == self.run.to_string()) => {
                return Ok(report);
            }
            Ok(_) => Code::StreamMismatch.because("the stored record is another run's"),
            Err(LogError::Damaged { seq, why, .. }) => {
                let failure = Code::RootMismatch.because(format!("the store is damaged: {why}"));
                failure.at(seq.try_into().unwrap_or(i64::MAX))
            }
            Err(error) => return Err(error),
        };
        Ok(Report::refusal(kind, failure))
    }

    /// The proof that event `seq` is under the latest seal; `None` if there is no such event.
    pub fn prove_event(&self, seq: u64) -> Result<Option<Vec<u8>>, LogError> {
        if !(1..=self.latest.seq).contains(&seq) {
            return Ok(None);
        }
        let (leaves, entry) = (self.leaves()?, self.log.entries(self.run, seq, 1)?.pop());
        Ok(entry.and_then(|it| {
            proof::of_event(&leaves, seq - 1, &it.envelope, &self.latest.checkpoint)
        }))
    }

    /// The proof that the latest seal extends `earlier`; `None` if that covers more events.
    pub fn prove_extends(&self, earlier: &Seal) -> Result<Option<Vec<u8>>, LogError> {
        let (before, after) = (&earlier.checkpoint, &self.latest.checkpoint);
        Ok(proof::of_consistency(&self.leaves()?, earlier.seq, before, after))
    }

    fn leaves(&self) -> Result<Vec<Hash>, LogError> {
        let entries = history::entries(self.log, self.run, self.latest.seq);
        entries.map(|stored| Ok(tree::leaf(&stored?.1.envelope))).collect()
    }
}

fn log_error(error: io::Error) -> LogError {
    error.downcast().unwrap_or_else(LogError::storage)
}
