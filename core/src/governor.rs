//! Admits a call or refuses it. Whatever the grant does not cover is denied.

use alloc::format;
use alloc::vec::Vec;

use crate::{Assessment, CallId, Capability, Containment, Intent, Refusal, Settings, Text};

/// Proof that a call was admitted. Only this module makes one, and no effect is built without it.
#[derive(Debug)]
pub(crate) struct Permit {
    call: CallId,
    containment: Containment,
}

impl Permit {
    pub(crate) fn call(&self) -> CallId {
        self.call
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

pub(crate) fn admit_model(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Model(settings.model.id())])
}

pub(crate) fn admit_check(settings: &Settings, call: CallId) -> Result<Permit, Refused> {
    admit(settings, call, [&Capability::Execute])
}

pub(crate) fn admit_tool(
    settings: &Settings,
    call: CallId,
    name: &str,
    assessment: &Assessment,
) -> Result<(Permit, Intent), Refused> {
    if !settings.tools.iter().any(|tool| tool.name == name) {
        let names: Vec<&str> = settings.tools.iter().map(|tool| tool.name.as_str()).collect();
        let message = format!("There is no such tool. The tools are: {}.", names.join(", "));
        return Err(Refused::new(Refusal::Invalid, message));
    }
    match assessment {
        Assessment::Invalid(why) => Err(Refused::new(Refusal::Invalid, why.clone())),
        Assessment::Valid(intent) => {
            let tool = Capability::Tool(name.into());
            let permit = admit(settings, call, [&tool].into_iter().chain(&intent.needs))?;
            Ok((permit, intent.clone()))
        }
    }
}

fn admit<'a>(
    settings: &Settings,
    call: CallId,
    needs: impl IntoIterator<Item = &'a Capability>,
) -> Result<Permit, Refused> {
    let mut containment = Containment::InProcess;
    for need in needs {
        if !settings.grant.allows(need) {
            let message = format!("Denied: {need} is outside what this run was granted.");
            return Err(Refused::new(Refusal::Denied, message));
        }
        if *need == Capability::Execute {
            containment = settings.place.sandbox;
            if containment == Containment::InProcess {
                let message = "Denied: commands need a sandbox, and this run has none.";
                return Err(Refused::new(Refusal::Denied, message));
            }
        }
    }
    Ok(Permit { call, containment })
}
