//! Showing a request for approval, and asking it on the terminal.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use flynn_agent::{Agent, Handle, Run, Update, relative_rule, rule_text};
use flynn_core::{Capability, Concern, Consent, Mission, Question, Status};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, QueueSelector};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::summary::rows;
use crate::terminal::{self, one_line};

/// Lets an answer that is on its way arrive, and a typist notice the pause.
const BEFORE_ASKING: Duration = Duration::from_millis(200);
const KEY_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Held while a request is asked, which may switch the terminal's echo off.
static KEYBOARD: Mutex<()> = Mutex::new(());

/// Returns once nothing is being asked, and the terminal is as it was.
pub fn let_go() {
    drop(KEYBOARD.lock());
}

/// The call that waits, whole, with why it does. Empty if none does.
pub fn describe(agent: &Agent, mission: &Mission) -> String {
    let Some((request, question, call)) = mission.pending_approval() else { return String::new() };
    let preview = agent.preview(mission.settings(), call);
    let shown = String::from_iter(preview.split('\n').map(|line| format!("\n  | {line}")));
    let why = question.concerns.iter().map(|concern| one_line(&concern.to_string(), 400));
    format!("\n\nRequest {request}: may {} do this?{shown}", one_line(&call.name, 64))
        + &rows("because", why.collect())
        + &rows("if it lasts", saves(mission, question))
}

/// The same as a field of a result.
pub fn to_json(agent: &Agent, mission: &Mission) -> Option<(&'static str, Value)> {
    mission.pending_approval().map(|(request, question, call)| {
        let fields = json!({
            "request": request,
            "tool": call.name,
            "shows": agent.preview(mission.settings(), call),
            "because": Vec::from_iter(question.concerns.iter().map(Concern::to_string)),
            "saves": saves(mission, question),
        });
        ("approval", fields)
    })
}

fn saves(mission: &Mission, question: &Question) -> Vec<String> {
    let workspace = &mission.settings().place.workspace;
    question.saves.iter().map(|rule| rule_text(&relative_rule(rule, workspace))).collect()
}

/// Has the user store each secret that the call asks for and the vault lacks.
pub fn obtain_secrets(
    agent: &Agent,
    question: &Question,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(), Failure> {
    let Some(vault) = agent.vault() else { return Ok(()) };
    for concern in &question.concerns {
        if let Concern::Request(Capability::Secret(name)) = concern
            && vault.list()?.iter().all(|(kept, _)| kept != name)
        {
            terminal::tell(&crate::auth::store(vault, name, None, is_wanted)?.1);
        }
    }
    Ok(())
}

/// Whether a person can be asked. A job in the background would be stopped for reading.
pub fn has_terminal() -> bool {
    io::stderr().is_terminal() && termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

/// Asks on the terminal whenever the run parks. An answer from another process ends the asking.
pub fn attend(run: Run, agent: Agent) -> Run {
    let (mut mission, handle) = (run.mission().clone(), run.handle());
    let mut asking = EndsAsking::default();
    run.attended().watch(move |update| {
        let Update::Event(record) = update else { return };
        mission.apply(record);
        drop(std::mem::take(&mut asking));
        if mission.ending().is_some_and(|ending| ending.status == Status::Parked) {
            let prompt = Asking {
                agent: agent.clone(),
                mission: mission.clone(),
                handle: handle.clone(),
                is_over: asking.0.clone(),
            };
            _ = thread::Builder::new().spawn(move || prompt.ask()).inspect_err(|_| handle.cancel());
        }
    })
}

#[derive(Default)]
struct EndsAsking(Arc<AtomicBool>);

impl Drop for EndsAsking {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Asking {
    agent: Agent,
    mission: Mission,
    handle: Handle,
    is_over: Arc<AtomicBool>,
}

impl Asking {
    fn ask(&self) {
        thread::sleep(BEFORE_ASKING);
        let _keyboard = KEYBOARD.lock();
        let pending =
            self.mission.pending_approval().filter(|_| !self.is_over.load(Ordering::Relaxed));
        let Some((request, question, _)) = pending else { return };
        terminal::tell(&describe(&self.agent, &self.mission)[1..]);
        let can_last = !question.saves.is_empty();
        let choices = if can_last {
            "y (once), r (for this run), p (for this project) or n"
        } else {
            "y or n"
        };
        while let Some(line) = self.read_line(&format!("Answer {choices}: ")) {
            let consent = match line.trim().to_lowercase().as_str() {
                "n" | "no" => return self.handle.answer(request, question, Consent::No),
                "y" | "yes" => Consent::Once,
                "r" | "run" if can_last => Consent::Run,
                "p" | "project" if can_last => Consent::Project,
                _ => continue,
            };
            match obtain_secrets(&self.agent, question, &|| !self.is_over.load(Ordering::Relaxed)) {
                Ok(()) => return self.handle.answer(request, question, consent),
                Err(failure) => terminal::tell(failure.message()),
            }
        }
    }

    /// What was typed before the prompt answers nothing. `None` once there is nothing to answer.
    fn read_line(&self, prompt: &str) -> Option<String> {
        let stdin = io::stdin();
        _ = termios::tcflush(&stdin, QueueSelector::IFlush);
        (!self.is_over.load(Ordering::Relaxed)).then(|| terminal::prompt(prompt))?;
        while !self.is_over.load(Ordering::Relaxed) {
            if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&KEY_WAIT))
                .is_ok_and(|ready| ready > 0)
            {
                let mut line = [0; 4096];
                match rustix::io::read(&stdin, &mut line) {
                    Ok(length @ 1..) => {
                        return Some(String::from_utf8_lossy(&line[..length]).into());
                    }
                    _ => self.handle.cancel(),
                }
                break;
            }
        }
        None
    }
}
