//! `flynn goal` and `flynn resume`.

use std::io::{self, IsTerminal};
use std::process::{self, ExitCode};
use std::sync::Arc;

use async_signal::{Signal, Signals};
use flynn_agent::{Agent, Config, Handle, Home, Report, Run, RunId, Store, Update};
use flynn_core::Status;

use crate::args::{Goal, Resume};
use crate::failure::{Failure, INTERRUPTED, exit_code};
use crate::progress::Progress;
use crate::{find, json, summary, terminal};

pub fn goal(home: Home, goal: Goal, flags: Config, json: bool) -> Result<ExitCode, Failure> {
    let config = flags.or(home.load_config()?);
    let objective = objective(goal)?;
    let store = Arc::new(home.open_store()?);
    let run = Agent::new(config).log(store.clone()).home(home).goal(&objective)?;
    drive(run, &store, json)
}

pub fn resume(home: Home, resume: Resume, flags: Config, json: bool) -> Result<ExitCode, Failure> {
    // With `--last`, the one word that follows is the message.
    let (run, message) =
        if resume.last { (None, resume.run) } else { (resume.run, resume.message) };
    if resume.last && message.as_ref().is_some_and(|word| word.parse::<RunId>().is_ok()) {
        return Err(Failure::usage("give a run's id or --last, not both"));
    }
    let store = Arc::new(home.open_store()?);
    let run = find::run(&store, run.as_deref(), flags.cwd.as_deref())?;
    let agent = Agent::new(Config::default()).log(store.clone()).home(home);
    drive(agent.resume(run, message.as_deref(), flags)?, &store, json)
}

/// Stdin is read only when nothing else gives the objective, so an idle pipe never blocks a run.
fn objective(goal: Goal) -> Result<String, Failure> {
    let text = match (goal.file, goal.objective) {
        (Some(file), _) => flynn_agent::read_text(&file),
        (None, Some(objective)) if objective != "-" => return Ok(objective),
        (None, None) if io::stdin().is_terminal() => {
            return Err(Failure::usage("give an objective: flynn goal \"fix the failing test\""));
        }
        (None, _) => flynn_agent::read_text_from(io::stdin(), "stdin"),
    };
    text.map_err(Failure::usage)
}

fn drive(run: Run, store: &Store, json: bool) -> Result<ExitCode, Failure> {
    let id = run.id();
    cancel_on_signals(run.handle()).map_err(Failure::usage)?;
    let run = if json { with_json_events(run) } else { with_progress(run) };
    let (status, reason, mission) = match run.wait() {
        Ok(Report { status, reason, mission, .. }) => (status, reason, mission),
        // The log failed. The report comes from what it does hold.
        Err(error) => match flynn_driver::fold(store, id) {
            Ok(mission) => (Status::Failed, error.to_string(), mission),
            Err(_) => return Err(error.into()),
        },
    };

    if json {
        json::print_last(&json::result(id, status.name(), &reason, &mission))?;
    } else {
        let answer = mission.answer().trim();
        let printed = if answer.is_empty() { Ok(()) } else { terminal::print(answer) };
        let closing = summary::closing(id, Some(status), &mission);
        terminal::tell(&format!(
            "\n{}: {}{closing}",
            status.name(),
            terminal::one_line(&reason, 1000)
        ));
        printed?;
    }
    Ok(exit_code(status))
}

fn with_progress(run: Run) -> Run {
    let mut progress = Progress::new(run.id(), run.mission().clone());
    run.watch(move |update| {
        if let Update::Event(record) = update
            && let Some(text) = progress.advance(record)
        {
            terminal::tell(&text);
        }
    })
}

fn with_json_events(run: Run) -> Run {
    let (id, handle) = (run.id(), run.handle());
    run.watch(move |update| {
        // With nobody reading, the run stops spending.
        if let Update::Event(record) = update
            && json::print(&json::event(id, record)).is_err()
        {
            handle.cancel();
        }
    })
}

/// The first signal stops the run in good order. The second leaves at once, which the run survives as
/// a crash. It has its own thread because the run's can be blocked on a reader that has paused.
fn cancel_on_signals(handle: Handle) -> io::Result<()> {
    let mut signals = smol::stream::block_on(Signals::new([Signal::Int, Signal::Term])?);
    std::thread::Builder::new().spawn(move || {
        signals.next();
        handle.cancel();
        signals.next();
        process::exit(INTERRUPTED.into())
    })?;
    Ok(())
}
