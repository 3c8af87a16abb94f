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
    open: BTreeMap<i64, Action>,
    /// For the latest reply's tool calls, by their index.
    approvals: BTreeMap<i64, Approval>,
    /// The index that each unanswered request is about, by the request's `seq`.
    requests: BTreeMap<i64, i64>,
    /// The event that set the terms. They may no longer need an answer to a request before it.
    terms_since: i64,
    /// The latest reply's tool calls that were started or rejected. One that was lost waits again.
    decided: BTreeSet<i64>,
    commands: u64,
    unconfined: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Approval {
    Asked { seq: i64 },
    Given,
    Declined,
}

impl Gates {
    pub(super) fn judge(&mut self, event: &Event<'_>, fact: Fact<'_>) -> Result<(), Failure> {
        match fact {
            Fact::Launched(terms) => {
                require!(
                    event.actor == Actor::Human,
                    GateContradiction,
                    "no person set the run going"
                );
                self.halting = false;
                if let Some(terms) = terms {
                    self.sandbox = terms.sandbox;
                    self.terms_since = event.seq;
                }
            }
            Fact::Halting => self.halting = true,
            Fact::Asked { index } => {
                let earlier = self.approvals.insert(index, Approval::Asked { seq: event.seq });
                require!(earlier.is_none(), GateContradiction, "the user was asked this already");
                self.requests.insert(event.seq, index);
            }
            Fact::Answered { request, approved } => {
                require!(
                    event.actor == Actor::Human,
                    GateContradiction,
                    "no person gave this answer"
                );
                let index = self.requests.remove(&request).ok_or_else(|| {
                    Code::GateContradiction.because(format!("event {request} is no open request"))
                })?;
                require!(
                    !self.decided.contains(&index),
                    GateContradiction,
                    "the answer comes after the verdict on its call"
                );
                self.approvals
                    .insert(index, if approved { Approval::Given } else { Approval::Declined });
            }
            Fact::Started { call, action, access, containment, .. } => {
                self.decide(call, action)?;
                self.admit(call, action)?;
                if access == Access::Execute || action == Action::Check {
                    self.contain(call, containment)?;
                }
                self.open.insert(call, action);
            }
            Fact::Rejected { call, action, declined } => {
                self.decide(call, action)?;
                require!(
                    !declined || self.approval(action) == Some(Approval::Declined),
                    GateContradiction,
                    "call {call} is rejected as declined, but nobody declined it"
                );
            }
            Fact::Stopping { call } => {
                require!(
                    self.open.contains_key(&call),
                    GateContradiction,
                    "call {call} is not running"
                );
            }
            Fact::Ended { call, lost, .. } => {
                let action = self.open.remove(&call);
                require!(action.is_some(), GateContradiction, "call {call} is not running");
                if lost && let Some(Action::Tool { index }) = action {
                    self.decided.remove(&index);
                }
            }
            Fact::Stopped { result, .. } => {
                // An answer or a message sets a parked run going. Any other needs a resume.
                self.halting |= result != "parked";
                if let Some(call) = self.open.keys().next() {
                    let message = format!("the run has an outcome while call {call} is running");
                    return Err(Code::GateContradiction.because(message));
                }
            }
            Fact::Checked { .. } | Fact::Restored { .. } | Fact::Other => {}
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        match (self.commands, self.unconfined) {
            (0, _) => "; no command ran".into(),
            (all, 0) => format!("; {} ran in the sandbox", counted(all, "command")),
            (all, bare) => {
                format!("; {bare} of {} ran UNCONFINED, as the user asked", counted(all, "command"))
            }
        }
    }

    /// Each call gets one verdict, so the numbers only rise.
    fn decide(&mut self, call: i64, action: Action) -> Result<(), Failure> {
        require!(call > self.last_call, GateContradiction, "call {call} has a verdict already");
        self.last_call = call;
        if let Action::Tool { index } = action {
            require!(
                self.decided.insert(index),
                GateContradiction,
                "call {call} is for a tool call that has a verdict already"
            );
        }
        Ok(())
    }

    fn admit(&mut self, call: i64, action: Action) -> Result<(), Failure> {
        require!(
            !self.halting,
            GateContradiction,
            "call {call} starts after the run stopped or was told to"
        );
        let approval = self.approval(action);
        require!(
            approval != Some(Approval::Declined),
            GateContradiction,
            "call {call} starts, but the user declined it"
        );
        require!(
            !matches!(approval, Some(Approval::Asked { seq }) if seq > self.terms_since),
            GateContradiction,
            "call {call} starts before the user approved it"
        );
        if action == Action::Model {
            self.approvals.clear();
            self.requests.clear();
            self.decided.clear();
        }
        Ok(())
    }

    fn contain(&mut self, call: i64, containment: Containment) -> Result<(), Failure> {
        // Only terms that say so let a command run unconfined.
        let required =
            if self.sandbox == Containment::InProcess { Containment::Basic } else { self.sandbox };
        require!(
            containment >= required,
            ContainmentDowngrade,
            "call {call} runs a command with containment {}, where {} is required",
            containment.name(),
            required.name()
        );
        self.commands += 1;
        self.unconfined += u64::from(containment == Containment::Unconfined);
        Ok(())
    }

    fn approval(&self, action: Action) -> Option<Approval> {
        let Action::Tool { index } = action else { return None };
        self.approvals.get(&index).copied()
    }
}
