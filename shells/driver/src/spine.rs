//! What a run can show to someone else: its sealed record, and proofs about it.

use std::io::{self, Read};
use std::ops::RangeInclusive;

use flynn_verify::{Code, Hash, Keyring, Kind, Report, proof, tree};

use crate::history::Stretch;
use crate::{Log, LogError, RunId, Seal, export};

/// A run as of its latest seal. It needs no lease, so the run may be working.
pub struct Spine<'a> {
    log: &'a dyn Log,
    own: Stretch,
    erased: bool,
    earlier: Vec<Seal>,
    latest: Seal,
}

impl<'a> Spine<'a> {
    /// Looks up the run's seals.
    pub fn of(log: &'a dyn Log, run: RunId) -> Result<Self, LogError> {
        let summary = log.summary(run)?.ok_or(LogError::NotFound(run))?;
        let mut earlier = log.seals(run)?;
        let latest = earlier.pop().ok_or(LogError::NotFound(run))?;
        let own = Stretch { run, inherited: summary.inherited(), last: latest.seq };
        Ok(Self { log, own, erased: summary.erased, earlier, latest })
    }

    /// The run's own events, which leaves out those that a fork inherits.
    pub fn events(&self) -> RangeInclusive<u64> {
        self.own.inherited + 1..=self.own.last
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
        export::record(self.log, self.own, &self.latest.checkpoint)
    }

    /// The record with all its content, and that of the events that it inherits.
    pub fn bundle(&self) -> Result<impl Read + '_, LogError> {
        let lineage = Stretch::lineage(self.log, self.own.run, Some(self.own.last))?;
        Ok(export::bundle(self.log, lineage, &self.latest.checkpoint))
    }

    /// Verifies what is stored, content included unless it was erased.
    pub fn verify(&self, keyring: &Keyring) -> Result<Report, LogError> {
        let (kind, stored): (_, Box<dyn Read>) = match self.erased {
            true => (Kind::Record, Box::new(self.record())),
            false => (Kind::Bundle, Box::new(self.bundle()?)),
        };
        let failure = match flynn_verify::verify_as(kind, stored, keyring).map_err(log_error) {
            Ok(report)
                if report.stream.as_ref().is_none_or(|it| *it == self.own.run.to_string()) =>
            {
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
        if !self.events().contains(&seq) {
            return Ok(None);
        }
        let (leaves, entry) = (self.leaves()?, self.log.entries(self.own.run, seq, 1)?.pop());
        Ok(entry.and_then(|it| {
            proof::of_event(
                &leaves,
                seq - self.events().start(),
                &it.envelope,
                &self.latest.checkpoint,
            )
        }))
    }

    /// The proof that the latest seal extends `earlier`; `None` if that covers more events.
    pub fn prove_extends(&self, earlier: &Seal) -> Result<Option<Vec<u8>>, LogError> {
        let (before, after) = (&earlier.checkpoint, &self.latest.checkpoint);
        Ok(proof::of_consistency(
            &self.leaves()?,
            earlier.seq.saturating_sub(self.own.inherited),
            before,
            after,
        ))
    }

    fn leaves(&self) -> Result<Vec<Hash>, LogError> {
        self.own.entries(self.log).map(|stored| Ok(tree::leaf(&stored?.1.envelope))).collect()
    }
}

fn log_error(error: io::Error) -> LogError {
    error.downcast().unwrap_or_else(LogError::storage)
}
