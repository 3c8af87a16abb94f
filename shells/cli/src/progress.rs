//! Events as lines for a person: each action, beside the spend so far.

use flynn_core::{
    Action, Assessment, Blocked, CheckExit, Event, Finish, Mission, NoteKind, Outcome, Record,
    Refusal, Snapshot, spoken, tool_uses,
};
use flynn_driver::RunId;
use flynn_replay::words::consented;

use crate::summary;
use crate::terminal::one_line;

const LINE_WIDTH: usize = 160;
const NAMED_FILES: usize = 5;
const CHECK_LINES: usize = 5;

/// Folds the events itself, so that each is read in the state just before it.
pub struct Progress {
    pub run: RunId,
    mission: Mission,
}

impl Progress {
    pub fn new(run: RunId, mission: Mission) -> Self {
        Self { run, mission }
    }

    /// What to show for the run's next event, if anything.
    pub fn advance(&mut self, record: &Record) -> Option<String> {
        let text = self.describe(record);
        self.mission.apply(record);
        if matches!(record.event, Event::RunStarted { .. } | Event::RunResumed { .. }) {
            return Some(summary::heading(self.run, &self.mission));
        }
        text.map(|text| self.beside_spend(&text))
    }

    pub fn mission(&self) -> &Mission {
        &self.mission
    }

    pub fn beside_spend(&self, text: &str) -> String {
        let spent = self.mission.ledger().spent;
        let spent = match self.mission.settings().ceiling.cost {
            Some(_) => format!("{:.4}", spent.cost),
            None => format!("{} tok", spent.tokens),
        };
        let spent = format!("{spent:>10}  ");
        format!("{spent}{}", text.replace('\n', &format!("\n{:1$}", "", spent.len())))
    }

    fn describe(&self, record: &Record) -> Option<String> {
        Some(match &record.event {
            Event::DispatchStart { action: it, .. } => action(&self.mission, it)?,
            Event::DispatchRejected { reason: Refusal::OverBudget, .. } => return None,
            Event::DispatchRejected { action: it, message, .. } => {
                format!(
                    "{}\n  refused: {}",
                    action(&self.mission, it)?,
                    one_line(message.trim_start_matches("Denied: "), LINE_WIDTH)
                )
            }
            Event::DispatchStopping { .. } if self.mission.is_halting() => return None,
            Event::DispatchStopping { note, .. } => format!("  {}", one_line(note, LINE_WIDTH)),
            event @ Event::DispatchEnd { outcome, .. } => {
                [ended(outcome), blocked(outcome), changed_by_command(event)]
                    .into_iter()
                    .flatten()
                    .reduce(|one, other| one + "\n" + &other)?
            }
            Event::FilesRecorded { snapshot, .. } => {
                format!("changed between calls: {}", changed(snapshot)?)
            }
            Event::FilesRestored(it) => summary::restored(it.purpose),
            Event::RunForked(it) => {
                format!("forked from run {}, into {}", it.parent, it.place.workspace)
            }
            Event::ContextRewound { .. } => "  the conversation goes back to the checkpoint".into(),
            Event::RetryScheduled { attempt, until } => {
                let seconds = until.ms_since(record.time) as f64 / 1e3;
                format!(
                    "  retry {attempt} of {} in {seconds:.1} s",
                    self.mission.settings().limits.retries
                )
            }
            Event::NoteAdded { kind, .. } => match kind {
                NoteKind::CheckFailed => "the failure goes back to the model".into(),
                NoteKind::Repeating => "the model is repeating itself, and is told so".into(),
                NoteKind::CutOff => "the output limit cut the reply; the model goes on".into(),
            },
            Event::ImagesDropped { .. } => "  trying again without the images".into(),
            Event::WarningRaised { message, .. } => format!("warning: {message}"),
            Event::ApprovalRequested(question) => {
                format!(
                    "{}\n  needs approval",
                    action(&self.mission, &Action::Tool { index: question.index })?
                )
            }
            Event::ApprovalAnswered { consent, .. } => format!("  {}", consented(*consent)),
            Event::RunCancelled {} => "stopping".into(),
            _ => return None,
        })
    }
}

