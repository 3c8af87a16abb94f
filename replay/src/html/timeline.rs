//! Every event in order, each with its number and a way to fork from it.

use flynn_core::{Action, Event};
use maud::{Markup, html};

use super::entry::Mark;
use super::story::{Item, Story};
use super::{event, words};

/// In a longer list, the style has the browser lay out only what is on the screen.
const MOST_LAID_OUT: usize = 300;
const FILTERS: [(Mark, &str); 3] =
    [(Mark::Refusal, "Refusals"), (Mark::Error, "Errors"), (Mark::Change, "Changes")];

pub fn section(run: &str, story: &Story) -> Markup {
    // The command is pasted into a shell, and a stranger's file can name its run anything.
    let is_plain =
        (1..=64).contains(&run.len()) && run.bytes().all(|it| it.is_ascii_alphanumeric());
    let run = if is_plain { run } else { "RUN" };
    html! {
        section #timeline {
            h2 { "Timeline" }
            p.muted { "Select an event's number for a link to it, and the command that forks from it." }
            (search())
            @if let Some((parent, seq)) = story.mission.parent() {
                details.inherited {
                    summary { (words::counted(seq, "event")) " inherited from " code { (parent) } }
                    (list(run, &story.inherited))
                }
            }
            (list(run, &story.items))
        }
    }
}

/// Hidden until the script shows it, since it does nothing without.
fn search() -> Markup {
    html! {
        div #search role="search" hidden {
            input #query type="search" placeholder="Search ( / )" aria-label="Search the timeline"
                autocomplete="off";
            @for (mark, label) in FILTERS {
                label { input type="checkbox" value=(mark.class()) autocomplete="off"; (label) }
            }
            output #count for="query" {}
        }
    }
}

fn list(run: &str, items: &[Item]) -> Markup {
    html! { ol.long[items.len() > MOST_LAID_OUT] { @for it in items { (item(run, it)) } } }
}

fn item(run: &str, item: &Item) -> Markup {
    let (seq, entry) = (item.record.seq, event::entry(item));
    html! {
        li id=(seq) class=(entry.classes()) {
            @for record in &item.later { span.anchor id=(record.seq) {} }
            a.seq href={ "#" (seq) } { (seq) }
            div.entry { p.head { (entry.head) } " " (entry.body) }
            div.fork { p { (words::moment(item.record.time)) } (fork_commands(run, item)) }
        }
    }
}

fn fork_commands(run: &str, item: &Item) -> Markup {
    let command = |label: &str, seq: u64| {
        html! { p { (label) " " code { "flynn fork " (run) " --at " (seq) } } }
    };
    let before = match &item.record.event {
        Event::DispatchStart { action: Action::Model(_), .. } => "Before the reply",
        Event::DispatchStart { .. } => "Before it ran",
        _ => "From here",
    };
    html! {
        (command(before, item.record.seq))
        @if let Some((end, _)) = item.end() { (command("After it", end.seq)) }
    }
}
