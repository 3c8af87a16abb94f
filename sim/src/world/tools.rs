//! The world's tools and its check.

use flynn_core::{
    Assessment, Blocked, CallId, Capability, CheckExit, CheckReport, ContextMove, Image, Input,
    Intent, Outcome, ToolOutput, ToolUse,
};
use serde::Deserialize;

use super::World;
use crate::checkers::Verdict;
use crate::shell::Command;
use crate::terms::only_reads;
use crate::{CheckEnd, Observation, ToolEnd};

#[derive(Deserialize)]
struct Arguments {
    n: u64,
    path: Option<String>,
    #[serde(default)]
    name: String,
}

pub(super) fn assess(call: &ToolUse) -> Assessment {
    let Ok(Arguments { n, path, name }) = serde_json::from_str(&call.arguments) else {
        return Assessment::Invalid("Bad arguments.".into());
    };
    let needs = match (&*call.name, path) {
        ("read", Some(path)) => vec![Capability::Read(path)],
        ("write", Some(path)) => vec![Capability::Write(path)],
        ("bash", _) => vec![Capability::Execute],
        ("deploy" | "checkpoint" | "rewind", _) => Vec::new(),
        _ => return Assessment::Invalid("Bad call.".into()),
    };
    let context = match &*call.name {
        "checkpoint" => Some(ContextMove::Checkpoint { name }),
        "rewind" => Some(ContextMove::Rewind { name, note: format!("Note {n}.").into() }),
        _ => None,
    };
    let read_only = only_reads(&call.name);
    let command = Command::of(&call.name, &call.arguments);
    let (parts, requests) = (command.parts(), command.wants);
    Assessment::Valid(Intent { needs, requests, parts, read_only, context, ..Intent::default() })
}

/// Few enough that the same comes again.
fn blocked(call: CallId) -> Blocked {
    let denied = vec![Capability::Host(format!("{}.test", call % 3))];
    Blocked {
        forbidden: Vec::new(),
        denied,
        reverted: call.is_multiple_of(2).then(|| "a hook".into()).into_iter().collect(),
    }
}

/// It starts with the call's arguments, so that a checker can tell whose it is.
fn output(call: &ToolUse, end: ToolEnd) -> ToolOutput {
    let padding = if end == ToolEnd::Large { " \"é\"".repeat(500) } else { String::new() };
    let mut output = ToolOutput::text(format!("{}{padding}", call.arguments));
    output.result.is_error = end == ToolEnd::Error;
    output.result.images.extend(
        (end == ToolEnd::Image)
            .then(|| Image { media_type: "image/png".into(), base64: "AAAA".into() }),
    );
    output
}

impl World {
    pub(super) fn end_tool(&mut self, index: usize, end: ToolEnd) -> Verdict {
        let Some(process) = self.process.as_mut().filter(|it| !it.tools.is_empty()) else {
            return Ok(());
        };
        let (call, tool_use) = process.tools.remove(index % process.tools.len());
        self.books.observe(&Observation::ToolEnded {
            name: &tool_use.name,
            arguments: &tool_use.arguments,
        })?;
        let changed = end == ToolEnd::Changed && !only_reads(&tool_use.name);
        let snapshot = changed.then(|| self.change_files());
        let blocked = if end == ToolEnd::Blocked { blocked(call) } else { Blocked::default() };
        let output = ToolOutput { snapshot, blocked, ..output(&tool_use, end) };
        self.deliver(Input::Done(call, Outcome::Tool(output)))
    }

    pub(super) fn end_check(&mut self, end: CheckEnd) -> Verdict {
        let Some(process) = &mut self.process else { return Ok(()) };
        let Some(call) = process.check.take() else { return Ok(()) };
        let exit = match end {
            CheckEnd::Pass | CheckEnd::PassChanged => CheckExit::Code(0),
            CheckEnd::Fail if process.stopping.contains(&call) => CheckExit::Stopped,
            CheckEnd::Fail | CheckEnd::Blocked => CheckExit::Code(1),
            CheckEnd::NotRun => CheckExit::NotRun,
        };
        self.books.observe(&Observation::CheckEnded { passed: exit == CheckExit::Code(0) })?;
        let snapshot = (end == CheckEnd::PassChanged).then(|| self.change_files());
        let blocked = if end == CheckEnd::Blocked { blocked(call) } else { Blocked::default() };
        let report = CheckReport { snapshot, blocked, ..report(exit) };
        self.deliver(Input::Done(call, Outcome::Check(report)))
    }

    /// What calls that outlive their process will say, too late.
    pub(super) fn strand(&mut self, tools: Vec<(CallId, ToolUse)>, check: Option<CallId>) {
        let late = tools
            .iter()
            .map(|(call, it)| Input::Done(*call, Outcome::Tool(output(it, ToolEnd::Ok))));
        let passed = |call| Input::Done(call, Outcome::Check(report(CheckExit::Code(0))));
        self.echoes.extend(late.chain(check.map(passed)));
    }
}

fn report(exit: CheckExit) -> CheckReport {
    let (altered, snapshot, blocked) = Default::default();
    CheckReport { exit, output: "The check's output.".into(), altered, snapshot, blocked }
}
