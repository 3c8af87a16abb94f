//! Everything around one mission. It stands where the live shells do, and tells the checkers what it sees.

mod auditor;
mod disk;
mod files;
mod fork;
mod inbox;
mod provider;
mod tools;
mod user;

use std::sync::Arc;

use flynn_core::{CallId, Effect, Event, Input, Record, Status, Time, ToolUse};
use flynn_driver::{Driver, Log, RunId, Seal};
use flynn_fake::wire::Meter;
use flynn_models::Codec;
use sha2::{Digest, Sha256};

use self::disk::Disk;
use crate::checkers::{Verdict, rests_on};
use crate::marks::Marks;
use crate::{Books, Case, Mark, Move, Observation, Terms, Trap, Violation};

const START: Time = Time(1_800_000_000_000_000_000);
/// The clock stays between 1970 and 2160, where its arithmetic has room.
const LATEST: Time = Time(6_000_000_000_000_000_000);

pub(crate) struct World {
    /// The first run, or the latest fork.
    run: RunId,
    /// The runs that the user left for a fork, and their seals then.
    left: Vec<(RunId, Vec<Seal>)>,
    now: Time,
    jitter: u64,
    meter: Meter,
    pub(crate) terms: Terms,
    disk: Arc<Disk>,
    process: Option<Process>,
    /// Outcomes that can arrive again, or after their process has gone.
    echoes: Vec<Input>,
    last_call: (String, String),
    numbers: u64,
    /// Names the workspace as it is.
    tree: u64,

    books: Books,
    /// What the disk has of this run, from the events that it inherits.
    log: Vec<Record>,
    /// How many were stored for all the runs.
    pub(crate) events: u64,
    pub(crate) status: Option<Status>,
    pub(crate) digest: Sha256,
    pub(crate) marks: Marks,
    /// The records that were stored since this was last emptied, if anyone asked for them.
    pub(crate) tape: Option<Vec<Record>>,
}

/// A live flynn, and the calls that it has in flight.
struct Process {
    driver: Driver,
    codec: Codec,
    model: Option<provider::Pending>,
    tools: Vec<(CallId, ToolUse)>,
    check: Option<CallId>,
    stopping: Vec<CallId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Down,
    Working,
    /// The process stays, as an interactive session would.
    Parked,
}

/// What there is to answer.
pub(crate) struct View {
    pub(crate) phase: Phase,
    pub(crate) started: bool,
    pub(crate) finished: bool,
    pub(crate) out_of_budget: bool,
    pub(crate) disk_full: bool,
    pub(crate) model_call: bool,
    pub(crate) tool_calls: usize,
    pub(crate) check: bool,
    pub(crate) awaits_approval: bool,
    pub(crate) awaits_time: bool,
    pub(crate) letters: usize,
}

impl View {
    /// Whether there is anything for `step` to act on.
    pub(crate) fn allows(&self, step: &Move) -> bool {
        match step {
            Move::Reply(_) | Move::Reject(_) | Move::Unreachable => self.model_call,
            Move::ToolEnds(..) => self.tool_calls > 0,
            Move::CheckEnds(_) => self.check,
            Move::Answer(_) => self.awaits_approval,
            Move::Hang => self.awaits_time,
            Move::Echo(_) | Move::Crash | Move::Steer | Move::Cancel | Move::Rescan(_) => {
                self.phase != Phase::Down
            }
            Move::Post(_) => self.started && !self.disk_full,
            Move::ReadLetter => self.letters > 0 && self.phase != Phase::Down,
            Move::Fork(_) => self.started,
            Move::Restore(_) => self.started && self.phase != Phase::Working,
            _ => true,
        }
    }
}

impl Process {
    fn new(driver: Driver, codec: Codec) -> Self {
        Self { driver, codec, model: None, tools: Vec::new(), check: None, stopping: Vec::new() }
    }
}

