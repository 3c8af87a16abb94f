//! Changed files, as lists and as coloured diffs.

use flynn_core::{Change, Snapshot};
use maud::{Markup, html};

use super::words;

/// A longer diff starts folded.
const MOST_OPEN_LINES: usize = 30;

pub fn list<'a>(files: impl IntoIterator<Item = (&'a str, Change)>) -> Markup {
    html! {
        ul.files {
            @for (path, change) in files {
                @let (word, tone) = match change {
                    Change::Created => ("created", "good"),
                    Change::Modified => ("modified", "muted"),
                    Change::Deleted => ("deleted", "bad"),
                };
                li { span class=(tone) { (word) } " " code { (path) } }
            }
        }
    }
}

/// Changes as the log holds them, in the form that [`list`] takes.
fn listed(changes: &[(String, Change)]) -> impl Iterator<Item = (&str, Change)> {
    changes.iter().map(|(path, change)| (path.as_str(), *change))
}

pub fn snapshot(snapshot: &Snapshot) -> Markup {
    html! {
        @if !snapshot.changes.is_empty() { (list(listed(&snapshot.changes))) }
        @if snapshot.unlisted > 0 {
            p.muted { "and " (words::counted(snapshot.unlisted, "more file")) }
        }
        @if !snapshot.diff.is_empty() { (diff(&snapshot.diff)) }
    }
}

/// Warns that a pass may have come from changing the check.
pub fn altered(changes: &[(String, Change)]) -> Markup {
    html! {
        @if !changes.is_empty() {
            p.warn { "The check rests on files that changed during the run:" }
            (list(listed(changes)))
        }
    }
}

fn diff(diff: &str) -> Markup {
    // Not `lines`, which would hide a change of line endings.
    let lines: Vec<&str> = diff.split_terminator('\n').collect();
    let classes: Vec<&str> = (0..lines.len()).map(|at| class(&lines, at)).collect();
    let count = |wanted| classes.iter().filter(|class| **class == wanted).count();
    html! {
        details open[lines.len() <= MOST_OPEN_LINES] {
            summary {
                "Diff " span.good { "+" (count("added")) } " " span.bad { "−" (count("removed")) }
            }
            pre.diff {
                @for (line, class) in lines.iter().zip(&classes) {
                    span class=(class) { (line) } "\n"
                }
            }
        }
    }
}

fn class(lines: &[&str], at: usize) -> &'static str {
    // A removed line can begin with `--- ` too, so a file's names are known by the hunk that follows.
    let names_from = |at: usize| {
        matches!(lines.get(at..), Some([old, new, hunk, ..])
            if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"))
    };
    match lines.get(at).and_then(|line| line.chars().next()) {
        _ if names_from(at) || names_from(at.saturating_sub(1)) => "about",
        Some('+') => "added",
        Some('-') => "removed",
        Some(' ') | None => "same",
        Some(_) => "about",
    }
}
