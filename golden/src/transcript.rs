//! A run's decisions, a line each. No line holds a prompt's words, or a number that follows from their length.

use std::collections::BTreeMap;

use flynn_agent::rule_text;
use flynn_core::{
    Action, Assessment, CallId, CheckExit, Concern, Consent, Event, Finish, Mission, NoteKind,
    Outcome, Question, Record, Refusal, Response, Snapshot, Status, ToolOutput, WarningKind,
    spoken, tool_uses,
};
use flynn_replay::words::{counted, inert, one_line};

const WIDTH: usize = 100;
const NAMED_FILES: usize = 5;
const CHECKED: &str = "the check ";
pub(crate) const CHECK_FAILS: &str = "the check fails";
const STOPPED: &str = "stop: ";

/// The lines of a golden's `.txt` file, for the events that it [plays](crate::Goldens::play) to.
pub fn transcript(records: &[Record]) -> Vec<String> {
    let (mut mission, mut ids) = (Mission::default(), BTreeMap::new());
    let line = |record: &Record| {
        let line = describe(&mission, &mut ids, record);
        mission.apply(record);
        line.map(|line| inert(&line).trim_end().to_owned())
    };
    records.iter().filter_map(line).collect()
}

/// Without blank lines and spaces at the ends of lines, which editors add and remove.
pub(crate) fn parse(text: &str) -> Vec<String> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(String::from).collect()
}

/// The lines that say how a check or the run came out.
pub(crate) fn verdicts(lines: &[String]) -> impl Iterator<Item = &String> {
    lines.iter().filter(|line| line.starts_with(CHECKED) || line.starts_with(STOPPED))
}

/// The name of the status that it ends with.
pub(crate) fn status(lines: &[String]) -> Option<&str> {
    lines.last()?.strip_prefix(STOPPED)?.split(' ').next()
}

/// `ids` has the golden's number for each tool call that has started.
fn describe(
    mission: &Mission,
    ids: &mut BTreeMap<CallId, String>,
    record: &Record,
) -> Option<String> {
    let label =
        |ids: &BTreeMap<_, String>, call| ids.get(call).map_or("".into(), |id| format!("#{id} "));
    Some(match &record.event {
        Event::RunStarted { objective, .. } => format!("goal: {}", one_line(objective, WIDTH)),
        Event::RunResumed { message: None, .. } => "user resumes".into(),
        Event::RunResumed { message: Some(text), .. } => format!("user resumes: {}", quoted(text)),
        Event::RunForked(_) => "user forks the run".into(),
        Event::RunSteered { message } => format!("user says: {}", quoted(message)),
        Event::RunCancelled {} => "user cancels".into(),
        Event::ApprovalAnswered { consent: Consent::No, .. } => "user declines".into(),
        Event::ApprovalAnswered { consent: Consent::Once, .. } => "user approves".into(),
        Event::ApprovalAnswered { .. } => "user approves for good".into(),
        Event::FilesRestored(_) => "user undoes changes".into(),
        Event::FilesRecorded { snapshot, .. } => {
            format!("changed between calls: {}", files(snapshot))
        }
        Event::RunWoke {} => return None,
        Event::RunHalting { reason } => format!("halt: {}", one_line(reason, WIDTH)),
        Event::ApprovalRequested(Question { index, concerns, saves, .. }) => {
            let why = Vec::from_iter(concerns.iter().map(Concern::to_string)).join("; ");
            let saves = saves.iter().map(|rule| format!("; would save {}", rule_text(rule)));
            let why = one_line(&saves.fold(why, |all, more| all + &more), 3 * WIDTH);
            format!(
                "ask the user about {} ({why})",
                action(mission, &Action::Tool { index: *index })?
            )
        }
        Event::DispatchStart { action: Action::Model(_), .. } => "ask the model".into(),
        Event::DispatchStart { call, action: it, .. } => {
            if let Action::Tool { index } = it {
                ids.insert(*call, mission.tool_call(*index)?.0.id.clone());
            }
            format!("run {}", action(mission, it)?)
        }
        Event::DispatchRejected { action: it, reason, message, .. } => {
            format!("refuse {} ({})", action(mission, it)?, refusal(mission, it, *reason, message))
        }
        Event::DispatchStopping { call, .. } if mission.is_halting() => {
            format!("  {}is told to stop", label(ids, call))
        }
        Event::DispatchStopping { call, note, .. } => format!("  {}{note}", label(ids, call)),
        Event::DispatchEnd { call, outcome, charge } => {
            let unconfirmed = if charge.unconfirmed.tokens > 0 { ", cost unconfirmed" } else { "" };
            format!("  {}{}{unconfirmed}", label(ids, call), ended(outcome))
        }
        Event::RetryScheduled { attempt, until } => {
            format!("retry {attempt} after {:.1} s", until.ms_since(record.time) as f64 / 1e3)
        }
        Event::NoteAdded { kind, .. } => match kind {
            NoteKind::CheckFailed => "tell the model that the check failed",
            NoteKind::Repeating => "tell the model that it is repeating itself",
            NoteKind::CutOff => "tell the model that its reply was cut off",
        }
        .into(),
        Event::ImagesDropped { .. } => "drop the images".into(),
        Event::ContextRewound { keep, .. } => format!("rewind to {}", counted(*keep, "message")),
        Event::WarningRaised { kind, .. } => match kind {
            WarningKind::ContextTruncated => "warn that the server truncates the conversation",
            WarningKind::UsageMissing => "warn that the provider reports no usage",
            WarningKind::HoldExceeded => "warn that the provider billed more than was held",
        }
        .into(),
        Event::CheckRecorded { passed: true, .. } => format!("{CHECKED}passes"),
        Event::CheckRecorded { passed: false, .. } => CHECK_FAILS.into(),
        Event::OutcomeRecorded(ending) => {
            let is_over_ceiling = ending.status == Status::OutOfBudget
                && mission.tally().turns < mission.settings().limits.turns;
            let reason = if is_over_ceiling { "the ceiling was reached" } else { &ending.reason };
            format!("{STOPPED}{} ({})", ending.status.name(), one_line(reason, WIDTH))
        }
    })
}

