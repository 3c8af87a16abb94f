//! The `bash` tool.

use std::sync::Arc;

use flynn_core::{Capability, Intent, Place, ToolOutput, ToolRun, ToolSpec, ToolUse};
use flynn_net::HostRule;
use flynn_sandbox::{Exit, Finished};
use flynn_workspace::parse_arguments;
use serde::Deserialize;
use serde_json::json;

use crate::denials::Ran;
use crate::sandbox::Sandbox;
use crate::tool::subject;
use crate::{BoxFuture, Stop, Tool, parse_rule, resolve_rule};

pub(super) const NAME: &str = "bash";

pub(super) struct Bash {
    pub(super) sandbox: Option<Arc<Sandbox>>,
    pub(super) place: Place,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    timeout: Option<f64>,
    background: Option<bool>,
    allow: Option<Vec<String>>,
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
                "allow": {"type": "array", "items": {"type": "string"}, "description": "Asks the user for access that the sandbox denied: host:NAME, read:PATH or write:PATH (a new path is made as a folder)"},
            },
            "required": ["command"],
        });
        let description =
            "Run a shell command. Each starts afresh in the project folder, with no stdin.";
        ToolSpec { name: NAME.into(), description: description.into(), schema: schema.to_string() }
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let Arguments { command, timeout, allow, .. } = parse_arguments(arguments)?;
        if command.trim().is_empty() {
            return Err("The command is empty.".into());
        }
        Ok(Intent {
            subject: subject(&command),
            needs: vec![Capability::Execute],
            requests: allow
                .iter()
                .flatten()
                .map(|text| self.request(text))
                .collect::<Result<_, _>>()?,
            parts: flynn_commands::parts(&command, &self.place.workspace, &self.place.temp),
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
            let Some(sandbox) = &self.sandbox else { return ToolOutput::error(super::NO_SANDBOX) };
            let output = if background == Some(true) {
                let job = sandbox.start_job(&command, &call.intent.requests).await;
                job.map(|id| {
                    ToolOutput::text(format!("Started job {id}. It ends when you finish."))
                })
            } else {
                sandbox.run(&command, &call.intent.requests, stop.fired()).await.map(report)
            };
            output.unwrap_or_else(|error| ToolOutput::error(format!("Not run: {error}.")))
        })
    }
}

impl Bash {
    fn request(&self, text: &str) -> Result<Capability, String> {
        let rule = parse_rule(text)
            .ok()
            .filter(|it| it.path().is_some() || matches!(it, Capability::Host(_)));
        let rule = rule.ok_or_else(|| {
            format!("`{}` is not host:NAME, read:PATH or write:PATH.", subject(text))
        })?;
        if matches!(&rule, Capability::Host(host) if host.parse::<HostRule>().is_ok_and(|it| it.is_perilous()))
        {
            return Err("Not run: a link-local or metadata address cannot be asked for.".into());
        }
        let request = resolve_rule(&rule, self.place.workspace.as_ref());
        self.sandbox
            .iter()
            .try_for_each(|it| it.bounds.check(&request))
            .map_err(|why| format!("Not run: {why}."))?;
        Ok(request)
    }
}

/// The command of a call to this tool.
pub(super) fn command(call: &ToolUse) -> Option<String> {
    parse_arguments::<Arguments>(&call.arguments)
        .ok()
        .filter(|_| call.name == NAME)
        .map(|it| it.command)
}

/// As a shell would give it; `None` if the runtime stopped the command.
pub(crate) fn exit_code(exit: Exit) -> Option<i32> {
    match exit {
        Exit::Code(code) => Some(code),
        Exit::Signal(signal) => Some(128 + signal),
        Exit::Stopped => None,
    }
}

fn report(ran: Ran) -> ToolOutput {
    let Finished { exit, ref output, .. } = ran.finished;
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
    with_notes(ToolOutput { exit_code: exit_code(exit), ..output }, ran)
}

pub(super) fn with_notes(mut output: ToolOutput, ran: Ran) -> ToolOutput {
    output.result.text = format!("{}{}", output.result.text, ran.notes()).into();
    output.blocked = ran.blocked;
    output
}

pub(super) fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
        Exit::Stopped => "stopped".into(),
    }
}
