//! Every refusal has a cause. A runtime that refused everything would be safe, and useless.

use flynn_core::{
    Action, Assessment, Event, Finish, Outcome, Purpose, Refusal, Restoration, ToolUse, tool_uses,
};

use super::policy::{asks, denied};
use super::{Checker, Observation, require};
use crate::Policy;

#[derive(Default)]
pub(super) struct Fair {
    policy: Policy,
    /// The calls of the latest reply, and whether their tools took them.
    turn: Vec<(ToolUse, bool)>,
    truncated: bool,
    /// Since the model was last asked.
    declined: bool,
    overtaken: bool,
    /// Since the run last resumed.
    halting: bool,
}

impl Fair {
    fn call(&self, index: u32) -> Result<&(ToolUse, bool), String> {
        self.turn
            .get(index as usize)
            .ok_or_else(|| format!("the latest reply has no tool call {index}"))
    }

    fn read(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::DispatchStart { action: Action::Model(_), .. } => {
                (self.declined, self.overtaken) = (false, false)
            }
            Event::DispatchEnd { outcome: Outcome::Model { response, assessments }, .. } => {
                let valid = assessments.iter().map(|it| matches!(it, Assessment::Valid(_)));
                self.turn = tool_uses(&response.parts).cloned().zip(valid).collect();
                self.truncated = response.finish == Finish::Truncated;
            }
            Event::RunSteered { .. }
            | Event::RunResumed { message: Some(_), .. }
            | Event::FilesRestored(Restoration { purpose: Purpose::Undo { .. }, .. })
            | Event::DispatchEnd { outcome: Outcome::Lost { told: Some(_) }, .. } => {
                self.overtaken = true
            }
            Event::RunCancelled {} | Event::RunHalting { .. } => self.halting = true,
            Event::ApprovalRequested { index, .. } => {
                let ToolUse { name, arguments, .. } = &self.call(*index)?.0;
                require(asks(&self.policy, name, arguments), || {
                    format!("the user was asked about {name} {arguments} for no reason")
                })?;
            }
            Event::DispatchRejected { action: Action::Tool { index }, reason, .. } => {
                let (ToolUse { name, arguments, .. }, valid) = self.call(*index)?;
                let has_cause = match reason {
                    Refusal::Denied => denied(&self.policy, name, arguments).is_some(),
                    Refusal::Declined => self.declined,
                    // The `context` checker knows whether a rewind has its checkpoint.
                    Refusal::Invalid => !valid || name == "rewind",
                    Refusal::CutOff => self.truncated && *index as usize + 1 == self.turn.len(),
                    Refusal::Skipped => self.overtaken || self.halting,
                    Refusal::OverBudget => false,
                };
                require(has_cause, || {
                    format!("{name} {arguments} was refused as {reason:?} with no such cause")
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Checker for Fair {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => {
                (self.policy, self.halting) = (terms.policy.clone(), false)
            }
            Observation::Forked(inherited) => {
                *self = Self::default();
                // They were judged when they were stored, under the policy of that time.
                inherited.iter().for_each(|record| _ = self.read(&record.event));
            }
            Observation::Answered { approved: false, .. } => self.declined = true,
            Observation::Stored(record) => self.read(&record.event)?,
            _ => {}
        }
        Ok(())
    }
}
