//! A run in a few lines. All of it comes from the log, none from the model's prose.

use std::fmt::Write;

use flynn_core::{Amount, Change, Mission, Status, Time};
use flynn_driver::RunId;
use jiff::Timestamp;

use crate::terminal::one_line;

const MOST_FILES: usize = 20;
const PATH_WIDTH: usize = 200;

/// The first line of progress.
pub fn heading(run: RunId, mission: &Mission) -> String {
    let settings = mission.settings();
    format!(
        "run {run}: {} in {}, up to {}",
        settings.model.id(),
        settings.place.workspace,
        ceiling(mission)
    )
}

/// What the run did and spent, and how to go on.
pub fn closing(run: RunId, status: Option<Status>, mission: &Mission) -> String {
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
    let mut did =
        format!("{}, {}", counted(tally.turns, "turn"), counted(tally.tool_calls, "tool call"));
    for (count, what) in [(tally.denied, "denied"), (tally.interrupted, "interrupted")] {
        if count > 0 {
            _ = write!(did, ", {count} {what}");
        }
    }
    add("did", &did);
    if tally.commands > 0 {
        add(
            "ran",
            &format!(
                "{}; files that commands change are not listed",
                counted(tally.commands, "command")
            ),
        );
    }

    let ledger = mission.ledger();
    let amount = |amount: Amount| match mission.settings().model.price {
        Some(_) => format!("{:.4}, {} tokens", amount.cost, amount.tokens),
        None => format!("{} tokens", amount.tokens),
    };
    add("spent", &format!("{} (ceiling {})", amount(ledger.spent), ceiling(mission)));
    for (label, more) in [("unconfirmed", ledger.unconfirmed), ("held", ledger.held)] {
        if more.tokens > 0 {
            add(label, &format!("up to {} more", amount(more)));
        }
    }
    add("sealed", &format!("{} events: flynn spine verify {run}", mission.seq()));
    match status {
        Some(Status::Verified | Status::Unverified) | None => {}
        Some(Status::OutOfBudget) => {
            add("to go on", &format!("flynn resume {run} {}", raises(mission)))
        }
        Some(_) => add("to go on", &format!("flynn resume {run}")),
    }
    text
}

/// The files that tools reported changing, relative to the workspace where they are in it.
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

fn under<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// One further line of a summary.
pub fn row(label: &str, value: &str) -> String {
    format!("\n  {label:<12}{value}")
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_nanosecond(time.0.into()).unwrap_or_default()
}

fn file_list<'a>(files: impl Iterator<Item = (&'a str, &'a Change)>) -> Vec<String> {
    let mut lines: Vec<String> = files
        .map(|(path, change)| {
            let change = match change {
                Change::Created => "created",
                Change::Modified => "modified",
                Change::Deleted => "deleted",
            };
            format!("{} ({change})", one_line(path, PATH_WIDTH))
        })
        .collect();
    if lines.len() > MOST_FILES {
        let more = lines.split_off(MOST_FILES).len();
        lines.push(format!("and {more} more; --json lists them all"));
    }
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

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
