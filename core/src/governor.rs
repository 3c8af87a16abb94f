//! Admits a call or refuses it. Whatever the grant does not cover is denied.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use sha2::{Digest, Sha256};

use crate::approval::{Call, Doubts};
use crate::turn::{Approval, Slot};
use crate::{
    Access, Assessment, CallId, Capability, Containment, Intent, OnApproval, Question, Refusal,
    Risk, Rules, Settings, Text, ToolUse,
};

/// Proof that a call was admitted. Only this module makes one, and no effect is built without it.
#[derive(Debug)]
pub(crate) struct Permit {
    call: CallId,
    access: Access,
    containment: Containment,
}

impl Permit {
    pub(crate) fn call(&self) -> CallId {
        self.call
    }

    pub(crate) fn access(&self) -> Access {
        self.access
    }

    pub(crate) fn containment(&self) -> Containment {
        self.containment
    }
}

/// Why a call was refused, and the words for it.
pub(crate) struct Refused {
    pub(crate) reason: Refusal,
    pub(crate) message: Text,
}

impl Refused {
    pub(crate) fn new(reason: Refusal, message: impl Into<Text>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// What the governor says of a tool call that it does not refuse.
pub(crate) enum Admission {
    Run(Permit, Intent),
    /// The user must approve it first.
    Ask(Question),
}

pub(crate) fn admit_model(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Model(settings.model.id())], &Rules::default())
}

/// The check is the user's own, so no rule for tool calls bears on it.
pub(crate) fn admit_check(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Execute], &Rules::default())
}

pub(crate) fn admit_tool(
    settings: &Settings,
    call: CallId,
    index: u32,
    slot: &Slot,
) -> Result<Admission, Refused> {
    let name = &slot.tool_use.name;
    if !settings.tools.iter().any(|tool| tool.name == *name) {
        let names: Vec<&str> = settings.tools.iter().map(|tool| tool.name.as_str()).collect();
        let message = format!("There is no such tool. The tools are: {}.", names.join(", "));
        return Err(Refused::new(Refusal::Invalid, message));
    }
    let intent = match &slot.assessment {
        Assessment::Invalid(why) => return Err(Refused::new(Refusal::Invalid, why.clone())),
        Assessment::Valid(intent) => intent,
    };
    let tool = Capability::Tool(name.clone());
    let mut permit =
        admit(settings, call, [&tool].into_iter().chain(&intent.needs), &settings.rules)?;
    if permit.access == Access::Read && !intent.read_only {
        permit.access = Access::Write;
    }
    let call = Call { tool, tier: Capability::Tier(permit.access), intent };
    if let Some(why) = objection(settings, &call, permit.access) {
        return Err(Refused::new(Refusal::Denied, format!("Denied: {why}.")));
    }

    let Doubts { concerns, saves } = match slot.approval {
        Approval::Declined => {
            return Err(Refused::new(Refusal::Declined, "Not run: the user declined it."));
        }
        Approval::Given => Doubts::default(),
        Approval::NotAsked | Approval::Asked { .. } => Doubts::about(settings, &call),
    };
    match (concerns.first(), settings.on_approval) {
        (None, _) => Ok(Admission::Run(permit, intent.clone())),
        (Some(concern), OnApproval::Deny) => {
            let message = format!("Denied: {concern}, and nobody is there to approve it.");
            Err(Refused::new(Refusal::Denied, message))
        }
        (Some(_), OnApproval::Park) => {
            Ok(Admission::Ask(Question { index, digest: digest(&slot.tool_use), concerns, saves }))
        }
    }
}

/// Why a call is denied though the run has all that it needs. No approval lifts this.
fn objection(settings: &Settings, call: &Call<'_>, access: Access) -> Option<String> {
    let Intent { requests, parts, .. } = call.intent;
    let is_broken = |rule: &&Capability| {
        call.aspects().chain(requests).any(|need| rule.forbids(need))
            || parts.iter().any(|part| rule.names(part))
    };
    let acts_outside = requests.iter().any(|it| !matches!(it, Capability::Read(_)))
        || parts.iter().any(|part| part.risk == Some(Risk::Outward));
    if let Some(rule) = settings.rules.deny.0.iter().find(is_broken) {
        Some(format!("a rule forbids {rule}"))
    } else if settings.autonomy.tiers().0.contains(&access) {
        Some("this run may only read".into())
    } else {
        (settings.place.copy_of.is_some() && acts_outside)
            .then(|| "this is a dry run, and the call would act outside it".into())
    }
}

/// Whether the user would be asked about it, and so can give it.
fn is_offered(rules: &Rules, need: &Capability) -> bool {
    rules.ask.0.iter().any(|rule| rule.covers(need) && rule.overlaps(need))
}

fn admit<'a>(
    settings: &Settings,
    call: CallId,
    needs: impl IntoIterator<Item = &'a Capability>,
    rules: &Rules,
) -> Result<Permit, Refused> {
    let (mut access, mut containment) = (Access::Read, Containment::InProcess);
    for need in needs {
        if !settings.grant.allows(need) && !rules.extend_grant_to(need) && !is_offered(rules, need)
        {
            let message = format!("Denied: {need} is outside what this run was granted.");
            return Err(Refused::new(Refusal::Denied, message));
        }
        if *need == Capability::Execute {
            (access, containment) = (Access::Execute, settings.place.sandbox);
            if containment == Containment::InProcess {
                let message = "Denied: commands need a sandbox, and this run has none.";
                return Err(Refused::new(Refusal::Denied, message));
            }
        }
    }
    Ok(Permit { call, access, containment })
}

/// The SHA-256 of the tool's name, a zero byte and the arguments, in hexadecimal.
fn digest(call: &ToolUse) -> String {
    let digest =
        Sha256::new().chain_update(&call.name).chain_update([0]).chain_update(&*call.arguments);
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
