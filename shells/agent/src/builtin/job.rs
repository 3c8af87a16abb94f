//! The `job` tool, for commands that `bash` started in the background.

use std::sync::Arc;

use flynn_core::{Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_sandbox::{Exit, Finished, JobId, JobState, Output, Shell};
use flynn_workspace::parse_arguments;
use serde::Deserialize;
use serde_json::json;

use super::bash::{describe, with_notes};
use crate::sandbox::Sandbox;
use crate::tool::subject;
use crate::{BoxFuture, Stop, Tool};

pub(super) const NAME: &str = "job";

pub(super) struct Jobs(pub(super) Option<Arc<Sandbox>>);

enum Action {
    List,
    Read(JobId),
    Stop(JobId),
}

impl Action {
    fn parse(arguments: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Arguments {
            action: String,
            id: Option<u32>,
        }
        let Arguments { action, id } = parse_arguments(arguments)?;
        match (action.as_str(), id.map(JobId)) {
            ("list", _) => Ok(Self::List),
            ("read", Some(id)) => Ok(Self::Read(id)),
            ("stop", Some(id)) => Ok(Self::Stop(id)),
            _ => Err("The action must be `list`, or `read` or `stop` with an `id`.".into()),
        }
    }
}

impl Tool for Jobs {
    fn spec(&self) -> ToolSpec {
        let schema = json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": ["list", "read", "stop"]},
                "id": {"type": "integer"},
            },
            "required": ["action"],
        });
        let description = "List background jobs, read one's new output, or stop one.";
        ToolSpec { name: NAME.into(), description: description.into(), schema: schema.to_string() }
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let (subject, read_only) = match Action::parse(arguments)? {
            Action::List => ("list".into(), true),
            Action::Read(id) => (format!("read {id}"), true),
            Action::Stop(id) => (format!("stop {id}"), false),
        };
        Ok(Intent { subject, read_only, ..Intent::default() })
    }

    fn run<'a>(&'a self, call: &'a ToolRun, _: Stop) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            let Some(sandbox) = &self.0 else { return ToolOutput::error(super::NO_SANDBOX) };
            match Action::parse(&call.tool_use.arguments) {
                Ok(Action::List) => list(&sandbox.shell),
                Ok(Action::Read(id)) => report(sandbox, id, sandbox.shell.read_job(id)),
                Ok(Action::Stop(id)) => report(sandbox, id, sandbox.shell.stop_job(id).await),
                Err(why) => ToolOutput::error(why),
            }
        })
    }
}

fn list(shell: &Shell) -> ToolOutput {
    let jobs = shell.jobs().into_iter();
    let lines: Vec<String> =
        jobs.map(|job| format!("{} {}", label(job.id, job.state), subject(&job.command))).collect();
    ToolOutput::text(if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") })
}

fn report(sandbox: &Sandbox, id: JobId, job: Option<(JobState, Output)>) -> ToolOutput {
    match job {
        Some((state, output)) => {
            let text =
                ToolOutput::text(format!("{}\n{}", label(id, state), output.text).trim_end());
            with_notes(
                text,
                sandbox.judge_job(Finished { exit: Exit::Stopped, output, exceeded: None }),
            )
        }
        None => ToolOutput::error(format!(
            "There is no job {id}. Jobs do not outlive a stop or crash of the run."
        )),
    }
}

fn label(id: JobId, state: JobState) -> String {
    match state {
        JobState::Running => format!("[job {id}: running]"),
        JobState::Ended(exit) => format!("[job {id}: {}]", describe(exit)),
    }
}
