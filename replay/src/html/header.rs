//! The run at a glance: what was asked, how it ended, what it cost and what it changed.

use flynn_core::Mission;
use maud::{Markup, html};

use super::story::Story;
use super::{content, files, words};

/// The whole objective is in the timeline.
const OBJECTIVE_WIDTH: usize = 240;
const MOST_OPEN_FILES: usize = 12;

pub fn heading(run: &str, story: &Story) -> Markup {
    let mission = &story.mission;
    let (settings, ledger) = (mission.settings(), mission.ledger());
    let ((status, tone), reason) = match mission.ending() {
        Some(ending) => (words::status(ending.status), ending.reason.as_str()),
        None => (("Unfinished", "warn"), "it was still working, or its process died"),
    };
    html! {
        header {
            p.muted {
                "flynn run " code { (run) }
                @if let Some((parent, seq)) = mission.parent() {
                    ", forked from " code { (parent) } " at " a href={ "#" (seq) } { "event " (seq) }
                }
            }
            h1 dir="auto" { (words::one_line(mission.objective(), OBJECTIVE_WIDTH)) }
            p { strong.pill.(tone) { (status) } " " (reason) }
            dl.facts {
                div { dt { "Model" } dd { (settings.model.id()) } }
                div {
                    dt { "Folder" }
                    dd { (settings.place.workspace) }
                    @if let Some(original) = &settings.place.copy_of {
                        dd.muted { "a dry run, on a copy of " (original) }
                    }
                }
                div { dt { "Started" } dd { (words::moment(mission.started())) } }
                div {
                    dt { "Spent" }
                    dd { (words::amount(ledger.spent)) }
                    dd.muted { (words::ceiling(settings.ceiling)) }
                    @for (label, more) in [("unconfirmed", ledger.unconfirmed), ("held", ledger.held)] {
                        @if more.tokens > 0 { dd.muted { (label) ": up to " (words::amount(more)) } }
                    }
                }
                div { dt { "Did" } dd { (did(mission)) } }
                div { dt { "Worked for" } dd { (words::duration(story.working_ms)) } }
            }
        }
    }
}

fn did(mission: &Mission) -> String {
    let tally = mission.tally();
    let mut did =
        vec![words::counted(tally.turns, "turn"), words::counted(tally.tool_calls, "tool call")];
    for (count, what) in [(tally.denied, "denied"), (tally.interrupted, "interrupted")] {
        if count > 0 {
            did.push(format!("{count} {what}"));
        }
    }
    did.join(", ")
}

pub fn answer(mission: &Mission) -> Markup {
    html! {
        @if !mission.answer().trim().is_empty() {
            section { h2 { "Answer" } (content::prose(mission.answer())) }
        }
    }
}

pub fn changed_files(story: &Story) -> Markup {
    let mission = &story.mission;
    let (place, tally) = (&mission.settings().place, mission.tally());
    let kept =
        mission.changes().iter().filter(|(path, _)| words::under(&place.temp, path).is_none());
    let changes: Vec<_> = kept
        .map(|(path, change)| (words::under(&place.workspace, path).unwrap_or(path), *change))
        .collect();
    let (first, rest) = changes.split_at(changes.len().min(MOST_OPEN_FILES));
    let altered = mission.last_check().map_or(&[][..], |check| &check.altered);
    html! {
        section {
            h2 { "Changed files" }
            @if first.is_empty() {
                p.muted { "The log lists none." }
            } @else {
                (files::list(first.iter().copied()))
            }
            @if !rest.is_empty() {
                details {
                    summary { (words::counted(rest.len() as u64, "more file")) }
                    (files::list(rest.iter().copied()))
                }
            }
            @if tally.wide_changes > 0 {
                p.muted {
                    (words::counted(tally.wide_changes, "call"))
                    " changed more files than the log lists."
                }
            }
            @if tally.commands > 0 && !place.snapshots {
                p.muted { "Files that commands changed are not listed." }
            }
            @if let Some(purpose) = mission.restored() {
                p { (words::restoration(purpose)) "." }
            }
            (files::altered(altered))
        }
    }
}
