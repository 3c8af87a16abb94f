//! The `request_secret` tool. The user answers it by storing the secret, which the model never sees.

use std::sync::Arc;

use flynn_core::{Capability, Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_vault::Vault;
use flynn_workspace::parse_arguments;
use serde::Deserialize;
use serde_json::json;

use crate::tool::subject;
use crate::{BoxFuture, Stop, Tool};

pub(super) struct RequestSecret(pub(super) Option<Arc<Vault>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
    why: String,
}

impl Tool for RequestSecret {
    fn spec(&self) -> ToolSpec {
        let schema = json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "why": {"type": "string"}},
            "required": ["name", "why"],
        });
        let description = "Ask the user to put a secret, such as a provider's key, in the vault. Neither you nor your commands see it.";
        ToolSpec {
            name: "request_secret".into(),
            description: description.into(),
            schema: schema.to_string(),
        }
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let Arguments { name, why } = parse_arguments(arguments)?;
        let name = flynn_vault::check_name(&name).map_err(|cause| format!("Bad name: {cause}."))?;
        let subject = subject(&format!("{name}, {why}"));
        Ok(Intent {
            subject,
            requests: vec![Capability::Secret(name)],
            read_only: true,
            ..Intent::default()
        })
    }

    fn run<'a>(&'a self, call: &'a ToolRun, _: Stop) -> BoxFuture<'a, ToolOutput> {
        let output = match (&self.0, &call.intent.requests[..]) {
            (Some(vault), [Capability::Secret(name)]) => match vault.list() {
                Ok(kept) if kept.iter().any(|(it, _)| it == name) => {
                    ToolOutput::text(format!("It is in the vault as {name}."))
                }
                Ok(_) => ToolOutput::error("The user did not store it."),
                Err(cause) => ToolOutput::error(format!("The vault cannot be read: {cause}.")),
            },
            _ => ToolOutput::error("This agent has no vault."),
        };
        Box::pin(std::future::ready(output))
    }
}
