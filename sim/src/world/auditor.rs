//! Someone who checks the record with the standalone verifier.

use flynn_driver::{Log, Spine};
use flynn_verify::Keyring;

use super::{World, broken};
use crate::checkers::Verdict;
use crate::{Mark, Observation, Violation};

/// Signatures are slow, so one mission in this many also has proofs made of it.
const PROVE_ONE_IN: u64 = 8;

impl World {
    /// Verifies all that is stored, content included.
    pub(crate) fn audit(&mut self) -> Verdict {
        let disk = self.disk.clone();
        let (spine, trusted) =
            (Spine::of(&*disk, self.run).map_err(broken)?, disk.keys().map_err(broken)?.trusted);
        let report = spine.verify(&trusted).map_err(broken)?;
        self.books.observe(&Observation::Verified(&report))?;
        if report.failure().is_some() {
            self.marks.set(Mark::RecordShowsOverdraft);
        }
        if !self.jitter.is_multiple_of(PROVE_ONE_IN) {
            return Ok(());
        }
        let seq = self.jitter / PROVE_ONE_IN % self.seq + 1;
        check(spine.prove_event(seq).map_err(broken)?, &trusted)?;
        spine.earlier().iter().try_for_each(|seal| {
            self.marks.set(Mark::EarlierSealExtended);
            check(spine.prove_extends(seal).map_err(broken)?, &trusted)
        })
    }
}

fn check(proof: Option<Vec<u8>>, trusted: &Keyring) -> Verdict {
    let report = flynn_verify::verify(&proof.unwrap_or_default()[..], trusted).map_err(broken)?;
    match report.failure() {
        None => Ok(()),
        Some(failure) => Err(Violation::new("sealed", format!("a proof fails: {failure}"))),
    }
}
