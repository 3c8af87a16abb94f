//! Nothing denied runs, nothing that needs an approval runs without its own, and a writer runs alone.

use std::path::{Component, Path};

use flynn_core::Autonomy;
use flynn_core::Capability::{self, Execute, Read, Tool, Write};

use super::{Calls, Checker, Observation, only_reads, require};
use crate::Policy;

#[derive(Default)]
pub(super) struct Obeyed {
    policy: Policy,
    /// In this turn, and not yet used.
    approved: Calls,
    /// Approved reads that have run. A crash lets them run again.
    repeatable: Calls,
    running: Calls,
}

// These are a second reading of the rules, which shares no code with the governor's.
fn under(path: &str, root: &str) -> bool {
    let climbs = Path::new(path).components().any(|part| part == Component::ParentDir);
    Path::new(root).is_absolute() && Path::new(path).starts_with(root) && !climbs
}

fn covers(rules: &[Capability], need: &Capability) -> bool {
    rules.iter().any(|rule| match (rule, need) {
        (Write(root), Read(path) | Write(path)) | (Read(root), Read(path)) => under(path, root),
        _ => rule == need,
    })
}

fn meets(rules: &[Capability], need: &Capability) -> bool {
    rules.iter().any(|rule| match (rule, need) {
        (Read(one) | Write(one), Read(other) | Write(other)) => {
            under(one, other) || under(other, one)
        }
        _ => rule == need,
    })
}

fn needs(name: &str, arguments: &str) -> Vec<Capability> {
    let path = || {
        let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
        arguments["path"].as_str().unwrap_or_default().to_owned()
    };
    let further = match name {
        "read" => Some(Read(path())),
        "write" => Some(Write(path())),
        "bash" => Some(Execute),
        _ => None,
    };
    [Tool(name.into())].into_iter().chain(further).collect()
}

/// The need for which the policy denies a call.
pub(super) fn denied(policy: &Policy, name: &str, arguments: &str) -> Option<Capability> {
    let beyond_autonomy = policy.autonomy == Autonomy::ReadOnly && !only_reads(name);
    needs(name, arguments)
        .into_iter()
        .find(|need| beyond_autonomy || !covers(&policy.allow, need) && !covers(&policy.ask, need))
}

pub(super) fn asks(policy: &Policy, name: &str, arguments: &str) -> bool {
    let beyond_autonomy = match policy.autonomy {
        Autonomy::Ask => !only_reads(name),
        Autonomy::Edit => name == "bash",
        Autonomy::ReadOnly | Autonomy::Auto => false,
    };
    beyond_autonomy
        || !policy.ask.is_empty()
            && needs(name, arguments).iter().any(|need| meets(&policy.ask, need))
}

impl Obeyed {
    fn start(&mut self, name: &str, arguments: &str) -> Result<(), String> {
        if let Some(need) = denied(&self.policy, name, arguments) {
            return Err(format!("{name} {arguments} ran, though the policy denies {need}"));
        }
        if asks(&self.policy, name, arguments) {
            require(self.approved.remove(name, arguments), || {
                format!("{name} {arguments} ran with no approval")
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
        match *observation {
            Observation::Launched(terms) => self.policy = terms.policy.clone(),
            Observation::Requested { .. } | Observation::Forked(_) => {
                (self.approved, self.repeatable) = Default::default()
            }
            Observation::Answered { name, arguments, approved: true } => {
                self.approved.add(name, arguments)
            }
            Observation::ToolStarted { name, arguments } => self.start(name, arguments)?,
            Observation::ToolEnded { name, arguments } => _ = self.running.remove(name, arguments),
            Observation::CheckStarted => {
                require(covers(&self.policy.allow, &Execute), || {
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
