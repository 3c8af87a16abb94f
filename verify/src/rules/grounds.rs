//! The check behind a success was run by the runtime, after the last change, and says what it found.

use std::collections::BTreeSet;

use crate::failure::require;
use crate::profile::fact::{Access, Action, Fact};
use crate::{Actor, Code, Event, Failure};

#[derive(Default)]
pub(super) struct Grounds {
    /// Running calls that can change something, as a check's command can.
    writers: BTreeSet<i64>,
    latest: Option<Check>,
    succeeded: bool,
    undone: bool,
}

struct Check {
    call: i64,
    /// Once it has ended: whether it exited with 0.
    exited_well: Option<bool>,
    recorded: bool,
    /// The first event since its start after which its verdict may no longer hold.
    outdated_by: Option<i64>,
}

impl Grounds {
    pub(super) fn judge(&mut self, event: &Event<'_>, fact: Fact<'_>) -> Result<(), Failure> {
        let by_runtime = event.actor == Actor::System;
        if let Fact::Restored { undone } = fact {
            self.undone |= undone;
            self.outdate(event.seq);
            return Ok(());
        }
        (self.succeeded, self.undone) = (false, false);
        match fact {
            Fact::Started { call, action: Action::Check, .. } => {
                require!(by_runtime, SelfGraded, "the runtime did not start this check");
                let outdated_by = (!self.writers.is_empty()).then_some(event.seq);
                self.latest = Some(Check { call, exited_well: None, recorded: false, outdated_by });
                self.writers.insert(call);
            }
            Fact::Started { call, access: Access::Write | Access::Execute, .. } => {
                self.writers.insert(call);
                self.outdate(event.seq);
            }
            // Anything can have changed while the run was stopped.
            Fact::Launched(_) => self.outdate(event.seq),
            Fact::Ended { call, exited_well, .. } => {
                self.writers.remove(&call);
                if let Some(check) = self.latest.as_mut().filter(|check| check.call == call) {
                    require!(by_runtime, SelfGraded, "the runtime did not report this check's end");
                    check.exited_well = Some(exited_well);
                }
            }
            Fact::Checked { check: call, passed } => {
                require!(by_runtime, SelfGraded, "the runtime did not record this check");
                let check = self.finished(Some(call))?;
                require!(
                    check.exited_well == Some(passed),
                    GateContradiction,
                    "check {call} is recorded against its exit code"
                );
                check.recorded = true;
            }
            Fact::Stopped { result: "success", check } => {
                let check = self.finished(check)?;
                let call = check.call;
                require!(
                    check.recorded && check.exited_well == Some(true),
                    NoGroundTruth,
                    "check {call} had not passed"
                );
                if let Some(seq) = check.outdated_by {
                    let message =
                        format!("check {call} did not run after the last change: see event {seq}");
                    return Err(Code::NoGroundTruth.because(message));
                }
                self.succeeded = true;
            }
            Fact::Stopped { result: "check_failed", check } => {
                let failed = self.finished(check)?.exited_well == Some(false);
                require!(failed, GateContradiction, "the check that is said to have failed passed");
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        let parts = [
            (self.succeeded, ", run by the runtime after the last change"),
            (self.undone, "; the user has used undo since"),
        ];
        parts.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words).collect()
    }

    fn outdate(&mut self, seq: i64) {
        if let Some(check) = &mut self.latest {
            check.outdated_by.get_or_insert(seq);
        }
    }

    /// The latest check, which `call` must name, and which must have ended.
    fn finished(&mut self, call: Option<i64>) -> Result<&mut Check, Failure> {
        let named =
            self.latest.as_mut().filter(|it| Some(it.call) == call && it.exited_well.is_some());
        named.ok_or_else(|| {
            Code::SelfGraded.because("it does not name the latest check that the runtime ran")
        })
    }
}
