//! The `bash` tool.

use std::sync::Arc;

use flynn_core::{Capability, Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_sandbox::{Exit, Finished, Shell};
use flynn_workspace::parse_arguments;
use serde::Deserialize;
use serde_json::json;

use crate::tool::subject;
use crate::{BoxFuture, Stop, Tool};

pub(super) const NAME: &str = "bash";

pub(super) struct Bash(pub(super) Option<Arc<Shell>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    timeout: Option<f64>,
    background: Option<bool>,
    /// Models add it out of habit. Any other stray field, such as a folder, would change the meaning.
    #[serde(rename = "description")]
    _description: Option<String>,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let schema = json!({
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout": {"type": "number", "description": "Seconds, for a slow command"},
                "background": {"type": "boolean", "description": "Start it as a job and return at once"},
            },
            "required": ["command"],
        });
        let description =
            "Run a shell command. Each starts afresh in the project folder, with no stdin.";
        ToolSpec { name: NAME.into(), description: description.into(), schema: schema.to_string() }
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let Arguments { command, timeout, .. } = parse_arguments(arguments)?;
        if command.trim().is_empty() {
            return Err("The command is empty.".into());
        }
        Ok(Intent {
            subject: subject(&command),
            needs: vec![Capability::Execute],
            read_only: false,
            timeout_ms: timeout
                .filter(|seconds| *seconds > 0.0)
                .map(|seconds| (seconds * 1e3) as u64),
            context: None,
        })
    }

    fn run<'a>(&'a self, call: &'a ToolRun, stop: Stop) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            let Arguments { command, background, .. } =
                match parse_arguments(&call.tool_use.arguments) {
                    Ok(arguments) => arguments,
                    Err(why) => return ToolOutput::error(why),
                };
            let Some(shell) = &self.0 else { return ToolOutput::error(super::NO_SANDBOX) };
            let output = if background == Some(true) {
                let job = shell.start_job(&command).await;
                job.map(|id| {
                    ToolOutput::text(format!("Started job {id}. It ends when you finish."))
                })
            } else {
                shell.run(&command, stop.fired()).await.map(report)
            };
            output.unwrap_or_else(|error| ToolOutput::error(format!("Not run: {error}.")))
        })
    }
}

/// As a shell would give it; `None` if the runtime stopped the command.
pub(crate) fn exit_code(exit: Exit) -> Option<i32> {
    match exit {
        Exit::Code(code) => Some(code),
        Exit::Signal(signal) => Some(128 + signal),
        Exit::Stopped => None,
    }
}

fn report(Finished { exit, output }: Finished) -> ToolOutput {
    let printed = output.text.trim_end_matches('\n');
    let output = match exit {
        Exit::Code(0) if printed.is_empty() => ToolOutput::text("[exit code 0, no output]"),
        Exit::Code(0) => ToolOutput::text(printed),
        // The core adds why.
        Exit::Stopped => ToolOutput::error(printed),
        failed => {
            ToolOutput::error(format!("{printed}\n[{}]", describe(failed)).trim_start_matches('\n'))
        }
    };
    ToolOutput { exit_code: exit_code(exit), ..output }
}

pub(super) fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
        Exit::Stopped => "stopped".into(),
    }
}
