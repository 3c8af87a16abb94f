//! A run in a few lines. All of it comes from the log, none from the model's prose.

use std::fmt::Write;

use flynn_agent::rule_text;
use flynn_core::{Amount, Capability, Change, Containment, Mission, Purpose, Status};
use flynn_driver::RunId;
use flynn_replay::words::under;
pub use flynn_replay::words::{counted, timestamp};

use crate::terminal::one_line;

const MOST_FILES: usize = 20;
const PATH_WIDTH: usize = 200;

/// The first line of progress.
pub fn heading(run: RunId, mission: &Mission) -> String {
    let settings = mission.settings();
    format!(
        "run {run}: {} in {}{}, up to {}{}",
        settings.model.id(),
        if settings.place.copy_of.is_some() { "a copy of " } else { "" },
        settings.place.project(),
        ceiling(mission),
        if settings.place.sandbox == Containment::Unconfined {
            ", with commands UNCONFINED"
        } else {
            ""
        }
    )
}

/// How a run's log ends. One with no outcome is taken to have been interrupted.
pub fn ending(mission: &Mission) -> (Status, &str) {
    mission
        .ending()
        .map_or((Status::Interrupted, "it has no outcome up to here"), |it| (it.status, &it.reason))
}

/// What the run did and spent, and how to go on.
pub fn closing(run: RunId, status: Option<Status>, mission: &Mission) -> String {
    let mut text = work(mission) + &row("sealed", &format!("flynn spine verify {run}"));
    let place = &mission.settings().place;
    let has_changes = mission.tree().is_some() && changes(mission).next().is_some();
    match mission.restored() {
        _ if status.is_none() || !has_changes => {}
        None | Some(Purpose::Unmerge { .. }) if place.copy_of.is_some() => {
            text += &row("to keep it", &format!("flynn merge {run}"));
        }
        None | Some(Purpose::Redo) => text += &row("to undo", &format!("flynn undo {run}")),
        Some(_) => {}
    }
    if let Some(rule) = still_denied(mission).next() {
        let rule = rule_text(rule);
        let rule = shlex::try_quote(&rule).unwrap_or_default();
        let ways = [
            format!("flynn resume {run} --allow {rule}"),
            format!("flynn allow {rule}  (for this project)"),
        ];
        text += &rows("to grant", ways.into());
    }
    match status {
        _ if mission.pending_approval().is_some() => {
            let ways =
                [format!("flynn approve {run} [--for run|project]"), format!("flynn deny {run}")];
            text + &rows("to answer", ways.into())
        }
        Some(Status::Verified | Status::Unverified) | None => text,
        Some(Status::OutOfBudget) => {
            text + &row("to go on", &format!("flynn resume {run} {}", raises(mission)))
        }
        Some(_) => text + &row("to go on", &format!("flynn resume {run}")),
    }
}

/// What the run did and spent.
pub fn work(mission: &Mission) -> String {
    let mut text = String::new();
    let mut add = |label: &str, value: &str| text += &row(label, value);

    let altered = file_list(altered(mission));
    if !altered.is_empty() {
        add("warning", "the check rests on files that changed during the run:");
    }
    altered.iter().for_each(|file| add("", file));
    for (index, file) in file_list(changes(mission)).iter().enumerate() {
        add(if index == 0 { "changed" } else { "" }, file);
    }

    let tally = mission.tally();
    if tally.wide_changes > 0 {
        add("", "and others, which `flynn diff` shows");
    }
    mission.restored().inspect(|purpose| add("since", &restored(*purpose)));
    let denied = still_denied(mission).map(|rule| ("blocked", rule_text(rule)));
    for (label, line) in
        denied.chain(mission.blocked().reverted.iter().map(|line| ("guarded", line.clone())))
    {
        add(label, &one_line(&line, 2 * PATH_WIDTH));
    }
    let mut did =
        format!("{}, {}", counted(tally.turns, "turn"), counted(tally.tool_calls, "tool call"));
    for (count, what) in [(tally.denied, "denied"), (tally.interrupted, "interrupted")] {
        if count > 0 {
            _ = write!(did, ", {count} {what}");
        }
    }
    add("did", &did);
    if tally.commands > 0 && !mission.settings().place.snapshots {
        add(
            "ran",
            &format!(
                "{}; with no snapshots, what they changed is not known",
                counted(tally.commands, "command")
            ),
        );
    }

    let ledger = mission.ledger();
    let amount = |it| amount(mission, it);
    add("spent", &format!("{} (ceiling {})", amount(ledger.spent), ceiling(mission)));
    for (label, more) in [("unconfirmed", ledger.unconfirmed), ("held", ledger.held)] {
        if more.tokens > 0 {
            add(label, &format!("up to {} more", amount(more)));
        }
    }
    text
}

