//! The entry for a model call, a tool call or the check: the governor's verdict, and what came of it.

use flynn_core::{
    Access, Action, CheckExit, CheckReport, Containment, Event, Finish, Outcome, Part, Record,
    Refusal, Response, ToolOutput, tool_uses,
};
use maud::{Markup, html};

use super::entry::{Entry, Mark, Voice};
use super::story::{Context, Item};
use super::{content, files, words};

pub fn admitted(item: &Item, action: &Action, access: Access, containment: Containment) -> Entry {
    let is_model = matches!(action, Action::Model(_));
    let head = html! {
        (name(action, &item.context)) " "
        @if let Some((_, Outcome::Model { response, .. })) = item.end() { (asks_for(response)) }
        span.meta {
            @if !is_model { (admission(access, containment)) " · " }
            @match item.end() {
                Some((end, _)) => (cost(item.record, end)),
                None => span.warn { "no end is recorded" },
            }
        }
    };
    let body = html! {
        (arguments(&item.context))
        @for record in &item.later {
            @if let Event::DispatchStopping { note, .. } = &record.event { (stopping(note)) }
        }
        @if let Some((_, ended)) = item.end() { (outcome(ended)) }
    };
    let entry = Entry::new(if is_model { Voice::Model } else { Voice::Call }, head).with(body);
    let Some((end, outcome)) = item.end() else { return entry };
    let names_changes = matches!(outcome, Outcome::Tool(it) if it.changed().next().is_some());
    entry
        .marked_if(Mark::Error, failed(outcome))
        .marked_if(Mark::Change, names_changes || end.event.snapshot().is_some())
}

pub fn refused(item: &Item, action: &Action, reason: Refusal, message: &str) -> Entry {
    let reason = match reason {
        Refusal::Denied => "denied",
        Refusal::Declined => "declined",
        Refusal::Invalid => "invalid",
        Refusal::CutOff => "cut off",
        Refusal::Skipped => "skipped",
        Refusal::OverBudget => "over budget",
    };
    let head = html! { (name(action, &item.context)) " " span.pill.warn { "refused: " (reason) } };
    let body = html! { (content::prose(message)) (arguments(&item.context)) };
    Entry::new(Voice::Call, head).with(body).marked_if(Mark::Refusal, true)
}

/// What is called, and on what.
pub fn name(action: &Action, context: &Context) -> Markup {
    html! {
        @match (action, context) {
            (_, Context::Tool(call, assessment)) => {
                b { (call.name) } " " (content::subject(call, assessment))
            }
            (_, Context::Check(command)) => { b { "Check" } " " code.subject { (command) } }
            (Action::Model(_), _) => b { "Model" },
            (Action::Check, _) => b { "Check" },
            (Action::Tool { .. }, _) => b { "A tool call that no reply made" },
        }
    }
}

pub fn arguments(context: &Context) -> Markup {
    html! {
        @if let Context::Tool(call, assessment) = context { (content::arguments(call, assessment)) }
    }
}

pub fn stopping(note: &str) -> Markup {
    html! { p.warn { "Told to stop: " (note) } }
}

pub fn outcome(outcome: &Outcome) -> Markup {
    match outcome {
        Outcome::Model { response, .. } => reply(response),
        Outcome::Tool(output) => tool_output(output),
        Outcome::Check(report) => check_report(report),
        Outcome::Lost { told: None } => html! { p.warn { "Interrupted, and safe to repeat." } },
        Outcome::Lost { told: Some(told) } => html! {
            p.warn { "Interrupted with unknown effects, and not repeated." }
            (content::folded("What the model was told", told))
        },
    }
}

/// So that a reply without words does not look empty.
fn asks_for(response: &Response) -> Markup {
    let calls = tool_uses(&response.parts).count() as u64;
    html! { @if calls > 0 { small.muted { "asks for " (words::counted(calls, "tool call")) } " " } }
}

fn admission(access: Access, containment: Containment) -> Markup {
    let access = match access {
        Access::Read => "read",
        Access::Write => "write",
        Access::Execute => "execute",
    };
    html! { "admitted: " (access) ", " (crate::words::confinement(containment)) }
}

/// How long a call took, what it was charged, and its exit code.
fn cost(start: &Record, end: &Record) -> Markup {
    let Event::DispatchEnd { outcome, charge, .. } = &end.event else { return html! {} };
    let exit_code = match outcome {
        Outcome::Tool(output) => output.exit_code,
        Outcome::Check(CheckReport { exit: CheckExit::Code(code), .. }) => Some(*code),
        _ => None,
    };
    html! {
        // A lost call's end is written when the run resumes, which says nothing of how long it ran.
        @if matches!(outcome, Outcome::Lost { .. }) {
            "lost"
        } @else {
            (words::duration(end.time.ms_since(start.time)))
        }
        @if charge.spent.tokens > 0 { " · " (words::amount(charge.spent)) }
        @if charge.unconfirmed.tokens > 0 {
            " · unconfirmed: up to " (words::amount(charge.unconfirmed))
        }
        @match exit_code {
            Some(0) => " · exit code 0",
            Some(code) => { " · " strong.bad { "exit code " (code) } }
            None => {}
        }
    }
}

fn failed(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Model { response, .. } => matches!(response.finish, Finish::Fault(_)),
        Outcome::Tool(output) => output.result.is_error,
        Outcome::Check(report) => report.exit != CheckExit::Code(0),
        Outcome::Lost { .. } => true,
    }
}

fn reply(Response { parts, finish, .. }: &Response) -> Markup {
    html! {
        @for part in parts {
            @match part {
                Part::Text(text) => (content::prose(text)),
                Part::Reasoning { text, .. } => (content::folded("Reasoning", text)),
                // The calls of a failed reply are never judged, so they have no entry of their own.
                Part::ToolUse(call) => @if matches!(finish, Finish::Fault(_)) {
                    (content::folded(&format!("Unfinished call to {}", call.name), &call.arguments))
                },
            }
        }
        @match finish {
            Finish::Complete => {}
            Finish::Truncated => p.warn { "The output limit cut the reply." },
            Finish::Fault(fault) => p.bad { "Failed: " (fault) },
        }
    }
}

fn tool_output(output: &ToolOutput) -> Markup {
    const REASON_WIDTH: usize = 200;
    let result = &output.result;
    let named = output.files.iter().filter_map(|file| Some((file.path.as_str(), file.change?)));
    html! {
        (content::folded("Output", &result.text))
        @if result.is_error && output.exit_code.is_none_or(|code| code == 0) {
            @let first_line = result.text.lines().next().unwrap_or_default();
            p.bad { "Failed: " (words::one_line(first_line, REASON_WIDTH)) }
        }
        @for image in &result.images { (content::image(image)) }
        @if let Some(snapshot) = &output.snapshot {
            (files::snapshot(snapshot))
        } @else if output.changed().next().is_some() {
            (files::list(named))
        }
    }
}

fn check_report(report: &CheckReport) -> Markup {
    html! {
        @match report.exit {
            CheckExit::Code(_) => {}
            CheckExit::Stopped => p.bad { "It was stopped." },
            CheckExit::NotRun => p.bad { "It could not be started." },
        }
        (content::folded("Output", &report.output))
        (files::altered(&report.altered))
        @if let Some(snapshot) = &report.snapshot { (files::snapshot(snapshot)) }
    }
}
