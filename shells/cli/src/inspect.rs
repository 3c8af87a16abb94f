//! `flynn runs` and `flynn status`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use flynn_agent::{Agent, Config, Home, Store};
use flynn_core::{Status, Time};
use flynn_driver::{Log, LogError, RunId, Summary};
use flynn_replay::words::confinement;
use jiff::tz::TimeZone;

use crate::failure::Failure;
use crate::terminal::{self, one_line};
use crate::{approval, args, find, json, summary, travel};

const MOST_INDENTS: usize = 8;

struct Row {
    state: Option<Status>,
    summary: Summary,
    label: Option<String>,
}

impl Row {
    fn read(store: &Store, run: RunId) -> Result<Self, LogError> {
        let summary = store.summary(run)?.ok_or(LogError::NotFound(run))?;
        Ok(Self { state: state(store, run, summary.status), label: store.label(run)?, summary })
    }

    fn to_json(&self) -> json::Object {
        json::listed(&self.summary, name(self.state), self.label.as_deref())
    }
}

pub fn runs(home: &Home, args: args::Runs, json: bool) -> Result<ExitCode, Failure> {
    let store = home.open_store()?;
    let ids = store.newest(if args.all { usize::MAX } else { args.limit })?;
    let unlisted = store.count()?.saturating_sub(ids.len() as u64);
    let (mut rows, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for run in ids {
        // One damaged run must not hide the others.
        match Row::read(&store, run) {
            Ok(row) => rows.push(row),
            Err(error) => code = Failure::from(error).report(false),
        }
    }

    if json {
        let rows: Vec<_> = rows.iter().map(Row::to_json).collect();
        json::print_last(&rows)?;
    } else if rows.is_empty() && unlisted == 0 {
        terminal::tell("There are no runs yet. Start one with: flynn goal \"...\"");
    } else {
        terminal::print(&table(&rows))?;
    }
    if unlisted > 0 {
        terminal::tell(&format!("{unlisted} older runs are not listed; --all lists them."));
    }
    Ok(code)
}

/// Each fork goes below its parent, if that is listed.
fn table(rows: &[Row]) -> String {
    let line = |[run, status, started, spent, objective]: [&str; 5]| {
        format!("{run:<12}  {status:<13}  {started:<16}  {spent:>11}  {objective}")
    };
    let listed: BTreeSet<RunId> = rows.iter().map(|row| row.summary.run).collect();
    let mut forks = BTreeMap::<Option<RunId>, Vec<&Row>>::new();
    for row in rows {
        let parent = row.summary.parent.map(|(run, _)| run).filter(|run| listed.contains(run));
        forks.entry(parent).or_default().push(row);
    }

    let zone = TimeZone::system();
    let mut lines = vec![line(["RUN", "STATUS", "STARTED", "SPENT", "OBJECTIVE"])];
    let mut pending: Vec<_> =
        forks.remove(&None).into_iter().flatten().rev().map(|row| (row, 0)).collect();
    while let Some((Row { state, summary, label }, depth)) = pending.pop() {
        let spent = match summary.ledger.spent {
            spent if spent.cost.0 > 0 => format!("{:.4}", spent.cost),
            spent => format!("{} tok", spent.tokens),
        };
        let label = label.as_ref().map(|label| format!("[{label}] ")).unwrap_or_default();
        let what = match summary.parent {
            Some((_, at)) if depth > 0 => {
                format!("{}└─ {label}fork at {at}", "   ".repeat(depth.min(MOST_INDENTS) - 1))
            }
            _ if summary.erased => "(erased)".into(),
            Some((parent, at)) => {
                format!("{label}fork of {parent} at {at}: {}", one_line(&summary.objective, 30))
            }
            None => label + &one_line(&summary.objective, 60),
        };
        lines.push(line([
            &summary.run.to_string(),
            name(*state),
            &local(summary.started, &zone),
            &spent,
            &what,
        ]));
        // The newest is first here, and so comes off the stack last.
        pending.extend(
            forks.remove(&Some(summary.run)).into_iter().flatten().map(|row| (row, depth + 1)),
        );
    }
    lines.join("\n")
}

pub fn status(
    home: &Home,
    args: args::Status,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let store = home.open_store()?;
    let run = find::run(&store, args.run.as_deref(), cwd.as_deref())?;
    let row = Row::read(&store, run)?;
    if row.summary.erased {
        if json { json::print_last(&row.to_json()) } else { terminal::print(&table(&[row])) }?;
        return Ok(ExitCode::SUCCESS);
    }
    let mission = flynn_driver::fold(&store, run)?;
    let state = state(&store, run, mission.ending().map(|ending| ending.status));
    let reason = match (mission.ending(), state) {
        (Some(ending), _) => &ending.reason,
        (None, Some(_)) => "its process ended before the run did",
        (None, None) => "a process is working on it",
    };
    let agent = Agent::new(Config::default()).home(home.clone());
    // A snapshot that is gone must not hide the rest.
    let omitted = mission
        .tree()
        .and_then(|tree| flynn_tree::omissions(&store, tree.parse().ok()?).ok())
        .unwrap_or_default();
    if json {
        let status = json::status(run, name(state), row.label.as_deref(), reason, &mission);
        json::print_last(
            &status
                .and([("left_out", travel::noted_json(&omitted))])
                .and(approval::to_json(&agent, &mission)),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = mission.settings();
    let mut text = format!("run {run} is {}: {}", name(state), one_line(reason, 1000));
    let facts = [
        ("objective", Some(one_line(mission.objective(), 400))),
        ("model", Some(settings.model.id())),
        ("label", row.label),
        ("fork of", mission.parent().map(|(parent, at)| format!("{parent}, at event {at}"))),
        (
            if settings.place.copy_of.is_some() { "copy of" } else { "folder" },
            Some(settings.place.project().into()),
        ),
        ("check", settings.check.as_ref().map(|check| one_line(&check.command, 400))),
        (
            "commands",
            Some(confinement(settings.place.sandbox).into())
                .filter(|_| mission.tally().commands > 0),
        ),
        ("started", Some(local(mission.started(), &TimeZone::system()))),
    ];
    text.extend(facts.into_iter().filter_map(|(label, value)| Some(summary::row(label, &value?))));
    text += &summary::rows("left out", travel::noted_lines(&omitted));
    text += &summary::closing(run, state, &mission);
    text += &approval::describe(&agent, &mission);
    if !mission.answer().is_empty() {
        text += &format!("\n\n{}", mission.answer().trim());
    }
    terminal::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// `None` for a run that is working. One that has not stopped and has no owner was interrupted.
fn state(store: &Store, run: RunId, recorded: Option<Status>) -> Option<Status> {
    recorded.or_else(|| (!store.is_leased(run)).then_some(Status::Interrupted))
}

fn name(state: Option<Status>) -> &'static str {
    state.map_or("running", Status::name)
}

fn local(time: Time, zone: &TimeZone) -> String {
    zone.to_datetime(summary::timestamp(time)).strftime("%Y-%m-%d %H:%M").to_string()
}
