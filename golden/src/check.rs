//! Checking and updating every golden of a folder, on all cores.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use flynn_replay::words::{inert, one_line};

use crate::diff::{first_difference, first_file_difference};
use crate::folder::Entry;
use crate::play::play;
use crate::transcript::{self, transcript, verdicts};
use crate::{Case, Error, Fixture, Goldens, Mode, Report, Verdict, live};

const CHECK_LINES: usize = 8;

impl Goldens {
    /// Compares each golden with what happens today. It writes nothing into the folder.
    pub fn check(&self, mode: Mode) -> Result<Report, Error> {
        let reworded = self.reworded()?;
        Ok(Report { cases: self.each(mode, false)?, reworded, accepted: false })
    }

    /// Accepts what happens today: the decisions, and with live tools their results and files too.
    /// A golden that needs an answer which was never recorded stays as it is.
    pub fn update(&self, mode: Mode) -> Result<Report, Error> {
        if matches!(mode, Mode::LiveModel { .. }) {
            return Err(Error::Invalid("a live model's run becomes a golden with `add`".into()));
        }
        let (reworded, cases) = (self.reworded()?, self.each(mode, true)?);
        let wording = self.wording()?;
        if self.folder.wording()?.as_ref() != Some(&wording) {
            self.folder.set_wording(&wording)?;
        }
        Ok(Report { cases, reworded, accepted: true })
    }

    fn reworded(&self) -> Result<Vec<String>, Error> {
        let today = self.wording()?;
        Ok(self
            .folder
            .wording()?
            .map_or(vec!["unknown, for want of prompts.lock".into()], |locked| {
                today.changes_since(&locked)
            }))
    }

    fn chosen(&self) -> Result<Vec<Entry>, Error> {
        let (mut entries, folder) = (self.folder.entries()?, self.folder.0.display());
        if let Some(name) = self.only.iter().find(|name| entries.iter().all(|it| it.name != **name))
        {
            return Err(Error::Invalid(format!("{folder} has no golden named `{name}`")));
        }
        if entries.is_empty() {
            return Err(Error::Invalid(format!("{folder} has no goldens")));
        }
        entries.retain(|entry| self.only.is_empty() || self.only.contains(&entry.name));
        Ok(entries)
    }

    fn each(&self, mode: Mode, accept: bool) -> Result<Vec<Case>, Error> {
        if self.policy.is_some() && mode != Mode::Recorded {
            return Err(Error::Invalid(
                "a policy is for recorded tools and a recorded model".into(),
            ));
        }
        // A mistake in the flags or the config is said once, not for each golden.
        self.rehearse(self.agent.config(), &Default::default())?;
        let entries = self.chosen()?;
        let (next, cores) =
            (AtomicUsize::new(0), thread::available_parallelism().map_or(1, usize::from));
        let work = || {
            let mine = std::iter::from_fn(|| entries.get(next.fetch_add(1, Ordering::Relaxed)));
            mine.map(|entry| self.case(entry, mode, accept)).collect::<Vec<_>>()
        };
        let mut cases: Vec<Case> = thread::scope(|scope| {
            let others: Vec<_> = (1..cores.min(entries.len())).map(|_| scope.spawn(work)).collect();
            let mine = work();
            let theirs = others
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            theirs.flatten().chain(mine).collect()
        });
        cases.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(cases)
    }

    fn case(&self, entry: &Entry, mode: Mode, accept: bool) -> Case {
        let started = flynn_agent::now();
        let mut case = Case::new(&entry.name);
        if let Err(error) = self.judge(entry, mode, accept, &mut case) {
            case.ends(Verdict::Broken, error.to_string());
        }
        case.ms = flynn_agent::now().ms_since(started);
        case
    }

    fn judge(&self, entry: &Entry, mode: Mode, accept: bool, case: &mut Case) -> Result<(), Error> {
        let fixture = entry.fixture()?;
        let expected = match entry.transcript()? {
            Some(lines) => lines,
            None if accept => Vec::new(),
            None => {
                let name = entry.transcript.display();
                return Err(Error::Files(format!(
                    "{name} is not there; `flynn golden update` writes it"
                )));
            }
        };
        if let Some(why) = live::reason_to_skip(&fixture, mode, &expected) {
            case.ends(Verdict::Skipped, why.into());
            return Ok(());
        }
        let (today, output) = match mode {
            Mode::Recorded => (None, String::new()),
            Mode::LiveTools => {
                live::with_tools(self, &fixture).map(|(it, said)| (Some(it), said))?
            }
            Mode::LiveModel { runs, at_least } => {
                return live::with_model(self, &fixture, &expected, runs, at_least, case);
            }
        };

        let played = play(self, today.as_ref().unwrap_or(&fixture))?;
        let lines = transcript(&played.records);
        if let Some((line, diff)) = first_difference(&expected, &lines) {
            (case.line, case.diff) = (Some(line), diff);
        }
        match (&today, &played.missing) {
            (Some(today), _) => compare_live(case, [&fixture, today], [&expected, &lines], &output),
            (None, Some(what)) => case.ends(Verdict::NeedsRecording, format!("it needs {what}")),
            (None, None) if case.line.is_some() => {
                case.ends(Verdict::Changed, change(&expected, &lines))
            }
            (None, None) => {}
        }
        match played.missing {
            _ if !accept || case.message.is_empty() => {}
            Some(what) => case.ends(Verdict::NeedsRecording, format!("it needs {what}")),
            None => {
                today.iter().try_for_each(|today| entry.set_fixture(today))?;
                entry.set_transcript(&lines)?;
                case.verdict = Verdict::Updated;
            }
        }
        Ok(())
    }
}

/// Each pair is as recorded, and as today.
fn compare_live(
    case: &mut Case,
    fixtures: [&Fixture; 2],
    [expected, lines]: [&[String]; 2],
    output: &str,
) {
    let [old, new] = fixtures.map(|it| it.files.as_ref().map_or("", |files| &files.end));
    // Reads that run together end in any order.
    let in_any_order = |lines: &[String]| BTreeSet::from_iter(lines.to_vec());
    if !verdicts(expected).eq(verdicts(lines)) {
        let parting = verdicts(lines).zip(verdicts(expected)).find(|(new, old)| new != old);
        let fails = parting.is_some_and(|(new, _)| new == transcript::CHECK_FAILS);
        let last: Vec<_> = output.lines().rev().filter(|_| fails).take(CHECK_LINES).collect();
        last.iter()
            .rev()
            .for_each(|line| case.diff += &format!("\n| {}", inert(&one_line(line, 200))));
        case.ends(
            Verdict::Changed,
            if fails { "the check now fails".into() } else { change(expected, lines) },
        );
    } else if let Some(diff) = first_file_difference(old, new) {
        (case.line, case.diff) = (None, diff);
        case.ends(Verdict::Changed, "the run leaves other files".into());
    } else if in_any_order(expected) != in_any_order(lines) {
        case.ends(Verdict::Passed, "checks and files are the same, but a call is not".into());
    } else {
        (case.line, case.diff) = Default::default();
    }
    let [had, has] = fixtures.map(|it| BTreeSet::from_iter(it.blocked()));
    if let Some(rule) = has.difference(&had).next() {
        case.message +=
            &inert(&format!("; it was denied {rule}, which only your own --allow gives"));
    }
}

fn change(expected: &[String], today: &[String]) -> String {
    match (transcript::status(expected), transcript::status(today)) {
        (Some(old), Some(new)) if old != new => format!("it ended {old}, and now ends {new}"),
        (Some(old), Some(_)) => format!("it goes another way, and still ends {old}"),
        _ => "it goes another way".into(),
    }
}
