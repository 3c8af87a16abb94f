//! `flynn bisect`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use flynn_agent::{Agent, Config, Home};
use flynn_core::{Message, Record, spoken};
use flynn_replay::{Author, Bisection, Timeline};
use flynn_travel::{Bisect, Broken};
use serde_json::json;

use super::{MOST_SHOWN_BYTES, args, changes_to_show, file_lines, files_json};
use crate::failure::{FAILED, Failure};
use crate::summary::{row, rows};
use crate::terminal::{self, one_line};
use crate::{find, json};

const OUTPUT_LINES: usize = 10;

pub fn bisect(
    home: Home,
    args: args::Bisect,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    if args.check.trim().is_empty() {
        return Err(Failure::usage("the check command is empty, so it would always pass"));
    }
    let (store, cwd) = (std::sync::Arc::new(home.open_store()?), args.here.cwd.or(cwd));
    let run = find::run(&store, args.which.run.as_deref(), cwd.as_deref())?;
    let records = find::records(&store, run)?;
    if args.good >= records.len() as u64 {
        return Err(Failure::usage(format!(
            "--good must be before the run's last event, {}",
            records.len()
        )));
    }
    let timeline = Timeline::of(&records)?;
    timeline.moments().first().ok_or(flynn_travel::Error::NoSnapshot(run))?;
    let settings = flynn_replay::state_at(&records, u64::MAX).settings().clone();
    let pass_env = [settings.place.pass_env.clone(), args.pass_env].concat();
    let search = Bisect {
        agent: &Agent::new(Config { pass_env, ..Config::default() }).log(store.clone()).home(home),
        objects: &*store,
        project: &flynn_agent::real_folder(
            cwd.as_deref().unwrap_or(settings.place.project().as_ref()),
        )
        .map_or(settings.place.project().into(), PathBuf::from),
        command: &args.check,
        timeout: args
            .timeout
            .map_or(Duration::from_millis(settings.limits.check_ms), Duration::from_secs),
        good: args.good,
    };
    let mut last_output = String::new();
    let found = search.run(&timeline, |probe| {
        terminal::tell(&format!(
            "event {}: {}",
            probe.seq,
            if probe.passed { "passes" } else { "fails" }
        ));
        last_output.clone_from(&probe.output);
    })?;

    let why = match found {
        Ok(broken) => {
            let changes =
                changes_to_show(&*store, [broken.good, broken.moment.after], [&timeline])?;
            let diff = flynn_tree::preview(&*store, &changes, MOST_SHOWN_BYTES)?;
            let (seq, (cause, words)) = (broken.moment.seq, cause(&records, &broken));
            if json {
                let (changes, output) = (files_json(&changes), broken.output);
                json::print_last(
                    &json!({"ok": true, "run": run, "seq": seq, "cause": cause, "words": words, "changes": changes, "diff": diff, "output": output}),
                )?;
            } else {
                let said = Some(one_line(&words, 600)).filter(|words| !words.is_empty());
                let text = format!(
                    "The check first fails at event {seq}, after {}",
                    one_line(&cause, 300)
                ) + &rows("model said", Vec::from_iter(said))
                    + &rows("changed", file_lines(&changes))
                    + &rows("output", tail(&broken.output))
                    + &row("to retry", &format!("flynn fork {run} --at {} \"MESSAGE\"", seq - 1));
                terminal::print(&format!("{text}\n\n{}", diff.trim_end()))?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Err(Bisection::NeverPassed) => {
            "the check passes on none of the snapshots that were tried; if it once did, give --good SEQ"
        }
        Err(_) => "the check passes on the run's last snapshot, so no step broke it",
    };
    if json {
        json::print_last(
            &json!({"ok": false, "run": run, "seq": null, "message": why, "output": last_output}),
        )?;
    }
    terminal::tell(&format!("flynn: {why}{}", rows("output", tail(&last_output))));
    Ok(FAILED.into())
}

/// What made the change, and what the model said as it asked for it.
fn cause(records: &[Record], Broken { moment, .. }: &Broken) -> (String, String) {
    let before = &records[..moment.seq as usize - 1];
    let cause = match (&moment.author, flynn_replay::deeds(before).pop()) {
        (Author::Call, Some(deed)) => format!("{}: {}", deed.kind, deed.subject),
        (Author::Unsure, _) => {
            return ("a change beside a background job, or in a crash".into(), String::new());
        }
        _ => return ("a change that the run did not make".into(), String::new()),
    };
    let mission = flynn_replay::state_at(before, u64::MAX);
    let words = mission.messages().iter().rev().find_map(|message| match message {
        Message::Assistant { parts, .. } => Some(spoken(parts)),
        _ => None,
    });
    (cause, words.unwrap_or_default())
}

fn tail(output: &str) -> Vec<String> {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(OUTPUT_LINES)..]
        .iter()
        .map(|line| one_line(line, 200))
        .collect()
}
