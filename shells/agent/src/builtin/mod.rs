//! The tools that every agent has.

mod bash;
mod context;
mod files;
mod job;
mod secret;

use std::path::Path;
use std::sync::Arc;

use flynn_core::{Place, Rules, ToolUse};
use flynn_vault::Vault;
use flynn_workspace::{Denied, FileTool};

pub(crate) use bash::exit_code;

use crate::sandbox::Sandbox;
use crate::{Tool, denied};

/// The tools that need a sandbox.
pub(crate) const COMMAND_TOOLS: [&str; 2] = [bash::NAME, job::NAME];

const NO_SANDBOX: &str = "Not run: there is no sandbox.";

/// In the order in which they are offered. Without a sandbox, those that need one can only judge calls.
pub(crate) fn tools(
    place: &Place,
    rules: &Rules,
    sandbox: Option<Arc<Sandbox>>,
    vault: Option<Arc<Vault>>,
) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> =
        vec![Arc::new(bash::Bash { sandbox: sandbox.clone(), place: place.clone() })];
    let denied: Denied = denied(rules);
    for tool in FileTool::ALL {
        tools.push(Arc::new(files::Files {
            tool,
            workspace: (&place.workspace).into(),
            denied: denied.clone(),
        }));
    }
    tools.push(Arc::new(job::Jobs(sandbox)));
    tools.push(Arc::new(context::Context::Checkpoint));
    tools.push(Arc::new(context::Context::Rewind));
    tools.push(Arc::new(secret::RequestSecret(vault)));
    tools
}

/// Exactly what a call would do, for whoever is asked about it: the command, the diff, or else its arguments.
pub(crate) fn preview(workspace: &Path, call: &ToolUse) -> String {
    let file_tool = FileTool::ALL.into_iter().find(|tool| tool.spec().name == call.name);
    let shown = match file_tool {
        Some(tool) => tool.prepare(workspace, &call.arguments).ok().and_then(|it| it.preview()),
        None => bash::command(call),
    };
    shown.unwrap_or_else(|| call.arguments.to_string())
}
