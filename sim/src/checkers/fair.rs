//! Every refusal and question has a cause. A runtime that refused everything would be safe, and useless.

use flynn_core::{
    Action, Assessment, Concern, Event, Finish, OnApproval, Outcome, Purpose, Question, Refusal,
    Restoration, ToolUse, tool_uses,
};

use super::rules::{Deed, Reason, Standing};
use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Fair {
    standing: Standing,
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

    fn judge(&self, question: &Question) -> Result<(), String> {
        let ToolUse { name, arguments, .. } = &self.call(question.index)?.0;
        let Question { concerns, saves, .. } = question;
        let (standing, deed) = (&self.standing, Deed::new(name, arguments));
        let reasons = standing.reasons(&deed);
        let given = concerns.iter().map(|concern| match concern {
            Concern::Request(_) => Reason::Request,
            Concern::Risk(..) => Reason::Risk,
            Concern::Rule(_) => Reason::Rule,
            Concern::Autonomy => Reason::Autonomy,
        });
        let mut later = standing.clone();
        later.approved.extend(saves.iter().cloned());
        let flaws = [
            (reasons.is_empty(), "for no reason"),
            (standing.denial(&deed).is_some(), "though it is denied"),
            (standing.policy.on_approval == OnApproval::Deny, "though nobody is there"),
            (reasons != given.collect(), "for the wrong reasons"),
            (!saves.iter().all(|rule| deed.may_save(rule)), "with too wide a rule to save"),
            (
                deed.can_be_saved()
                    && !standing.is_above_a_rule(&deed)
                    && !later.reasons(&deed).is_empty(),
                "with too little to save",
            ),
        ];
        flaws.into_iter().try_for_each(|(found, flaw)| {
            require(!found, || {
                format!(
                    "the user was asked about {name} {arguments} {flaw}: {concerns:?}, {saves:?}"
                )
            })
        })
    }

    fn is_denied(&self, deed: &Deed) -> bool {
        self.standing.denial(deed).is_some()
            || self.standing.policy.on_approval == OnApproval::Deny
                && !self.standing.reasons(deed).is_empty()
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
            Event::ApprovalRequested(question) => self.judge(question)?,
            Event::DispatchRejected { action: Action::Tool { index }, reason, .. } => {
                let (ToolUse { name, arguments, .. }, valid) = self.call(*index)?;
                let has_cause = match reason {
                    Refusal::Denied => self.is_denied(&Deed::new(name, arguments)),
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
        self.standing.observe(observation);
        match *observation {
            Observation::Launched(_) => self.halting = false,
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
