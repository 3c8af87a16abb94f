//! A run as its progress was shown, with each event's number and what was said.

use std::fmt::Write;

use flynn_core::{Event, Finish, Mission, Outcome, Record, spoken, tool_uses};
use flynn_driver::RunId;

use crate::progress::Progress;
use crate::summary;
use crate::terminal::one_line;

const NUMBER_WIDTH: usize = 7;
const MESSAGE_WIDTH: usize = 2_000;

/// `cut` says that the run goes on past these records.
pub(super) fn render(run: RunId, records: &[Record], full: bool, cut: bool) -> String {
    let mut progress = Progress::new(run, Mission::default());
    let mut text = String::new();
    let forks = records.iter().filter_map(|record| match &record.event {
        Event::RunForked(fork) => Some(fork.parent.parse().unwrap_or(run)),
        _ => None,
    });
    let mut owners = forks.chain([run]);
    for record in records {
        if matches!(record.event, Event::RunStarted { .. } | Event::RunForked(_)) {
            progress.run = owners.next().unwrap_or(run);
        }
        let shown = progress.advance(record);
        let more =
            besides(&record.event, shown.is_some(), full).map(|more| progress.beside_spend(&more));
        let lines = [shown, more].into_iter().flatten().collect::<Vec<_>>().join("\n");
        for (at, line) in lines.lines().enumerate() {
            let number = if at == 0 { record.seq.to_string() } else { String::new() };
            _ = writeln!(text, "{number:>5}{:1$}{line}", "", NUMBER_WIDTH - 5);
        }
    }

    let mission = progress.mission();
    let (status, reason) = summary::ending(mission);
    text += &match mission.ending() {
        None if cut => {
            format!("\nat event {}, the run is working{}", mission.seq(), summary::work(mission))
        }
        _ => format!("\n{}: {}{}", status.name(), one_line(reason, 1000), summary::work(mission)),
    };
    text
}

/// What progress leaves out, since the user had typed it or would see it at the end.
fn besides(event: &Event, has_line: bool, full: bool) -> Option<String> {
    let message = |who: &str, words: &str| match full {
        true => format!("{who}:\n{}", quoted(words)),
        false => format!("{who}: {}", one_line(words, MESSAGE_WIDTH)),
    };
    let (line, output) = match event {
        Event::RunStarted { objective: words, .. }
        | Event::RunResumed { message: Some(words), .. }
        | Event::RunSteered { message: words } => return Some(message("you", words)),
        Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. } => {
            let is_answer = !matches!(response.finish, Finish::Fault(_))
                && tool_uses(&response.parts).next().is_none();
            return is_answer.then(|| message("answer", &spoken(&response.parts)));
        }
        Event::OutcomeRecorded(ending) => {
            return Some(format!("stopped: {}", ending.status.name()));
        }
        Event::DispatchEnd { outcome: Outcome::Tool(output), .. } => {
            ((!has_line).then(|| "  done".to_owned()), &output.result.text)
        }
        Event::DispatchEnd { outcome: Outcome::Check(report), .. } => (None, &report.output),
        _ => return None,
    };
    let diff = event.snapshot().map_or("", |snapshot| &snapshot.diff);
    let details =
        [&**output, diff].into_iter().filter(|it| full && !it.trim().is_empty()).map(quoted);
    Some(line.into_iter().chain(details).collect::<Vec<_>>().join("\n"))
        .filter(|text| !text.is_empty())
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("  | {line}")).collect::<Vec<_>>().join("\n")
}
