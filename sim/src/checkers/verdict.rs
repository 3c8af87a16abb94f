//! A run is verified only by a check that passed after its last change, in the process that says so.

use flynn_core::{Event, Status};

use super::{Checker, Observation, only_reads, require};

#[derive(Default)]
pub(super) struct Earned {
    has_check: bool,
    passed: bool,
}

impl Checker for Earned {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => (self.has_check, self.passed) = (terms.verify, false),
            Observation::ToolStarted { name, .. } if !only_reads(name) => self.passed = false,
            Observation::CheckEnded { passed } => self.passed = passed,
            Observation::Stored(record) => {
                let Event::OutcomeRecorded(ending) = &record.event else { return Ok(()) };
                let earned = match ending.status {
                    Status::Verified => self.passed,
                    Status::Unverified => !self.has_check,
                    Status::CheckFailed => self.has_check && !self.passed,
                    _ => true,
                };
                require(earned, || {
                    format!(
                        "the run ended {}, which the check does not bear out",
                        ending.status.name()
                    )
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
