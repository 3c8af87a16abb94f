//! `flynn demo`: the real commands on a scratch project, with a recording for a model.

mod closing;
mod layout;
mod recording;
mod scratch;
mod stage;
mod story;

use std::process::ExitCode;

use serde_json::json;

use self::scratch::Scratch;
use self::stage::Stage;
use self::story::{CHAPTERS, Story};
use crate::failure::{FAILED, Failure};
use crate::{json, terminal};

const OPENING: &str = "\
This is flynn at work on a scratch project. The model is a recording: its replies are fixed in \
advance, and its tokens are estimates that nobody is billed for. The loop, the tools, the sandbox \
and every result below are real.";

pub fn run(json: bool) -> Result<ExitCode, Failure> {
    let scratch = Scratch::enter()?;
    let mut story = Story::new(&scratch, Stage::new(scratch.home(), json));
    story.stage.say(OPENING)?;

    let mut chapters = Vec::new();
    let mut fault = None;
    for (number, chapter) in (1..).zip(&CHAPTERS) {
        story.stage.show(&layout::heading(&format!("{number}. {}", chapter.title)))?;
        let result = (chapter.play)(&mut story);
        let words = result.as_deref().unwrap_or_else(Failure::message);
        chapters.push(json!({
            "name": chapter.name,
            "ok": result.is_ok(),
            "result": words,
            "commands": story.stage.take_commands(),
        }));
        if result.is_err() {
            fault = Some(format!("chapter {number} of the demo went wrong: {words}"));
            break;
        }
        story.stage.conclude(words)?;
    }

    let runs = story.run.zip(story.fork).filter(|_| fault.is_none());
    let next = runs.map(|(run, fork)| closing::commands(&scratch, run, fork)).unwrap_or_default();
    if json {
        json::print_last(&json!({
            "ok": fault.is_none(),
            "folder": scratch.root(),
            "run": story.run,
            "fork": story.fork,
            "chapters": chapters,
            "next": next,
        }))?;
    }
    if let Some(fault) = fault {
        terminal::tell(&format!("\nflynn: {fault}\nIts files are in {}", scratch.root()));
        return Ok(FAILED.into());
    }
    story.stage.show(&closing::text(&scratch, &next))?;
    Ok(ExitCode::SUCCESS)
}
