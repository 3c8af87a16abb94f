//! Admits a call or refuses it. Whatever the grant does not cover is denied.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use sha2::{Digest, Sha256};

use crate::turn::{Approval, Slot};
use crate::{
    Access, Assessment, Autonomy, CallId, Capability, Containment, Grant, Intent, Refusal,
    Settings, Text, ToolUse,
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
    /// The user must approve the call with this digest first.
    Ask(String),
}

pub(crate) fn admit_model(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Model(settings.model.id())], &Grant::default())
}

pub(crate) fn admit_check(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Execute], &Grant::default())
}

pub(crate) fn admit_tool(
    settings: &Settings,
    call: CallId,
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
    let mut needs = [&tool].into_iter().chain(&intent.needs);
    let mut permit = admit(settings, call, needs.clone(), &settings.ask)?;
    if permit.access == Access::Read && !intent.read_only {
        permit.access = Access::Write;
    }
    let beyond_autonomy = match settings.autonomy {
        Autonomy::ReadOnly if permit.access != Access::Read => {
            return Err(Refused::new(Refusal::Denied, "Denied: this run may only read."));
        }
        Autonomy::Ask => permit.access != Access::Read,
        Autonomy::Edit => permit.access == Access::Execute,
        Autonomy::ReadOnly | Autonomy::Auto => false,
    };
    match slot.approval {
        Approval::Declined => {
            Err(Refused::new(Refusal::Declined, "Not run: the user declined it."))
        }
        Approval::NotAsked | Approval::Asked { .. }
            if beyond_autonomy || needs.any(|need| settings.ask.is_reached_by(need)) =>
        {
            Ok(Admission::Ask(digest(&slot.tool_use)))
        }
        _ => Ok(Admission::Run(permit, intent.clone())),
    }
}

/// `approvable` is what a person could allow besides the grant.
fn admit<'a>(
    settings: &Settings,
    call: CallId,
    needs: impl IntoIterator<Item = &'a Capability>,
    approvable: &Grant,
) -> Result<Permit, Refused> {
    let (mut access, mut containment) = (Access::Read, Containment::InProcess);
    for need in needs {
        if !settings.grant.allows(need) && !approvable.allows(need) {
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