fn action(mission: &Mission, action: &Action) -> Option<String> {
    Some(match action {
        Action::Model(_) => "to ask the model".into(),
        Action::Check => {
            format!("the check: {}", one_line(&mission.settings().check.as_ref()?.command, WIDTH))
        }
        Action::Tool { index } => {
            let (call, assessment) = mission.tool_call(*index)?;
            let name = format!("#{} {}", call.id, one_line(&call.name, WIDTH));
            match assessment {
                Assessment::Valid(it) if !it.subject.is_empty() => {
                    format!("{name}: {}", one_line(&it.subject, WIDTH))
                }
                _ => name,
            }
        }
    })
}

fn refusal(mission: &Mission, action: &Action, reason: Refusal, message: &str) -> String {
    let ceiling = mission.settings().ceiling;
    match (reason, action) {
        (Refusal::CutOff, _) => "the output limit cut it".into(),
        (Refusal::OverBudget, Action::Model(least)) => {
            let cost = mission.ledger().committed().plus(least.hold).cost;
            let passed = ceiling.cost.filter(|most| cost > *most).map(|most| most.to_string());
            let passed = passed.or(ceiling.tokens.map(|most| counted(most, "token")));
            format!("it could pass the ceiling of {}", passed.unwrap_or_default())
        }
        // What follows the first sentence is advice, such as a list of every tool.
        _ => {
            one_line(message.split(". ").next().unwrap_or(message).trim_end_matches('.'), 2 * WIDTH)
        }
    }
}

fn ended(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Model { response, .. } => reply(response),
        Outcome::Tool(output) => result(output),
        Outcome::Check(report) => match report.exit {
            CheckExit::Code(code) => format!("exit code {code}"),
            CheckExit::Stopped => "stopped".into(),
            CheckExit::NotRun => "not run".into(),
        },
        Outcome::Lost { told: None } => "lost, and safe to repeat".into(),
        Outcome::Lost { told: Some(_) } => "lost with unknown effects, and not repeated".into(),
    }
}

fn reply(Response { parts, finish, .. }: &Response) -> String {
    let said = match tool_uses(parts).count() as u64 {
        0 => quoted(&spoken(parts)),
        calls => counted(calls, "call"),
    };
    match finish {
        Finish::Complete => format!("reply: {said}"),
        Finish::Truncated => format!("reply, cut off: {said}"),
        Finish::Fault(fault) => format!("fault: {fault}"),
    }
}

fn result(output: &ToolOutput) -> String {
    let how = match (output.result.is_error, output.exit_code) {
        (false, _) => "ok".into(),
        (true, Some(code)) => format!("exit code {code}"),
        (true, None) => "failed".into(),
    };
    let denied = output.blocked.denied.iter().map(|it| one_line(&rule_text(it), WIDTH));
    let how = denied.fold(how, |how, rule| format!("{how}, denied {rule}"));
    output.snapshot.iter().fold(how, |how, snapshot| format!("{how}, changed {}", files(snapshot)))
}

fn files(snapshot: &Snapshot) -> String {
    let names: Vec<_> =
        snapshot.changes.iter().take(NAMED_FILES).map(|(path, _)| &**path).collect();
    let more = if snapshot.changes.len() > names.len() { " and more" } else { "" };
    one_line(&names.join(", "), WIDTH) + more
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, WIDTH))
}
