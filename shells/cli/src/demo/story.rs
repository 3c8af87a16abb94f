//! The chapters. Each runs real commands, and fails unless what it goes on to claim is so.

use std::fs;
use std::process::ExitCode;

use flynn_core::{Event, Outcome, Record, Status, ToolOutput};
use flynn_driver::{Log, RunId};

use super::recording::{GOAL, OTHER_WAY, WRONG_TURN};
use super::scratch::{CHECK, OUTSIDE, SOURCE, Scratch};
use super::stage::Stage;
use crate::failure::{FAILED, Failure, exit_code};
use crate::find;
use crate::summary::row;

const RECORD: &str = "../record.cbor";
const FORGED: &str = "../forged.cbor";
const FORK: &str = "../fork";
const OK: ExitCode = ExitCode::SUCCESS;

pub struct Chapter {
    pub name: &'static str,
    pub title: &'static str,
    pub play: fn(&mut Story<'_>) -> Shown,
}

/// What a chapter has shown, or how it went wrong.
type Shown = Result<String, Failure>;

pub const CHAPTERS: [Chapter; 8] = [
    Chapter { name: "project", title: "A project with a failing test", play: project },
    Chapter { name: "goal", title: "A fix, verified", play: goal },
    Chapter { name: "refusal", title: "An action refused", play: refusal },
    Chapter { name: "record", title: "A sealed record", play: record },
    Chapter { name: "tampering", title: "A tampered copy", play: tampering },
    Chapter { name: "fork", title: "A fork", play: fork },
    Chapter { name: "bisect", title: "A bisect", play: bisect },
    Chapter { name: "undo", title: "An undo", play: undo },
];

pub struct Story<'a> {
    scratch: &'a Scratch,
    pub stage: Stage,
    pub run: Option<RunId>,
    pub fork: Option<RunId>,
}

impl<'a> Story<'a> {
    pub fn new(scratch: &'a Scratch, stage: Stage) -> Self {
        Self { scratch, stage, run: None, fork: None }
    }

    fn latest_in(&self, folder: &str) -> Option<RunId> {
        find::run_here(&self.stage.store().ok()?, None, Some(folder.as_ref())).ok()
    }

    fn records(&self, run: Option<RunId>) -> Result<Vec<Record>, Failure> {
        find::records(&self.stage.store()?, started(run)?)
    }

    fn show_tests(&mut self, output: &str) -> Result<(), Failure> {
        self.stage.ran(&CHECK.split(' ').collect::<Vec<_>>(), output)
    }
}

fn project(story: &mut Story<'_>) -> Shown {
    let tests = &story.scratch.first_tests;
    story.show_tests(tests)?;
    require(tests.matches("FAIL").count() == 1, "the project does not fail exactly one test")?;
    Ok(format!("{SOURCE} has a bug: it takes every fourth year for a leap year."))
}

fn goal(story: &mut Story<'_>) -> Shown {
    let args = ["goal", GOAL, "--verify", CHECK, "--max-tokens", "50000"];
    let ran = story.stage.flynn(&args, exit_code(Status::Verified));
    story.run = story.latest_in(".");
    ran?;
    story.stage.flynn(&["diff", "--last"], OK)?;
    require(!story.scratch.is_as_made(SOURCE), "the run changed nothing")?;
    Ok("flynn ran the check itself. Only that makes a run verified.".into())
}

fn refusal(story: &mut Story<'_>) -> Shown {
    require(story.scratch.is_as_made(OUTSIDE), "the file outside the project was changed")?;
    let records = story.records(story.run)?;
    let refused = records.iter().find_map(|record| match &record.event {
        Event::DispatchRejected { message, .. } => Some((record.seq, message)),
        _ => None,
    });
    let (seq, why) = refused.ok_or_else(|| Failure::failed("no call was refused"))?;
    let denied = tool_outputs(&records).find(|(at, it)| *at > seq && it.result.is_error);
    let (later, denied) = denied.ok_or_else(|| Failure::failed("the command was not denied"))?;

    story.stage.say(&format!(
        "The model tried twice to write {OUTSIDE}, which is outside the project. flynn refused \
         the edit before it ran, and the kernel stopped the command. From the log:"
    ))?;
    let error = denied.result.text.lines().next().unwrap_or_default();
    let rows = row(&format!("event {seq}"), why) + &row(&format!("event {later}"), error);
    story.stage.say(rows.trim_start_matches('\n'))?;
    Ok("The file is unchanged.".into())
}