/// A tool call or the check, in the state just before its verdict.
pub fn action(mission: &Mission, action: &Action) -> Option<String> {
    let (name, subject) = match action {
        Action::Model(_) => return None,
        Action::Check => ("check", &*mission.settings().check.as_ref()?.command),
        Action::Tool { index } => match mission.tool_call(*index)? {
            (call, Assessment::Valid(intent)) => (&*call.name, &*intent.subject),
            (call, Assessment::Invalid(_)) => (&*call.name, &*call.arguments),
        },
    };
    Some(format!("{}: {}", one_line(name, LINE_WIDTH), one_line(subject, LINE_WIDTH)))
}

fn changed(Snapshot { changes, unlisted, .. }: &Snapshot) -> Option<String> {
    let names: Vec<&str> =
        changes.iter().take(NAMED_FILES).map(|(path, _)| path.as_str()).collect();
    let more = match unlisted.saturating_add((changes.len() - names.len()) as u64) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!names.is_empty()).then(|| one_line(&names.join(", "), LINE_WIDTH) + &more)
}

/// A file tool's own line names its file already.
fn changed_by_command(event: &Event) -> Option<String> {
    let is_named = matches!(event, Event::DispatchEnd { outcome: Outcome::Tool(it), .. } if it.changed().next().is_some());
    changed(event.snapshot().filter(|_| !is_named)?).map(|files| format!("  changed {files}"))
}

fn blocked(outcome: &Outcome) -> Option<String> {
    let Blocked { denied, forbidden, reverted } = outcome.blocked()?;
    let denied = denied.iter().map(|grant| format!("the sandbox denied {grant}"));
    let denied = denied.chain(
        forbidden.iter().map(|it| format!("the sandbox denied {it}, which cannot be granted")),
    );
    let lines = denied
        .chain(reverted.iter().cloned())
        .map(|line| format!("  {}", one_line(&line, 2 * LINE_WIDTH)));
    lines.reduce(|one, other| one + "\n" + &other)
}

fn ended(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Model { response, .. } => match &response.finish {
            Finish::Fault(fault) if fault.kind == flynn_core::FaultKind::Stopped => None,
            Finish::Fault(fault) => Some(one_line(&fault.to_string(), 3 * LINE_WIDTH)),
            // A reply with no calls is the answer, which goes to stdout.
            _ => {
                tool_uses(&response.parts).next()?;
                let words = one_line(&spoken(&response.parts), 2 * LINE_WIDTH);
                (!words.is_empty()).then(|| format!("\"{words}\""))
            }
        },
        Outcome::Tool(output) if !output.result.is_error => None,
        Outcome::Tool(output) => Some(match output.exit_code {
            Some(code) => format!("  exit code {code}"),
            None => {
                format!("  failed: {}", one_line(output.result.text.lines().next()?, LINE_WIDTH))
            }
        }),
        Outcome::Check(report) => match report.exit {
            CheckExit::Code(0) => Some("  passed".into()),
            CheckExit::Code(code) => {
                let lines = report.output.lines().rev().filter(|line| !line.trim().is_empty());
                let last: Vec<&str> = lines.take(CHECK_LINES).collect();
                let last =
                    last.iter().rev().map(|line| format!("\n  | {}", one_line(line, LINE_WIDTH)));
                Some(format!("  failed with exit code {code}{}", last.collect::<String>()))
            }
            CheckExit::Stopped | CheckExit::NotRun => None,
        },
        Outcome::Lost { told: None } => {
            Some("a call was interrupted, and is safe to repeat".into())
        }
        Outcome::Lost { told: Some(_) } => {
            Some("a call was interrupted with unknown effects, and is not repeated".into())
        }
    }
}
