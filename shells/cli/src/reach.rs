//! `flynn approve`, `deny`, `steer` and `cancel`: reaching a run from another process.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use flynn_agent::{Agent, Config, Home, Letter, Log, Recorder, RunId, Store};
use flynn_core::{Consent, Event, Status};
use flynn_replay::words::consented;
use serde_json::json;

use crate::args::Which;
use crate::failure::Failure;
use crate::{approval, find, json, terminal, work};

const PAUSE: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    answer: Answer,

    /// How long the approval lasts
    #[arg(long = "for", value_name = "SCOPE", default_value = "once")]
    scope: Scope,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    /// This call alone
    Once,
    /// The rules that the request shows hold for the rest of the run
    Run,
    /// And for later runs in its folder
    Project,
}

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    which: Which,

    /// Answer only if this is the request that waits
    #[arg(long, value_name = "N")]
    request: Option<u64>,

    /// If no process has the run, leave the answer for its next resume
    #[arg(long)]
    no_resume: bool,
}

#[derive(Args)]
pub struct Steer {
    /// A run's id, a unique prefix of one, or its label
    #[arg(required_unless_present = "last")]
    run: Option<String>,

    /// For the model to read before its next call
    #[arg(conflicts_with = "last", required_unless_present = "last")]
    message: Option<String>,

    /// In place of RUN: the run last active in this folder
    #[arg(long)]
    last: bool,
}

/// A run, and the means to reach it.
pub struct Reach {
    store: Arc<Store>,
    agent: Agent,
    cwd: Option<PathBuf>,
    json: bool,
}

impl Reach {
    pub fn new(home: Home, cwd: Option<PathBuf>, json: bool) -> Result<Self, Failure> {
        let store = Arc::new(home.open_store()?);
        Ok(Self {
            agent: Agent::new(Config::default()).log(store.clone()).home(home),
            store,
            cwd,
            json,
        })
    }

    pub fn approve(&self, Approve { answer, scope }: Approve) -> Result<ExitCode, Failure> {
        let consent = match scope {
            Scope::Once => Consent::Once,
            Scope::Run => Consent::Run,
            Scope::Project => Consent::Project,
        };
        self.answer(answer, consent)
    }

    pub fn answer(&self, args: Answer, consent: Consent) -> Result<ExitCode, Failure> {
        let run = self.find(args.which.run.as_deref())?;
        let mission = flynn_driver::fold(&*self.store, run)?;
        let (request, question, _) = mission
            .pending_approval()
            .ok_or_else(|| Failure::failed(format!("run {run} waits for no approval")))?;
        if let Some(meant) = args.request.filter(|meant| *meant != request) {
            return Err(Failure::failed(format!(
                "run {run} waits with request {request}, not {meant}"
            )));
        }
        if matches!(consent, Consent::Run | Consent::Project) && question.saves.is_empty() {
            return Err(Failure::usage(
                "no rule can say just what this call does, so it can be approved only once",
            ));
        }
        // The first answer would win, though the user means this one.
        while let Some((earlier, Letter::Answer { .. })) =
            self.inbox().next(run)?.filter(|_| !self.store.is_leased(run))
        {
            self.inbox().remove(run, earlier)?;
        }
        terminal::tell(approval::describe(&self.agent, &mission).trim_start());
        if consent != Consent::No {
            approval::obtain_secrets(&self.agent, question, &|| true)?;
        }

        let letter = self
            .agent
            .post(run, Letter::Answer { request, digest: question.digest.clone(), consent })?;
        let answered = format!("Request {request} is {}", consented(consent));
        if self.is_read(run, letter)? {
            self.confirm(run, request, consent)?;
            self.done(run, &format!("{answered}, and run {run} goes on."))
        } else if args.no_resume {
            self.done(run, &format!("{answered}. To go on: flynn resume {run}"))
        } else {
            let ended = self.resume(run, None);
            // Another process may have answered first, and taken the run.
            if ended.is_ok() || self.is_read(run, letter)? {
                self.confirm(run, request, consent)?;
            }
            ended.or_else(|failure| match self.inbox().holds(run, letter)? {
                true => Err(failure),
                false => self.done(run, &format!("{answered}, and run {run} goes on.")),
            })
        }
    }

