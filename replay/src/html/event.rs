//! The entry for each kind of event.

use flynn_core::{Action, Consent, Ending, Event, NoteKind, Question, Settings, Snapshot, Status};
use maud::{Markup, html};

use super::entry::{Entry, Mark, Voice};
use super::story::{Context, Item};
use super::{call, content, files, words};

pub fn entry(item: &Item) -> Entry {
    let user = |did: &str| Entry::new(Voice::User, html! { b { (did) } });
    let runtime = |says: &str| Entry::new(Voice::Runtime, html! { (says) });
    match &item.record.event {
        Event::RunStarted { objective, settings, .. } => user("The user set the goal")
            .with(html! { (content::prose(objective)) (in_force(settings)) }),
        Event::RunResumed { message, settings } => user("The user resumed the run").with(html! {
            @if let Some(message) = message { (content::prose(message)) }
            @if let Some(settings) = settings { (in_force(settings)) }
        }),
        Event::RunForked(fork) => user("The user forked the run").with(html! {
            p {
                "From " code { (fork.parent) } " into " code { (fork.place.workspace) }
                ". The ledger starts afresh, with " (words::ceiling(fork.ceiling)) "."
            }
        }),
        Event::RunSteered { message } => user("The user said").with(content::prose(message)),
        Event::RunCancelled {} => user("The user cancelled the run"),
        Event::RunWoke {} => runtime("A deadline or the end of a wait came"),
        Event::RunHalting { reason } => {
            runtime(&format!("The run cannot go on: {reason}")).marked_if(Mark::Error, true)
        }
        Event::FilesRecorded { .. } if matches!(item.context, Context::Baseline) => {
            runtime("The files were recorded as a baseline")
        }
        Event::FilesRecorded { snapshot, job_ran } => edits(snapshot, *job_ran),
        Event::FilesRestored(restoration) => user(&words::restoration(restoration.purpose))
            .with(html! { p { "In " code { (restoration.folder) } } })
            .marked_if(Mark::Change, true),
        Event::ApprovalRequested(Question { index, concerns, .. }) => {
            let name = call::name(&Action::Tool { index: *index }, &item.context);
            Entry::new(Voice::Call, html! { (name) " " span.pill.plain { "needs approval" } })
                .with(html! { @for concern in concerns { p { "Because " (concern.to_string()) } } })
                .with(call::arguments(&item.context))
        }
        Event::ApprovalAnswered { request, consent, .. } => {
            let head = html! {
                b { "The user " (crate::words::consented(*consent)) }
                " " a href={ "#" (request) } { "request " (request) }
            };
            Entry::new(Voice::User, head).marked_if(Mark::Refusal, *consent == Consent::No)
        }
        Event::DispatchStart { action, access, containment, .. } => {
            call::admitted(item, action, *access, *containment)
        }
        Event::DispatchRejected { action, reason, message, .. } => {
            call::refused(item, action, *reason, message)
        }
        // In a sound log, these two are part of their call's entry.
        Event::DispatchStopping { call, note, .. } => {
            runtime(&format!("Call {call} is not in flight")).with(call::stopping(note))
        }
        Event::DispatchEnd { call, outcome, .. } => {
            runtime(&format!("Call {call} ended, but was not in flight"))
                .with(call::outcome(outcome))
                .marked_if(Mark::Error, true)
        }
        Event::RetryScheduled { attempt, until } => {
            let wait = words::duration(until.ms_since(item.record.time));
            runtime(&format!("Retry {attempt} in {wait}"))
        }
        Event::NoteAdded { kind, text } => runtime(match kind {
            NoteKind::CheckFailed => "The failure goes back to the model",
            NoteKind::Repeating => "The model is repeating itself, and is told so",
            NoteKind::CutOff => "The output limit cut the reply; the model goes on",
        })
        .with(content::folded("Note", text)),
        Event::ImagesDropped { note } => {
            runtime("Trying again without the images").with(content::folded("Note", note))
        }
        Event::ContextRewound { keep, note } => {
            let kept = words::counted(*keep, "message");
            runtime(&format!("The model rewound the conversation to its first {kept}"))
                .with(content::prose(note))
        }
        Event::WarningRaised { message, .. } => {
            Entry::new(Voice::Runtime, html! { span.warn { "Warning: " (message) } })
        }
        Event::CheckRecorded { passed, .. } => {
            let (says, tone) = if *passed { ("passed", "good") } else { ("failed", "bad") };
            Entry::new(Voice::Runtime, html! { strong.(tone) { "The check " (says) } })
        }
        Event::OutcomeRecorded(ending) => stopped(ending),
    }
}

fn edits(snapshot: &Snapshot, job_ran: bool) -> Entry {
    let who = if job_ran { "The user, or the run itself," } else { "The user" };
    Entry::new(Voice::User, html! { b { (who) " changed files" } })
        .with(files::snapshot(snapshot))
        .marked_if(Mark::Change, true)
}

fn stopped(Ending { status, reason, .. }: &Ending) -> Entry {
    let (name, tone) = words::status(*status);
    Entry::new(Voice::Runtime, html! { strong.pill.(tone) { (name) } " " span { (reason) } })
        .marked_if(Mark::Error, matches!(status, Status::Failed | Status::CheckFailed))
}

/// The base URL and the system prompt stay out: a page is made to be passed on.
fn in_force(settings: &Settings) -> Markup {
    html! {
        p.meta {
            (settings.model.id()) " · " (words::ceiling(settings.ceiling))
            @if let Some(check) = &settings.check { " · check: " code { (check.command) } }
        }
    }
}
