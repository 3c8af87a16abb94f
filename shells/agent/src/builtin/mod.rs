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

const NO_SANDBOX: &str = "Not run: there is no sandbox.";

/// In the order in which they are offered. Without a shell, those that need one can only judge calls.
pub(crate) fn tools(workspace: &Path, shell: Option<Arc<Shell>>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(bash::Bash(shell.clone()))];
    for tool in FileTool::ALL {
        tools.push(Arc::new(files::Files { tool, workspace: workspace.into() }));
    }
    tools.push(Arc::new(job::Jobs(shell)));
    tools.push(Arc::new(context::Context::Checkpoint));
    tools.push(Arc::new(context::Context::Rewind));
    tools
}
