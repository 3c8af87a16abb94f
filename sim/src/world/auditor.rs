//! Someone who checks the record with the standalone verifier.

use std::io::Read;

use flynn_driver::{Log, Spine};
use flynn_verify::Keyring;

use super::{World, broken};
use crate::checkers::Verdict;
use crate::{Mark, Observation, Violation};

/// Signatures are slow, so one mission in this many also has proofs made of it. Its exports are checked
/// too, as every fork's are.
const PROVE_ONE_IN: u64 = 8;

impl World {
    pub(crate) fn audit(&mut self) -> Verdict {
        for (run, seals) in &self.left {
            if self.disk.seals(*run).map_err(broken)? != *seals {
                return Err(Violation::new("forks", "a fork changed the run that it came from"));
            }
        }
        self.audit_run()
    }

    /// Verifies all that is stored of this run, content included.
    pub(super) fn audit_run(&mut self) -> Verdict {
        let disk = self.disk.clone();
        let (spine, trusted) =
            (Spine::of(&*disk, self.run).map_err(broken)?, disk.keys().map_err(broken)?.trusted);
        let report = spine.verify(&trusted).map_err(broken)?;
        self.books.observe(&Observation::Verified(&report))?;
        if report.failure().is_some() {
            self.marks.set(Mark::RecordShowsOverdraft);
        }
        let (first, last) = spine.events().into_inner();
        let proves = self.jitter.is_multiple_of(PROVE_ONE_IN);
        if proves || first > 1 {
            self.audit_exports(&spine, &trusted)?;
        }
        if !proves {
            return Ok(());
        }
        let seq = first + self.jitter / PROVE_ONE_IN % (last + 1 - first);
        check(spine.prove_event(seq).map_err(broken)?, &trusted)?;
        spine.earlier().iter().try_for_each(|seal| {
            self.marks.set(Mark::EarlierSealExtended);
            check(spine.prove_extends(seal).map_err(broken)?, &trusted)
        })
    }

    /// The plain record verifies alone, and the bundle gives back every event.
    fn audit_exports(&mut self, spine: &Spine<'_>, trusted: &Keyring) -> Verdict {
        let report = flynn_verify::verify(spine.record(), trusted).map_err(broken)?;
        self.books.observe(&Observation::Verified(&report))?;
        let mut bundle = Vec::new();
        spine.bundle().map_err(broken)?.read_to_end(&mut bundle).map_err(broken)?;
        let imported = flynn_driver::import(&bundle, Some(trusted)).map_err(broken)?;
        if (imported.run, &imported.records) != (self.run, &self.log) {
            return Err(Violation::new("sealed", "the bundle does not hold what was stored"));
        }
        Ok(())
    }
}

fn check(proof: Option<Vec<u8>>, trusted: &Keyring) -> Verdict {
    let report = flynn_verify::verify(&proof.unwrap_or_default()[..], trusted).map_err(broken)?;
    match report.failure() {
        None => Ok(()),
        Some(failure) => Err(Violation::new("sealed", format!("a proof fails: {failure}"))),
    }
}
