//! `flynn runs` and `flynn status`, and finding a run by what the user typed.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use flynn_agent::{Home, Store};
use flynn_core::{Status, Time};
use flynn_driver::{Log, LogError, RunId, Summary};
use jiff::tz::TimeZone;

use crate::failure::Failure;
use crate::terminal::{self, one_line};
use crate::{args, json, summary};

/// The run with this id or prefix; with none, the one last active in `cwd`, or else anywhere.
pub fn find(store: &Store, prefix: Option<&str>, cwd: Option<&Path>) -> Result<RunId, Failure> {
    let Some(prefix) = prefix else {
        let here = cwd.unwrap_or(".".as_ref()).canonicalize().unwrap_or_default();
        let latest = store.latest(here.to_str())?.or(store.latest(None)?);
        return latest.ok_or_else(|| Failure::usage("there are no runs yet"));
    };
    match store.starting_with(&prefix.trim().to_lowercase(), 2)?[..] {
        [run] => Ok(run),
        [one, other] => {
            Err(Failure::usage(format!("`{prefix}` fits several runs, such as {one} and {other}")))
        }
        _ => Err(Failure::usage(format!(
            "no run's id starts with `{}`; see `flynn runs`",
            one_line(prefix, 40)
        ))),
    }
}

pub fn runs(home: &Home, args: args::Runs, json: bool) -> Result<ExitCode, Failure> {
    let store = home.open_store()?;
    let ids = store.newest(if args.all { usize::MAX } else { args.limit })?;
    let unlisted = store.count()?.saturating_sub(ids.len() as u64);
    let (mut rows, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for run in ids {
        // One damaged run must not hide the others.
        match store.summary(run).and_then(|summary| summary.ok_or(LogError::NotFound(run))) {
            Ok(summary) => rows.push((state(&store, run, summary.status), summary)),
            Err(error) => code = Failure::from(error).report(false),
        }
    }

    if json {
        let rows: Vec<_> =
            rows.iter().map(|(state, summary)| json::listed(summary, name(*state))).collect();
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

fn table(rows: &[(Option<Status>, Summary)]) -> String {
    let line = |[run, status, started, spent, objective]: [&str; 5]| {
        format!("{run:<12}  {status:<13}  {started:<16}  {spent:>11}  {objective}")
    };
    let zone = TimeZone::system();
    let mut lines = vec![line(["RUN", "STATUS", "STARTED", "SPENT", "OBJECTIVE"])];
    for (state, Summary { run, started, ledger, objective, .. }) in rows {
        let spent = match ledger.spent {
            spent if spent.cost.0 > 0 => format!("{:.4}", spent.cost),
            spent => format!("{} tok", spent.tokens),
        };
        let started = local(*started, &zone);
        lines.push(line([
            &run.to_string(),
            name(*state),
            &started,
            &spent,
            &one_line(objective, 60),
        ]));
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
    let run = find(&store, args.run.as_deref(), cwd.as_deref())?;
    let mission = flynn_driver::fold(&store, run)?;
    let state = state(&store, run, mission.ending().map(|ending| ending.status));
    let reason = match (mission.ending(), state) {
        (Some(ending), _) => &ending.reason,
        (None, Some(_)) => "its process ended before the run did",
        (None, None) => "a process is working on it",
    };
    if json {
        json::print_last(&json::status(run, name(state), reason, &mission))?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = mission.settings();
    let mut text = format!("run {run} is {}: {}", name(state), one_line(reason, 1000));
    let facts = [
        ("objective", Some(one_line(mission.objective(), 400))),
        ("model", Some(settings.model.id())),
        ("folder", Some(settings.place.workspace.clone())),
        ("check", settings.check.as_ref().map(|check| one_line(&check.command, 400))),
        ("started", Some(local(mission.started(), &TimeZone::system()))),
    ];
    text.extend(facts.into_iter().filter_map(|(label, value)| Some(summary::row(label, &value?))));
    text += &summary::closing(run, state, &mission);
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
