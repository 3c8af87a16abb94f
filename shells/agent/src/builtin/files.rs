//! The file tools, run on the blocking pool.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_core::{Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_workspace::{Denied, FileTool};

use crate::{BoxFuture, Stop, Tool};

pub(super) struct Files {
    pub(super) tool: FileTool,
    pub(super) workspace: PathBuf,
    /// What a search passes over.
    pub(super) denied: Denied,
}

impl Tool for Files {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        Ok(self.tool.prepare(&self.workspace, arguments)?.intent())
    }

    fn run<'a>(&'a self, call: &'a ToolRun, stop: Stop) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            // An earlier call may have made or moved a link since this one was judged.
            let prepared = match self.tool.prepare(&self.workspace, &call.tool_use.arguments) {
                Ok(prepared) if prepared.intent().needs == call.intent.needs => prepared,
                Ok(_) => {
                    return ToolOutput::error(
                        "Not run: the path now leads somewhere else. Call it again.",
                    );
                }
                Err(why) => return ToolOutput::error(why),
            };
            let known_version = call.known_versions.values().next().cloned();
            let stopped = Arc::new(AtomicBool::new(false));
            let (flag, denied) = (stopped.clone(), self.denied.clone());
            let mut work = smol::unblock(move || {
                prepared.denying(denied).run(known_version.as_deref(), &flag)
            });
            if let Some(output) = stop.or(&mut work).await {
                return output;
            }
            stopped.store(true, Ordering::Relaxed);
            work.await
        })
    }
}