fn record(story: &mut Story<'_>) -> Shown {
    story.stage.flynn(&["spine", "verify", "--last"], OK)?;
    Ok("Each step was signed and on disk before it took effect.".into())
}

fn tampering(story: &mut Story<'_>) -> Shown {
    story.stage.flynn(&["spine", "export", "--last", "--out", RECORD], OK)?;
    let key = story.stage.store()?.keys()?.secret.public().to_string();
    let verify = |file| ["spine", "verify", "--file", file, "--key", &key];
    require(story.stage.succeeds(&verify(RECORD))?, "the untouched record does not verify")?;

    // A name of the same length leaves the file well formed, so only the seal can tell.
    let (real, forged) = (b"dispatch.rejected", b"dispatch.stopping");
    let mut bytes = fs::read(RECORD).map_err(Failure::failed)?;
    let at = bytes.windows(real.len()).position(|it| it == real);
    let at = at.ok_or_else(|| Failure::failed("the record has no refusal"))?;
    bytes[at..at + forged.len()].copy_from_slice(forged);
    fs::write(FORGED, bytes).map_err(Failure::failed)?;

    story
        .stage
        .say("That file verifies. In a copy, the demo now renames the refusal to hide it.")?;
    story.stage.flynn(&verify(FORGED), FAILED.into())?;
    Ok("The copy is rejected. An auditor needs only the file and the public key.".into())
}

fn fork(story: &mut Story<'_>) -> Shown {
    let records = story.records(story.run)?;
    let unchanged = tool_outputs(&records).take_while(|(_, it)| it.snapshot.is_none()).last();
    let at = unchanged.map_or(1, |(seq, _)| seq).to_string();
    story.stage.say(&format!(
        "At event {at} the model had read the file and changed nothing. A fork goes back there, \
         with the conversation and the files, to try another way."
    ))?;
    let args = ["fork", "--last", "--at", &at, "--into", FORK, OTHER_WAY];
    let ran = story.stage.flynn(&args, exit_code(Status::CheckFailed));
    story.fork = story.latest_in(FORK);
    ran?;
    Ok("The model claims success, but it broke a test, and flynn does not take its word. A live \
        model would get the failure back and try again."
        .into())
}

fn bisect(story: &mut Story<'_>) -> Shown {
    let records = story.records(story.fork)?;
    let wrong_turn = tool_outputs(&records)
        .find(|(_, it)| it.snapshot.as_ref().is_some_and(|it| it.diff.contains(WRONG_TURN)));
    let (seq, _) = wrong_turn.ok_or_else(|| Failure::failed("the fork made no wrong turn"))?;
    story.stage.say("Which of the fork's edits broke the year 2000?")?;
    let (fork, check) = (started(story.fork)?.to_string(), format!("{CHECK} 2000"));
    let output = story.stage.flynn(&["bisect", &fork, "--check", &check], OK)?;
    require(output.contains(&format!("fails at event {seq},")), "bisect named another step")?;
    Ok("flynn found the step by running that test on copies of its own snapshots.".into())
}

fn undo(story: &mut Story<'_>) -> Shown {
    story.stage.flynn(&["undo", &started(story.run)?.to_string(), "--yes"], OK)?;
    story.show_tests(&story.scratch.test()?)?;
    require(story.scratch.is_as_made(SOURCE), "the undo did not restore the file")?;
    Ok(format!("{SOURCE} is as it was, byte for byte, with its bug."))
}

fn tool_outputs(records: &[Record]) -> impl Iterator<Item = (u64, &ToolOutput)> {
    records.iter().filter_map(|record| match &record.event {
        Event::DispatchEnd { outcome: Outcome::Tool(output), .. } => Some((record.seq, output)),
        _ => None,
    })
}

fn started(run: Option<RunId>) -> Result<RunId, Failure> {
    run.ok_or_else(|| Failure::failed("the run is not in the store"))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::failed(otherwise)) }
}