/// What the sandbox or the proxy denied its commands, and it has not been given since.
fn still_denied(mission: &Mission) -> impl Iterator<Item = &Capability> {
    let is_given = |rule: &Capability| mission.settings().rules.given().any(|given| given == rule);
    mission.blocked().denied.iter().filter(move |rule| !is_given(rule))
}

pub fn amount(mission: &Mission, amount: Amount) -> String {
    match mission.settings().model.price {
        Some(_) => format!("{:.4}, {} tokens", amount.cost, amount.tokens),
        None => format!("{} tokens", amount.tokens),
    }
}

/// What was last done with a run's changes.
pub fn restored(purpose: Purpose) -> String {
    match purpose {
        Purpose::Undo { to: 0, .. } => "its changes were undone".into(),
        Purpose::Undo { to, .. } => format!("its files were taken back to event {to}"),
        Purpose::Merge => "its changes were merged".into(),
        Purpose::Unmerge { .. } => "its merge was undone".into(),
        Purpose::Redo | Purpose::Remerge => "an undo was taken back".into(),
    }
}

/// The files that its calls changed, relative to the workspace where they are in it.
pub fn changes(mission: &Mission) -> impl Iterator<Item = (&str, &Change)> {
    let place = &mission.settings().place;
    let kept = mission.changes().iter().filter(|(path, _)| under(&place.temp, path).is_none());
    kept.map(|(path, change)| (under(&place.workspace, path).unwrap_or(path), change))
}

/// The files that the check rests on and that changed, as of its latest run.
pub fn altered(mission: &Mission) -> impl Iterator<Item = (&str, &Change)> {
    mission
        .last_check()
        .into_iter()
        .flat_map(|check| &check.altered)
        .map(|(path, change)| (&**path, change))
}

/// One further line of a summary.
pub fn row(label: &str, value: &str) -> String {
    format!("\n  {label:<12}{value}")
}

/// A row for each line, with the label on the first.
pub fn rows(label: &str, lines: Vec<String>) -> String {
    lines.iter().enumerate().map(|(at, line)| row(if at == 0 { label } else { "" }, line)).collect()
}

pub fn file_list<'a>(files: impl Iterator<Item = (&'a str, &'a Change)>) -> Vec<String> {
    noted(files.map(|(path, change)| {
        let change = match change {
            Change::Created => "created",
            Change::Modified => "modified",
            Change::Deleted => "deleted",
        };
        (path, change)
    }))
}

/// The first few paths, each with its note.
pub fn noted(mut paths: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Vec<String> {
    let first = paths.by_ref().take(MOST_FILES);
    let mut lines: Vec<String> = first
        .map(|(path, note)| {
            format!(
                "{} ({})",
                one_line(path.as_ref(), PATH_WIDTH),
                one_line(note.as_ref(), PATH_WIDTH)
            )
        })
        .collect();
    lines.extend(
        Some(paths.count())
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more; --json lists them")),
    );
    lines
}

fn ceiling(mission: &Mission) -> String {
    let ceiling = mission.settings().ceiling;
    let bounds = [
        ceiling.cost.map(|cost| cost.to_string()),
        ceiling.tokens.map(|tokens| format!("{tokens} tokens")),
    ];
    bounds.into_iter().flatten().collect::<Vec<_>>().join(" and ")
}

/// The flags that raise what stopped the run.
fn raises(mission: &Mission) -> &'static str {
    let settings = mission.settings();
    match (settings.ceiling.cost, settings.ceiling.tokens) {
        _ if mission.tally().turns >= settings.limits.turns => "--max-turns N",
        (Some(_), Some(_)) => "--max-cost USD --max-tokens N",
        (Some(_), None) => "--max-cost USD",
        (None, _) => "--max-tokens N",
    }
}
