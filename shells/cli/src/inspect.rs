//! `flynn runs` and `flynn status`.

use std::path::PathBuf;
use std::process::ExitCode;

use flynn_agent::{Home, Store};
use flynn_core::{Status, Time};
use flynn_driver::{Log, LogError, RunId, Summary};
use jiff::tz::TimeZone;

use crate::failure::Failure;
use crate::terminal::{self, one_line};
use crate::{args, find, json, summary};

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
    for (state, Summary { run, started, ledger, objective, erased, .. }) in rows {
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
            &if *erased { "(erased)".into() } else { one_line(objective, 60) },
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
    let run = find::run(&store, args.run.as_deref(), cwd.as_deref())?;
    if let Some(erased) = store.summary(run)?.filter(|summary| summary.erased) {
        return erased_status(state(&store, run, erased.status), erased, json);
    }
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

fn erased_status(state: Option<Status>, summary: Summary, json: bool) -> Result<ExitCode, Failure> {
    if json {
        json::print_last(&json::listed(&summary, name(state)))?;
    } else {
        terminal::print(&table(&[(state, summary)]))?;
    }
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
