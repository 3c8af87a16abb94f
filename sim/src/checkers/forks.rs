//! A fork begins parked, with none of its parent's calls, approvals, checks or spend.

use flynn_core::{Blocked, Event, Ledger, Mission, Status, Tally};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Fresh {
    /// How many events the run inherits, if it is a fork.
    inherited: Option<u64>,
}

fn judge(fork: &Mission, inherited: u64) -> Result<(), String> {
    let flaws = [
        (fork.parent().map(|(_, seq)| seq) != Some(inherited), "names another place in its parent"),
        (*fork.ledger() != Ledger::default(), "has its parent's spend"),
        (fork.tally() != Tally::default(), "has its parent's counts"),
        (!fork.changes().is_empty(), "has its parent's changes"),
        (fork.pending_approval().is_some(), "has its parent's request for approval"),
        (!fork.settings().rules.approved.0.is_empty(), "has its parent's lasting approvals"),
        (*fork.blocked() != Blocked::default(), "has what its parent was kept from"),
        (fork.last_check().is_some(), "has its parent's check"),
        (fork.wake_at().is_some(), "waits for its parent's call"),
    ];
    flaws.into_iter().try_for_each(|(found, flaw)| require(!found, || format!("a new fork {flaw}")))
}

impl Checker for Fresh {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match (*observation, self.inherited) {
            (Observation::Forked(inherited), _) => self.inherited = Some(inherited.len() as u64),
            (Observation::Stored(record), Some(inherited)) => {
                let as_due = match (record.seq.saturating_sub(inherited), &record.event) {
                    (1, Event::RunForked(_)) => true,
                    (2, Event::OutcomeRecorded(ending)) => ending.status == Status::Parked,
                    (3, event) => event.input().is_some(),
                    (own, _) => own > 3,
                };
                require(as_due, || format!("a fork after event {inherited} has {record:?}"))?;
            }
            (Observation::Stepped(fork) | Observation::Folded(fork), Some(inherited))
                if fork.seq() == inherited + 2 =>
            {
                judge(fork, inherited)?
            }
            _ => {}
        }
        Ok(())
    }
}