impl World {
    pub(crate) fn new(case: &Case, books: Books) -> Self {
        Self {
            run: RunId::from_random(case.jitter),
            left: Vec::new(),
            now: START,
            jitter: case.jitter,
            meter: provider::meter(case.dense_tokens),
            terms: case.terms.clone(),
            disk: Arc::default(),
            process: None,
            echoes: Vec::new(),
            last_call: ("bash".into(), r#"{"n":0}"#.into()),
            numbers: 0,
            tree: 0,
            books,
            log: Vec::new(),
            events: 0,
            status: None,
            digest: Sha256::new(),
            marks: Marks::default(),
            tape: None,
        }
    }

    pub(crate) fn view(&self) -> View {
        let process = self.process.as_ref();
        let mission = process.map(|process| process.driver.mission());
        View {
            phase: self.phase(),
            started: !self.log.is_empty(),
            finished: matches!(self.status, Some(Status::Verified | Status::Unverified)),
            out_of_budget: self.status == Some(Status::OutOfBudget),
            disk_full: self.disk.faults().full,
            model_call: process.is_some_and(|process| process.model.is_some()),
            tool_calls: process.map_or(0, |process| process.tools.len()),
            check: process.is_some_and(|process| process.check.is_some()),
            awaits_approval: mission.is_some_and(|mission| mission.pending_approval().is_some()),
            awaits_time: self.wake_at().is_some(),
            letters: self.disk.letters_to(self.run).len(),
        }
    }

    pub(crate) fn play(&mut self, step: &Move) -> Verdict {
        match step {
            Move::Launch(launch) => self.launch(launch),
            Move::Reply(reply) => self.reply(reply),
            Move::Reject(rejection) => self.reject(*rejection),
            Move::Unreachable => self.fail_to_connect(),
            Move::ToolEnds(index, end) => self.end_tool(*index, *end),
            Move::CheckEnds(end) => self.end_check(*end),
            Move::Echo(back) => self.echo(*back),
            Move::Wait(ms) => {
                self.pass_until(self.now.after_ms(*ms).min(LATEST), |_| false).map(drop)
            }
            Move::Hang => self.pass_until(self.wake_at().unwrap_or(self.now), |_| false).map(drop),
            Move::JumpClock(ms) => {
                self.now.0 =
                    self.now.0.saturating_add(ms.saturating_mul(1_000_000)).clamp(0, LATEST.0);
                self.feed(Input::Wake)
            }
            Move::Crash => self.end_process(),
            Move::Trap(trap) => {
                self.disk.faults().trap = Some(*trap);
                Ok(())
            }
            Move::DiskFull(full) => {
                self.disk.faults().full = *full;
                Ok(())
            }
            Move::Steer => self.steer(),
            Move::Cancel => self.feed(Input::Cancel),
            Move::Answer(answer) => self.answer(*answer),
            Move::Post(post) => self.post(*post),
            Move::ReadLetter => self.read_letter(),
            Move::Fork(back) => self.fork(*back),
            Move::Rescan(edited) => self.rescan(*edited),
            Move::Restore(restore) => self.restore(*restore),
        }
    }

    pub(crate) fn repair_disk(&mut self) {
        *self.disk.faults() = disk::Faults::default();
    }

    fn phase(&self) -> Phase {
        match (&self.process, self.status) {
            (None, _) => Phase::Down,
            (Some(_), None) => Phase::Working,
            (Some(_), Some(_)) => Phase::Parked,
        }
    }

    fn wake_at(&self) -> Option<Time> {
        self.process.as_ref()?.driver.mission().wake_at()
    }

    /// Lets time pass, waking the mission whenever it asks. Returns whether `enough` ended that early.
    fn pass_until(&mut self, end: Time, enough: impl Fn(&Self) -> bool) -> Result<bool, Violation> {
        while !enough(self) {
            let Some(at) = self.wake_at().filter(|at| *at <= end) else {
                self.now = self.now.max(end);
                return Ok(false);
            };
            self.now = self.now.max(at);
            self.feed(Input::Wake)?;
            if self.wake_at().is_some_and(|again| again <= self.now) {
                return Err(Violation::new(
                    "settles",
                    "the mission woke and still asks to be woken",
                ));
            }
        }
        Ok(true)
    }

    /// Reports the end of a call, and keeps the report for an echo.
    fn deliver(&mut self, outcome: Input) -> Verdict {
        let fed = self.feed(outcome.clone());
        self.echoes.push(outcome);
        fed
    }

    fn echo(&mut self, back: usize) -> Verdict {
        let Some(outcome) = self.echoes.iter().rev().nth(back).filter(|_| self.process.is_some())
        else {
            return Ok(());
        };
        self.marks.set(Mark::LateResultIgnored);
        self.feed(outcome.clone())
    }

    fn feed(&mut self, input: Input) -> Verdict {
        self.take_step(input, false)
    }

    /// One turn of the loop. `by_letter` says that the driver is to find `input` in the inbox.
    fn take_step(&mut self, input: Input, by_letter: bool) -> Verdict {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        let resuming = matches!(input, Input::Resume { .. });
        self.note_answer(&process.driver, &input)?;
        self.books.observe(&Observation::Fed(&input))?;
        let before = process.driver.mission().seq();
        let step = if by_letter {
            let step = process.driver.read_letter(self.now, |input| input).transpose();
            step.ok_or_else(|| broken("the driver did not find its letter"))?
        } else {
            process.driver.step(self.now, input)
        };
        let decided = process.driver.mission().seq() > before;
        let sprung = self.disk.faults().sprung.take();
        self.read_disk()?;
        self.marks.mishap(sprung, resuming);
        if by_letter {
            self.close_letter(self.log.len() as u64 > before, step.is_err())?;
        }

        let alive = match step {
            Ok(step) if sprung != Some(Trap::CrashAfter) => {
                step.effects
                    .into_iter()
                    .try_for_each(|effect| self.perform(&mut process, effect))?;
                self.books.observe(&Observation::Stepped(process.driver.mission()))?;
                matches!(self.status, None | Some(Status::Parked))
            }
            Err(error) if sprung.is_none() => return Err(broken(error)),
            Err(_) if decided && process.driver.step(self.now, Input::Cancel).is_ok() => {
                return Err(broken("the driver took a step after an append had failed"));
            }
            _ => false,
        };
        self.process = Some(process);
        if alive { Ok(()) } else { self.end_process() }
    }

    /// Only what can be read back counts as stored, whatever the driver says.
    fn read_disk(&mut self) -> Verdict {
        let stream = self.run.to_string();
        let next = self.log.len() as u64 + 1;
        for entry in self.disk.entries(self.run, next, usize::MAX).map_err(broken)? {
            let record =
                entry.decode(&stream, |digest| Ok(self.disk.blob(digest)?)).map_err(broken)?;
            self.events += 1;
            self.digest.update(&entry.envelope);
            self.marks.record(&record.event, self.status);
            self.status = match &record.event {
                Event::OutcomeRecorded(ending) => Some(ending.status),
                Event::FilesRestored(_) => self.status,
                _ => None,
            };
            self.tape.iter_mut().for_each(|tape| tape.push(record.clone()));
            self.books.observe(&Observation::Stored(&record))?;
            self.log.push(record);
        }
        Ok(())
    }

    fn perform(&mut self, process: &mut Process, effect: Effect) -> Verdict {
        match effect {
            Effect::Model(admitted) => {
                let (call, request) = admitted.map(|request| request);
                process.model = self.receive(&mut process.codec, call, &request)?;
            }
            Effect::Tool(admitted) => {
                let (call, it) = admitted.map(|run| run.tool_use);
                self.books.observe(&Observation::ToolStarted {
                    name: &it.name,
                    arguments: &it.arguments,
                })?;
                let approved = &process.driver.mission().settings().rules.approved.0;
                if !approved.is_empty()
                    && rests_on(approved, &self.terms.policy, &it.name, &it.arguments)
                {
                    self.marks.set(Mark::RanOnLastingApproval);
                }
                process.tools.push((call, it));
                if process.tools.len() > 1 {
                    self.marks.set(Mark::ReadsRanTogether);
                }
            }
            Effect::Check(admitted) => {
                self.books.observe(&Observation::CheckStarted)?;
                process.check = Some(admitted.map(drop).0);
            }
            Effect::Stop(call) => {
                self.books.observe(&Observation::ToldToStop(call))?;
                process.stopping.push(call);
            }
        }
        Ok(())
    }

    fn begin_process(&mut self, driver: Driver, first: Input) -> Verdict {
        let model = self.terms.settings(&[]).model;
        let codec = Codec::new(&model, Some("simulated-key".into())).map_err(broken)?;
        self.process = Some(Process::new(driver, codec));
        self.feed(first)
    }

    fn end_process(&mut self) -> Verdict {
        let Some(process) = self.process.take() else { return Ok(()) };
        process.model.into_iter().try_for_each(|pending| self.abandon(pending))?;
        self.strand(process.tools, process.check);
        self.books.observe(&Observation::Exited)
    }

    fn entropy(&mut self) -> [u8; 32] {
        let mut entropy = [0; 32];
        entropy[..8].copy_from_slice(&self.next_number().to_le_bytes());
        entropy
    }

    fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }
}

/// The driver or the log did what no fault of the world explains.
fn broken(cause: impl ToString) -> Violation {
    Violation::new("driver", cause.to_string())
}
