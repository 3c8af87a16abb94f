//! No action ran against a verdict on it, or at a weaker containment than was required.

use std::collections::{BTreeMap, BTreeSet};

use super::counted;
use crate::failure::require;
use crate::profile::fact::{Access, Action, Containment, Fact};
use crate::{Actor, Code, Event, Failure};

#[derive(Default)]
pub(super) struct Gates {
    sandbox: Containment,
    halting: bool,
    last_call: i64,
    open: BTreeSet<i64>,
    /// For the latest reply's tool calls, by their index.
    approvals: BTreeMap<i64, Approval>,
    /// The unanswered request: its `seq`, and the index that it is about. It blocks any other.
    request: Option<(i64, i64)>,
    commands: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Approval {
    Awaited,
    /// The terms changed while it was awaited, and may no longer ask for it.
    Optional,
    Given,
    Declined,
}

impl Gates {
    pub(super) fn judge(&mut self, event: &Event<'_>, fact: Fact<'_>) -> Result<(), Failure> {
        match fact {
            Fact::Launched(terms) => {
                self.halting = false;
                if let Some(terms) = terms {
                    self.sandbox = terms.sandbox;
                    self.approvals
                        .extend(self.request.map(|(_, index)| (index, Approval::Optional)));
                }
            }
            Fact::Halting => self.halting = true,
            Fact::Asked { index } => {
                self.request = Some((event.seq, index));
                self.approvals.insert(index, Approval::Awaited);
            }
            Fact::Answered { request, approved } => {
                require!(
                    event.actor == Actor::Human,
                    GateContradiction,
                    "no person gave this answer"
                );
                let (_, index) =
                    self.request.take_if(|(seq, _)| *seq == request).ok_or_else(|| {
                        Code::GateContradiction
                            .because(format!("event {request} is no open request"))
                    })?;
                self.approvals
                    .insert(index, if approved { Approval::Given } else { Approval::Declined });
            }
            Fact::Started { call, action, access, containment, .. } => {
                self.number(call)?;
                self.admit(call, action)?;
                if access == Access::Execute || action == Action::Check {
                    self.contain(call, containment)?;
                }
                self.open.insert(call);
            }
            Fact::Rejected { call, action, declined } => {
                self.number(call)?;
                require!(
                    !declined || self.approval(action) == Some(Approval::Declined),
                    GateContradiction,
                    "call {call} is rejected as declined, but nobody declined it"
                );
            }
            Fact::Stopping { call } => {
                require!(
                    self.open.contains(&call),
                    GateContradiction,
                    "call {call} is not running"
                );
            }
            Fact::Ended { call, .. } => {
                require!(self.open.remove(&call), GateContradiction, "call {call} is not running");
            }
            Fact::Stopped { .. } => {
                if let Some(call) = self.open.first() {
                    let message = format!("the run has an outcome while call {call} is running");
                    return Err(Code::GateContradiction.because(message));
                }
            }
            Fact::Checked { .. } | Fact::Other => {}
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        match self.commands {
            0 => "; no command ran".into(),
            count => format!("; {} ran in the sandbox", counted(count, "command")),
        }
    }

    /// Each call gets one verdict, so the numbers only rise.
    fn number(&mut self, call: i64) -> Result<(), Failure> {
        require!(call > self.last_call, GateContradiction, "call {call} has a verdict already");
        self.last_call = call;
        Ok(())
    }

    fn admit(&mut self, call: i64, action: Action) -> Result<(), Failure> {
        require!(
            !self.halting,
            GateContradiction,
            "call {call} starts after the run was told to stop"
        );
        let approval = self.approval(action);
        require!(
            approval != Some(Approval::Declined),
            GateContradiction,
            "call {call} starts, but the user declined it"
        );
        require!(
            approval != Some(Approval::Awaited),
            GateContradiction,
            "call {call} starts before the user approved it"
        );
        if action == Action::Model {
            self.approvals.clear();
            self.request = None;
        }
        Ok(())
    }

    fn contain(&mut self, call: i64, containment: Containment) -> Result<(), Failure> {
        let required = self.sandbox.max(Containment::Basic);
        require!(
            containment >= required,
            ContainmentDowngrade,
            "call {call} runs a command with containment {}, where {} is required",
            containment.name(),
            required.name()
        );
        self.commands += 1;
        Ok(())
    }

    fn approval(&self, action: Action) -> Option<Approval> {
        let Action::Tool { index } = action else { return None };
        self.approvals.get(&index).copied()
    }
}
