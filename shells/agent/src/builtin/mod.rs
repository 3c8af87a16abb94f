//! The tools that every agent has.

mod bash;
mod context;
mod files;
mod job;

use std::path::Path;
use std::sync::Arc;

use flynn_sandbox::Shell;
use flynn_workspace::FileTool;

pub(crate) use bash::exit_code;

use crate::Tool;

/// The tools that need a sandbox.
pub(crate) const COMMAND_TOOLS: [&str; 2] = [bash::NAME, job::NAME];

/// In the order in which they are offered. Without a shell, none that runs a command.
pub(crate) fn tools(workspace: &Path, shell: Option<&Arc<Shell>>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
    for tool in FileTool::ALL {
        tools.push(Arc::new(files::Files { tool, workspace: workspace.into() }));
    }
    if let Some(shell) = shell {
        tools.insert(0, Arc::new(bash::Bash(shell.clone())));
        tools.push(Arc::new(job::Jobs(shell.clone())));
    }
    tools.push(Arc::new(context::Context::Checkpoint));
    tools.push(Arc::new(context::Context::Rewind));
    tools
}
