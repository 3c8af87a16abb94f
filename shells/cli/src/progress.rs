//! Events as lines for a person: each action, beside the spend so far.

use flynn_core::{
    Action, Assessment, CheckExit, Event, Finish, Mission, NoteKind, Outcome, Record, Refusal,
    spoken, tool_uses,
};
use flynn_driver::RunId;

use crate::summary;
use crate::terminal::one_line;

const LINE_WIDTH: usize = 160;
const CHECK_LINES: usize = 5;

/// Folds the events itself, so that each is read in the state just before it.
pub struct Progress {
    run: RunId,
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
        let spent = self.mission.ledger().spent;
        let spent = match self.mission.settings().ceiling.cost {
            Some(_) => format!("{:.4}", spent.cost),
            None => format!("{} tok", spent.tokens),
        };
        let spent = format!("{spent:>10}  ");
        text.map(|text| {
            format!("{spent}{}", text.replace('\n', &format!("\n{:1$}", "", spent.len())))
        })
    }

    fn describe(&self, record: &Record) -> Option<String> {
        Some(match &record.event {
            Event::DispatchStart { action, .. } => self.action(action)?,
            Event::DispatchRejected { reason: Refusal::OverBudget, .. } => return None,
            Event::DispatchRejected { action, message, .. } => {
                format!("{}\n  refused: {}", self.action(action)?, one_line(message, LINE_WIDTH))
            }
            Event::DispatchStopping { .. } if self.mission.is_halting() => return None,
            Event::DispatchStopping { note, .. } => format!("  {}", one_line(note, LINE_WIDTH)),
            Event::DispatchEnd { outcome, .. } => ended(outcome)?,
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
            Event::RunCancelled {} => "stopping".into(),
            _ => return None,
        })
    }

    fn action(&self, action: &Action) -> Option<String> {
        let (name, subject) = match action {
            Action::Model(_) => return None,
            Action::Check => ("check", &*self.mission.settings().check.as_ref()?.command),
            Action::Tool { index } => match self.mission.tool_call(*index)? {
                (call, Assessment::Valid(intent)) => (&*call.name, &*intent.subject),
                (call, Assessment::Invalid(_)) => (&*call.name, &*call.arguments),
            },
        };
        Some(format!("{}: {}", one_line(name, LINE_WIDTH), one_line(subject, LINE_WIDTH)))
    }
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
