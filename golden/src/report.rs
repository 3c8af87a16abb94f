//! What a check or an update found.

use std::fmt;

use flynn_core::{Amount, Status};
use flynn_driver::RunId;
use flynn_replay::words::{counted, inert};
use serde::Serialize;

/// How all the goldens came out. It displays as the report that the command prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In the order of their names.
    pub cases: Vec<Case>,
    /// The prompts and tools whose words have changed since the last update.
    pub reworded: Vec<String>,
    /// Whether it was an update.
    pub accepted: bool,
}

/// How one golden came out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// Its file's name, without `.toml`.
    pub name: String,
    /// In a word.
    pub verdict: Verdict,
    /// In a sentence; empty for a plain pass.
    pub message: String,
    /// The first line of its transcript that differs, from 1.
    pub line: Option<usize>,
    /// The lines around the first difference: `-` as expected, `+` as today.
    pub diff: String,
    /// Its runs with a live model.
    pub trials: Vec<Trial>,
    /// How long it took.
    pub ms: u64,
}

/// A golden's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing that is compared has changed.
    Passed,
    /// Something has.
    Changed,
    /// The run now waits for an answer that was never recorded.
    NeedsRecording,
    /// It could not be read or run.
    Broken,
    /// It had changed, and the change was accepted.
    Updated,
    /// It cannot be run in this mode.
    Skipped,
}

/// One run with a live model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Its id in the agent's log.
    pub run: RunId,
    /// How it ended.
    pub status: Status,
    /// Why.
    pub reason: String,
    /// Whether it ended as the recording did.
    pub passed: bool,
    /// All that counted against its ceiling.
    pub spent: Amount,
}

impl Verdict {
    /// Whether it should fail a build.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Changed | Self::NeedsRecording | Self::Broken)
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Changed => "changed",
            Self::NeedsRecording => "needs re-recording",
            Self::Broken => "broken",
            Self::Updated => "updated",
            Self::Skipped => "skipped",
        }
    }
}

impl Case {
    pub(crate) fn new(name: &str) -> Self {
        let (message, line, diff, trials, ms) = Default::default();
        Self { name: name.into(), verdict: Verdict::Passed, message, line, diff, trials, ms }
    }

    pub(crate) fn ends(&mut self, verdict: Verdict, message: String) {
        (self.verdict, self.message) = (verdict, inert(&message));
    }
}

impl Report {
    /// Whether none failed, and at least one ran. Reworded prompts fail nothing.
    pub fn passed(&self) -> bool {
        self.cases.iter().all(|case| !case.verdict.is_failure())
            && self.count(Verdict::Skipped) < self.cases.len()
    }

    /// The goldens with this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    /// Every run with a live model.
    pub fn trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.cases.iter().flat_map(|case| &case.trials)
    }

    pub(crate) fn rewording(&self) -> Option<String> {
        let names = (!self.reworded.is_empty()).then(|| inert(&self.reworded.join(", ")))?;
        let advice = if self.accepted { "accepted" } else { "only --live-model shows the effect" };
        Some(format!("reworded: {names} ({advice})"))
    }
}

/// The pass rate and the cost.
pub(crate) fn tally<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> String {
    let (all, passed) = (trials.clone().count(), trials.clone().filter(|it| it.passed).count());
    let spent = trials.fold(Amount::default(), |sum, trial| sum.plus(trial.spent));
    let cost = if spent.cost.0 > 0 { format!("{:.4} and ", spent.cost) } else { String::new() };
    let (rate, tokens) = (100 * passed / all.max(1), counted(spent.tokens, "token"));
    format!("{passed} of {} passed ({rate}%), for {cost}{tokens}", counted(all as u64, "run"))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Verdict::{Broken, Changed, NeedsRecording, Passed, Skipped, Updated};
        for case in self.cases.iter().filter(|case| !case.message.is_empty()) {
            let place = case.line.map_or(String::new(), |line| format!(" at line {line}"));
            let (name, verdict) = (inert(&case.name), case.verdict.words());
            writeln!(f, "{name}: {verdict}{place}: {}", case.message)?;
            if !case.diff.is_empty() {
                writeln!(f, "    {}\n", case.diff.replace('\n', "\n    "))?;
            }
        }
        self.rewording().map_or(Ok(()), |line| writeln!(f, "{line}"))?;
        if self.trials().next().is_some() {
            writeln!(f, "in all: {}", tally(self.trials()))?;
        }
        let counts = [Passed, Updated, Changed, NeedsRecording, Broken, Skipped]
            .map(|verdict| (self.count(verdict), verdict.words()));
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, words)| format!("{count} {words}")).collect();
        write!(f, "{}: {}", counted(self.cases.len() as u64, "golden"), counts.join(", "))
    }
}