    /// Fails unless the log has this very answer.
    fn confirm(&self, run: RunId, meant: u64, given: Consent) -> Result<(), Failure> {
        let recorded = find::records(&self.store, run)?.into_iter().find_map(|record| match record
            .event
        {
            Event::ApprovalAnswered { request, consent, .. } if request == meant => Some(consent),
            _ => None,
        });
        match recorded {
            Some(consent) if consent == given => Ok(()),
            Some(other) => Err(Failure::failed(format!(
                "request {meant} was {} by an earlier answer",
                consented(other)
            ))),
            None => Err(Failure::failed(format!(
                "request {meant} no longer waited, so this answer was not used"
            ))),
        }
    }

    pub fn steer(&self, args: Steer) -> Result<ExitCode, Failure> {
        let (run, message) = find::run_and_message(args.run, args.message, args.last)?;
        let message = message.ok_or_else(|| Failure::usage("give a message"))?;
        let run = self.find(run.as_deref())?;
        if self.deliver(run, Letter::Steer(message.as_str().into()))? {
            return self.done(run, &format!("Run {run} has the message."));
        }
        match self.status(run)? {
            Some(Status::Parked) => self.resume(run, Some(&message)),
            _ => Err(Failure::failed(format!(
                "run {run} is not running; flynn resume {run} \"MESSAGE\" goes on with it"
            ))),
        }
    }

    pub fn cancel(&self, which: &Which) -> Result<ExitCode, Failure> {
        let run = self.find(which.run.as_deref())?;
        if self.deliver(run, Letter::Cancel)? {
            while self.store.is_leased(run) && self.status(run)?.is_none() {
                std::thread::sleep(PAUSE);
            }
        } else if self.status(run)? == Some(Status::Parked) {
            Recorder::open(self.store.clone(), run)?.0.cancel()?;
        } else {
            return Err(Failure::failed(format!("run {run} is not running")));
        }
        self.done(run, &format!("Run {run} is cancelled."))
    }

    /// Whether the run's process read it. If none did, it is taken back.
    fn deliver(&self, run: RunId, letter: Letter) -> Result<bool, Failure> {
        let number = self.agent.post(run, letter)?;
        let is_read = self.is_read(run, number)?;
        if !is_read {
            self.inbox().remove(run, number)?;
        }
        Ok(is_read)
    }

    /// Waits until the letter is read, or no process is left to read it.
    fn is_read(&self, run: RunId, letter: u64) -> Result<bool, Failure> {
        while self.store.is_leased(run) && self.inbox().holds(run, letter)? {
            std::thread::sleep(PAUSE);
        }
        Ok(!self.inbox().holds(run, letter)?)
    }

    fn resume(&self, run: RunId, message: Option<&str>) -> Result<ExitCode, Failure> {
        let resumed = self.agent.resume(run, message, work::asking(Config::default()))?;
        work::drive(&self.agent, resumed, &self.store, None, self.json)
    }

    fn done(&self, run: RunId, words: &str) -> Result<ExitCode, Failure> {
        if self.json {
            json::print_last(&json!({"ok": true, "run": run, "message": words}))?;
        } else {
            terminal::tell(words);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self, name: Option<&str>) -> Result<RunId, Failure> {
        find::run_here(&self.store, name, self.cwd.as_deref())
    }

    fn status(&self, run: RunId) -> Result<Option<Status>, Failure> {
        Ok(self.store.summary(run)?.and_then(|summary| summary.status))
    }

    fn inbox(&self) -> &dyn flynn_driver::Inbox {
        &*self.store
    }
}
