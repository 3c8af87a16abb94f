//! `flynn goal` and `flynn resume`.

use std::io::{self, IsTerminal};
use std::process::{self, ExitCode};
use std::sync::Arc;

use async_signal::{Signal, Signals};
use flynn_agent::{Agent, Config, Handle, Home, Report, Run, RunId, Store, Update};
use flynn_core::{OnApproval, Status};

use crate::args::{Goal, Resume};
use crate::failure::{Failure, INTERRUPTED, exit_code};
use crate::progress::Progress;
use crate::{approval, find, json, project, summary, terminal, travel};

const MOST_LABEL_LETTERS: usize = 64;

/// Makes the agent of a goal or a fork, so that a caller can bring its own model.
pub type NewAgent = fn(Config) -> Agent;

/// What the flags of a run ask for.
#[derive(Clone)]
pub struct Flags {
    pub config: Config,
    pub label: Option<String>,
}

impl Flags {
    pub fn or(self, base: Self) -> Self {
        Self { config: self.config.or(base.config), label: self.label.or(base.label) }
    }
}

pub fn goal(
    home: Home,
    agent: NewAgent,
    goal: Goal,
    Flags { config, label }: Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let saved = project::config(&home, config.cwd.as_deref())?;
    let config = asking(config).or(saved);
    let objective = objective(goal)?;
    let store = Arc::new(home.open_store()?);
    check_label(&store, label.as_deref())?;
    let earlier = find::latest_in(&store, config.cwd.as_deref()).ok().flatten();
    earlier.into_iter().for_each(|run| recover(&store, run));
    let agent = agent(config).log(store.clone()).home(home);
    drive(&agent, agent.goal(&objective)?, &store, label, json)
}

pub fn resume(
    home: Home,
    resume: Resume,
    Flags { config, label }: Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (run, message) = find::run_and_message(resume.run, resume.message, resume.last)?;
    let store = Arc::new(home.open_store()?);
    let run = find::run(&store, run.as_deref(), config.cwd.as_deref())?;
    check_label(&store, label.as_deref())?;
    let agent = Agent::new(Config::default()).log(store.clone()).home(home);
    drive(&agent, agent.resume(run, message.as_deref(), asking(config))?, &store, label, json)
}

/// A run that was killed in a call may have left a git hook, and may never be resumed.
pub fn recover(store: &Store, run: RunId) {
    if !store.is_leased(run) {
        flynn_agent::recover(store, run)
            .iter()
            .for_each(|line| terminal::tell(&format!("warning: run {run} was killed; {line}")));
    }
}

/// `on_approval` is for when nobody is there.
pub fn asking(config: Config) -> Config {
    Config {
        on_approval: approval::has_terminal().then_some(OnApproval::Park).or(config.on_approval),
        ..config
    }
}

/// A label stands in for an id, so it must not look like one, and must be free.
pub fn check_label(store: &Store, label: Option<&str>) -> Result<(), Failure> {
    let Some(label) = label else { return Ok(()) };
    let is_plain = label.chars().all(|letter| letter.is_alphanumeric() || "-_. ".contains(letter));
    if !is_plain
        || label.chars().count() > MOST_LABEL_LETTERS
        || label != label.trim()
        || label.starts_with('-')
    {
        return Err(Failure::usage(
            "a label has up to 64 letters, digits, spaces, `-`, `_` or `.`",
        ));
    }
    if label.chars().all(|letter| letter.is_ascii_hexdigit()) {
        return Err(Failure::usage(format!(
            "the label `{label}` could be the start of a run's id"
        )));
    }
    match store.labelled(label)? {
        Some(run) => Err(Failure::usage(format!("run {run} has the label `{label}` already"))),
        None => Ok(()),
    }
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

pub fn drive(
    agent: &Agent,
    run: Run,
    store: &Arc<Store>,
    label: Option<String>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let id = run.id();
    cancel_on_signals(run.handle()).map_err(Failure::usage)?;
    let run = if json { with_json_events(run) } else { with_progress(run) };
    let run = with_label(run, store.clone(), label);
    let run = if approval::has_terminal() { approval::attend(run, agent.clone()) } else { run };
    let ended = run.wait();
    approval::let_go();
    let (status, reason, mission) = match ended {
        Ok(Report { status, reason, mission, warnings, .. }) => {
            warnings.iter().for_each(|line| terminal::tell(&format!("warning: {line}")));
            (status, reason, mission)
        }
        // The log failed. The report comes from what it does hold.
        Err(error) => match flynn_driver::fold(&**store, id) {
            Ok(mission) => (Status::Failed, error.to_string(), mission),
            Err(_) => return Err(error.into()),
        },
    };

    let is_dry = mission.settings().place.copy_of.is_some();
    let diff =
        is_dry.then(|| travel::shown_diff(store, id)).transpose()?.map(|diff| agent.mask(diff));
    if json {
        let result = json::result(id, status.name(), &reason, &mission)
            .and(approval::to_json(agent, &mission));
        json::print_last(&result.and(diff.map(|diff| ("diff", diff.into()))))?;
    } else {
        let answer = mission.answer().trim();
        let printed = if answer.is_empty() { Ok(()) } else { terminal::print(answer) };
        diff.filter(|diff| !diff.is_empty())
            .inspect(|diff| terminal::tell(&format!("\n{}", diff.trim_end())));
        let closing =
            summary::closing(id, Some(status), &mission) + &approval::describe(agent, &mission);
        terminal::tell(&format!(
            "\n{}: {}{closing}",
            status.name(),
            terminal::one_line(&reason, 1000)
        ));
        printed?;
    }
    Ok(exit_code(status))
}

/// A run can be labelled only once its first event is stored.
fn with_label(run: Run, store: Arc<Store>, mut label: Option<String>) -> Run {
    let id = run.id();
    run.watch(move |_| {
        if let Some(Err(error)) = label.take().map(|label| store.set_label(id, Some(&label))) {
            terminal::tell(&format!("warning: the run is not labelled: {error}"));
        }
    })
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
    // Under `nohup` there is no terminal, and a hangup must stay ignored.
    let hangup = (io::stdin().is_terminal() || io::stderr().is_terminal()).then_some(Signal::Hup);
    let mut signals = smol::stream::block_on(Signals::new(
        [Signal::Int, Signal::Term].into_iter().chain(hangup),
    )?);
    std::thread::Builder::new().spawn(move || {
        signals.next();
        handle.cancel();
        signals.next();
        process::exit(INTERRUPTED.into())
    })?;
    Ok(())
}
