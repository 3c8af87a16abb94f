//! Nothing denied runs, nothing that needs an approval runs without its own, an approval saves
//! just what it offered to, and a writer runs alone.

use flynn_core::{Access, Capability, Containment, Event, Record};

use super::rules::{Deed, Standing};
use super::{Calls, Checker, Observation, only_reads, require};

#[derive(Default)]
pub(super) struct Obeyed {
    standing: Standing,
    /// In this turn, and not yet used.
    approved: Calls,
    /// Approved reads that have run. A crash lets them run again.
    repeatable: Calls,
    running: Calls,
}

impl Obeyed {
    /// A command has at least the sandbox that was asked for, and one that had none says so.
    fn contain(&self, containment: Containment) -> Result<(), String> {
        let due = self.standing.policy.sandbox;
        let holds = match due {
            Containment::InProcess => false,
            Containment::Unconfined => containment == due,
            _ => containment >= due,
        };
        require(holds, || {
            format!("a command is recorded as {containment:?} under terms of {due:?}")
        })
    }

    fn start(&mut self, name: &str, arguments: &str) -> Result<(), String> {
        let deed = Deed::new(name, arguments);
        if let Some(cause) = self.standing.denial(&deed) {
            return Err(format!("{name} {arguments} ran, though {cause}"));
        }
        let reasons = self.standing.reasons(&deed);
        if !reasons.is_empty() {
            require(self.approved.remove(name, arguments), || {
                format!("{name} {arguments} ran with no approval, despite {reasons:?}")
            })?;
            if only_reads(name) {
                self.repeatable.add(name, arguments);
            }
        }

        let clash =
            self.running.0.iter().find(|(other, _)| !only_reads(other) || !only_reads(name));
        require(clash.is_none(), || format!("{name} {arguments} ran beside {clash:?}"))?;
        self.running.add(name, arguments);
        Ok(())
    }
}

impl Checker for Obeyed {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        self.standing.observe(observation);
        match *observation {
            Observation::Stored(Record {
                event: Event::DispatchStart { access: Access::Execute, containment, .. },
                ..
            }) => self.contain(*containment)?,
            Observation::Stepped(mission) | Observation::Folded(mission) => {
                let (kept, due) = (&mission.settings().rules.approved.0, &self.standing.approved);
                require(kept == due, || {
                    format!("{kept:?} is saved, but the user approved {due:?}")
                })?;
            }
            Observation::Requested { .. } | Observation::Forked(_) => {
                (self.approved, self.repeatable) = Default::default()
            }
            Observation::Answered { name, arguments, approved: true } => {
                self.approved.add(name, arguments)
            }
            Observation::ToolStarted { name, arguments } => self.start(name, arguments)?,
            Observation::ToolEnded { name, arguments } => _ = self.running.remove(name, arguments),
            Observation::CheckStarted => {
                require(self.standing.policy.grant.contains(&Capability::Execute), || {
                    "the check ran, though the policy denies commands".into()
                })?;
                require(self.running.0.is_empty(), || "the check ran beside a tool call".into())?;
            }
            Observation::Exited => {
                self.running = Calls::default();
                self.approved.0.append(&mut self.repeatable.0);
            }
            _ => {}
        }
        Ok(())
    }
}
