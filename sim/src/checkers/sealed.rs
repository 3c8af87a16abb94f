//! Every step is sealed, and the record verifies, unless a provider's bill took it past its ceiling.

use flynn_core::{Access, Action, Amount, Ceiling, Event};
use flynn_verify::{Tier, Verdict};

use super::{Checker, Observation, only_reads, require};

#[derive(Default)]
pub(super) struct Sealed {
    seq: u64,
    inherited: u64,
    ceiling: Ceiling,
    hold: Amount,
    /// What the latest start of a tool call said that it could do. Only reads start together.
    access: Option<Access>,
    charged: Amount,
    /// The first event at which a charge above its hold passed the ceiling.
    overdrawn: Option<i64>,
}

impl Sealed {
    fn charge(&mut self, charge: Amount) {
        self.charged = self.charged.plus(charge);
        let Self { ceiling, hold, charged, .. } = *self;
        if (charge.cost > hold.cost && ceiling.cost.is_some_and(|most| charged.cost > most))
            || (charge.tokens > hold.tokens
                && ceiling.tokens.is_some_and(|most| charged.tokens > most))
        {
            self.overdrawn.get_or_insert(self.seq as i64);
        }
    }
}

impl Checker for Sealed {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => self.ceiling = terms.ceiling(),
            Observation::Forked(inherited) => {
                *self = Self { inherited: inherited.len() as u64, ..Self::default() }
            }
            Observation::Stored(record) => {
                self.seq = record.seq;
                match &record.event {
                    Event::DispatchStart { action: Action::Model(it), .. } => self.hold = it.hold,
                    Event::DispatchStart { action: Action::Tool { .. }, access, .. } => {
                        self.access = Some(*access)
                    }
                    Event::DispatchEnd { charge, .. } => {
                        self.charge(charge.spent.plus(charge.unconfirmed))
                    }
                    _ => {}
                }
            }
            Observation::ToolStarted { name, .. } => {
                let due = match name {
                    "bash" => Access::Execute,
                    _ if only_reads(name) => Access::Read,
                    _ => Access::Write,
                };
                let said = self.access;
                require(said == Some(due), || format!("`{name}` is recorded as {said:?}"))?;
            }
            Observation::Verified(report) => {
                let as_due = Tier::ALL.into_iter().all(|tier| match (tier, report.verdict(tier)) {
                    (Tier::Budget, Verdict::Failed(failure)) => failure.seq == self.overdrawn,
                    (Tier::Budget, Verdict::Passed { .. }) => self.overdrawn.is_none(),
                    (_, verdict) => matches!(verdict, Verdict::Passed { .. }),
                });
                let sealed = report.signed.as_ref().map(|signed| signed.checkpoint.size);
                require(as_due && sealed == Some(self.seq - self.inherited), || {
                    format!("the verifier says of {} events:\n{report}", self.seq)
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
