//! Plays a recording to today's core.
//!
//! Replies and checks are matched by their order, and results by their call. An answer that is not
//! asked for is passed over. One that is asked for and was never recorded ends the play.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use flynn_agent::{Config, Rehearsal};
use flynn_core::{
    Action, Assessment, Billing, Blocked, CallId, Change, CheckExit, CheckReport, Consent, Effect,
    Event, Fault, Finish, Fork, Image, Input, Mission, ModelSpec, Outcome, Part, Purpose, Record,
    Reservation, Response, Restoration, Snapshot, Text, Time, ToolOutput, ToolResult, ToolUse,
    Usage,
};

use crate::fixture::{Call, CheckAnswer, Fixture, Reply, Restart, Step, ToolAnswer};
use crate::{Error, Goldens};

pub(crate) struct Played {
    pub records: Vec<Record>,
    /// What the run waits for, if the recording lacks it.
    pub missing: Option<String>,
}

/// A call in flight.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Reply(Reservation),
    Result(u32),
    Check,
}

struct Player<'a> {
    goldens: &'a Goldens,
    /// What the golden and today's config ask for, before any flags.
    config: Config,
    /// The command that the recorded checks ran.
    checked: Option<String>,
    model: ModelSpec,
    rehearsal: Rehearsal,
    mission: Mission,
    now: Time,
    open: BTreeMap<CallId, Wanted>,
    records: Vec<Record>,
}

/// Why the play ends early.
enum Halt {
    Missing(String),
    Error(Error),
}

pub(crate) fn play(goldens: &Goldens, fixture: &Fixture) -> Result<Played, Error> {
    let (config, model) = (goldens.played_config(fixture)?, fixture.model.spec());
    let rehearsal = goldens.rehearse(&config, &model)?;
    let settings = Arc::new(rehearsal.settings.clone());
    let (mission, now, open, records) = Default::default();
    let checked = fixture.flags.config()?.or(fixture.config.config()?).verify;
    let mut player =
        Player { goldens, config, checked, model, rehearsal, mission, now, open, records };
    player.feed(Input::Start { objective: fixture.goal.as_str().into(), settings, seed: 0 });
    match player.play(&fixture.steps) {
        Ok(()) => Ok(Played { records: player.records, missing: None }),
        Err(Halt::Missing(what)) => Ok(Played { records: player.records, missing: Some(what) }),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl Player<'_> {
    fn play(&mut self, steps: &[Step]) -> Result<(), Halt> {
        let mut answers = Answers::default();
        for stretch in steps.split_inclusive(|step| !step.is_answer()) {
            stretch.iter().for_each(|step| answers.add(step));
            let happening = stretch.last().filter(|step| !step.is_answer());
            self.answer_all(&mut answers, happening.is_none())?;
            happening.map_or(Ok(()), |step| self.happen(step))?;
        }
        self.answer_all(&mut answers, true)?;
        self.come_to_rest()
    }

    /// `is_last`: no step is left that could end a wait.
    fn answer_all(&mut self, answers: &mut Answers<'_>, is_last: bool) -> Result<(), Halt> {
        loop {
            if let Some((call, wanted, step)) = answers.take(&self.open) {
                let outcome = self.outcome(wanted, step)?;
                self.open.remove(&call);
                outcome.into_iter().for_each(|outcome| self.feed(Input::Done(call, outcome)));
            } else if is_last && self.open.is_empty() && self.mission.wake_at().is_some() {
                self.wake();
            } else {
                return Ok(());
            }
        }
    }

    fn come_to_rest(&mut self) -> Result<(), Halt> {
        if self.open.is_empty() {
            self.wake();
        }
        let what = match self.open.values().next() {
            None => return Ok(()),
            Some(Wanted::Reply(_)) => "a further reply from the model".into(),
            Some(Wanted::Result(id)) => format!("the result of call #{id}"),
            Some(Wanted::Check) => "a further run of the check".into(),
        };
        Err(Halt::Missing(what))
    }

    fn happen(&mut self, step: &Step) -> Result<(), Halt> {
        match step {
            Step::Wait {} if self.open.is_empty() => self.wake(),
            Step::Timeout {} if !self.open.is_empty() => self.wake(),
            Step::Steer { message } => self.feed(Input::Steer(message.as_str().into())),
            Step::Cancel {} => self.feed(Input::Cancel),
            Step::Approve { lasting: true } => self.answer(Consent::Run),
            Step::Approve { lasting: false } => self.answer(Consent::Once),
            Step::Decline {} => self.answer(Consent::No),
            Step::Edit { changed, by_job } => {
                self.feed(Input::Files { snapshot: self.snapshot(changed), job_ran: *by_job });
            }
            Step::Crash {} => self.open.clear(),
            Step::Undo {} => {
                let (folder, before, after) = Default::default();
                let purpose = Purpose::Undo { to: 0, unsure_too: false };
                self.feed(Input::Restore(Restoration { purpose, folder, before, after }));
            }
            Step::Resume(restart) => {
                if !self.open.is_empty() {
                    self.come_to_rest()?;
                }
                self.config.approved = self.mission.settings().rules.approved.0.clone();
                self.change_terms(restart).map_err(Halt::Error)?;
                let settings = Some(Arc::new(self.rehearsal.settings.clone()));
                let message = restart.message.as_deref().map(Text::from);
                self.feed(Input::Resume { message, settings });
            }
            Step::Fork(restart) => {
                self.config.approved.clear();
                self.change_terms(restart).map_err(Halt::Error)?;
                self.fork(restart);
            }
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self, consent: Consent) {
        if let Some((request, question, _)) = self.mission.pending_approval() {
            self.feed(Input::Answer { request, digest: question.digest.clone(), consent });
        }
    }

    fn change_terms(&mut self, restart: &Restart) -> Result<(), Error> {
        self.checked = restart.flags.config()?.verify.or(self.checked.take());
        self.config = restart.flags.config()?.or(self.config.clone());
        restart.model.iter().for_each(|model| self.model = model.spec());
        self.rehearsal = self.goldens.rehearse(&self.config, &self.model)?;
        Ok(())
    }

    /// A fork has its parent's last input, and none of what was decided on it.
    fn fork(&mut self, restart: &Restart) {
        let point = flynn_replay::fork_point(&self.records, self.mission.seq());
        self.records.truncate(point.unwrap_or(0) as usize);
        self.mission = flynn_replay::state_at(&self.records, u64::MAX);
        self.open.clear();
        let settings = self.rehearsal.settings.clone();
        self.feed(Input::Fork(Arc::new(Fork {
            place: settings.place,
            grant: settings.grant,
            rules: settings.rules,
            ceiling: settings.ceiling,
            model: restart.model.as_ref().map(|_| settings.model),
            limits: Some(settings.limits),
            ..Fork::default()
        })));
    }

    fn wake(&mut self) {
        if let Some(at) = self.mission.wake_at() {
            self.now = at;
            self.feed(Input::Wake);
        }
    }

    fn feed(&mut self, input: Input) {
        let step = self.mission.decide(self.now, input);
        for effect in step.effects {
            if let Effect::Tool(admitted) = effect {
                let (call, id) = admitted.map(|run| run.tool_use.id.parse().unwrap_or_default());
                self.open.insert(call, Wanted::Result(id));
            }
        }
        for record in step.records {
            match record.event {
                Event::DispatchStart { call, action: Action::Model(held), .. } => {
                    self.open.insert(call, Wanted::Reply(held))
                }
                Event::DispatchStart { call, action: Action::Check, .. } => {
                    self.open.insert(call, Wanted::Check)
                }
                Event::DispatchEnd { call, .. } => self.open.remove(&call),
                _ => None,
            };
            self.records.push(record);
        }
    }

    fn outcome(&self, wanted: Wanted, step: &Step) -> Result<Option<Outcome>, Halt> {
        Ok(match (wanted, step) {
            (Wanted::Reply(held), Step::Reply(reply)) => Some(Outcome::Model {
                response: within(reply, &held)?,
                assessments: reply.calls.iter().map(|call| self.assess(call)).collect(),
            }),
            (_, Step::Result(answer)) => Some(Outcome::Tool(self.output(answer))),
            (_, Step::Check(_))
                if self.mission.settings().check.as_ref().map(|it| &it.command)
                    != self.checked.as_ref() =>
            {
                return Err(Halt::Missing("the result of another check than was recorded".into()));
            }
            (_, Step::Check(answer)) => Some(Outcome::Check(check_report(answer))),
            _ => None,
        })
    }

    fn assess(&self, call: &Call) -> Assessment {
        match (self.rehearsal.assess(&call.tool_use()), &call.invalid, call.reaches.clone()) {
            (_, Some(why), _) => Assessment::Invalid(why.as_str().into()),
            (Assessment::Valid(mut intent), _, Some(reach)) => {
                (intent.subject, intent.needs, intent.requests) =
                    (reach.subject, reach.needs, reach.requests);
                Assessment::Valid(intent)
            }
            (today, ..) => today,
        }
    }

    fn output(&self, answer: &ToolAnswer) -> ToolOutput {
        let image = Image { media_type: "image/png".into(), base64: "".into() };
        let result = ToolResult {
            text: filler(answer.same_as.unwrap_or(answer.id), answer.bytes),
            images: vec![image; answer.images.into()],
            is_error: answer.failed,
        };
        let snapshot = (!answer.changed.is_empty()).then(|| self.snapshot(&answer.changed));
        let denied = answer.blocked.iter().filter_map(|text| flynn_agent::parse_rule(text).ok());
        let blocked = Blocked { denied: denied.collect(), ..Blocked::default() };
        ToolOutput { result, exit_code: answer.exit, files: Vec::new(), snapshot, blocked }
    }

    fn snapshot(&self, changed: &[String]) -> Snapshot {
        let changes = changed.iter().map(|path| (path.clone(), Change::Modified)).collect();
        Snapshot { tree: self.mission.seq().to_string(), changes, ..Snapshot::default() }
    }
}

/// Those that could have come by now and are not used yet, each with its place in the recording.
#[derive(Default)]
struct Answers<'a> {
    added: usize,
    replies: VecDeque<(usize, &'a Step)>,
    checks: VecDeque<(usize, &'a Step)>,
    results: BTreeMap<u32, VecDeque<(usize, &'a Step)>>,
}

impl<'a> Answers<'a> {
    fn add(&mut self, step: &'a Step) {
        self.added += 1;
        let queue = match step {
            Step::Reply(_) => &mut self.replies,
            Step::Check(_) => &mut self.checks,
            Step::Result(answer) => self.results.entry(answer.id).or_default(),
            _ => return,
        };
        queue.push_back((self.added, step));
    }

    /// The earliest that an open call waits for.
    fn take(&mut self, open: &BTreeMap<CallId, Wanted>) -> Option<(CallId, Wanted, &'a Step)> {
        let ready = open
            .iter()
            .filter_map(|(call, wanted)| Some((self.queue(*wanted).front()?.0, *call, *wanted)));
        let (_, call, wanted) = ready.min_by_key(|(place, ..)| *place)?;
        Some((call, wanted, self.queue(wanted).pop_front()?.1))
    }

    fn queue(&mut self, wanted: Wanted) -> &mut VecDeque<(usize, &'a Step)> {
        match wanted {
            Wanted::Reply(_) => &mut self.replies,
            Wanted::Check => &mut self.checks,
            Wanted::Result(id) => self.results.entry(id).or_default(),
        }
    }
}

/// The recorded reply, as the answer to today's request.
fn within(reply: &Reply, held: &Reservation) -> Result<Response, Halt> {
    let mut response = reply.response();
    if let (Billing::Final(usage) | Billing::Open(usage), false) =
        (&mut response.billing, reply.overran)
    {
        if usage.output > held.output_limit && !reply.truncated {
            let (most, had) = (held.output_limit, usage.output);
            return Err(Halt::Missing(format!("a reply of at most {most} tokens, not {had}")));
        }
        // A prompt that has become shorter is not billed at its old length.
        let mut room = held.input_bound;
        for count in [&mut usage.cache_read, &mut usage.cache_write, &mut usage.input] {
            *count = room.min(*count);
            room -= *count;
        }
        usage.output = usage.output.min(held.output_limit);
    }
    Ok(response)
}

impl Reply {
    pub(crate) fn response(&self) -> Response {
        let reasoning = (self.reasoning_bytes > 0)
            .then(|| Part::Reasoning { text: filler(0, self.reasoning_bytes), opaque: "".into() });
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.as_str().into()));
        let calls = self.calls.iter().map(|call| Part::ToolUse(call.tool_use()));
        let finish = match self.fault {
            Some(kind) => {
                Finish::Fault(Fault { retry_after_ms: self.retry_after_ms, ..Fault::new(kind, "") })
            }
            None if self.truncated => Finish::Truncated,
            None => Finish::Complete,
        };
        let billed = if self.unconfirmed { Billing::Open } else { Billing::Final };
        let billing =
            self.tokens.map_or(Billing::Nothing, |[input, output, cache_read, cache_write]| {
                billed(Usage { input, output, cache_read, cache_write })
            });
        Response {
            parts: reasoning.into_iter().chain(text).chain(calls).collect(),
            finish,
            billing,
        }
    }
}

impl Call {
    pub(crate) fn tool_use(&self) -> ToolUse {
        let arguments = self.arguments.as_str().into();
        ToolUse { id: self.id.to_string(), name: self.tool.clone(), arguments }
    }
}

fn check_report(answer: &CheckAnswer) -> CheckReport {
    let (exit, output) = match answer.not_run {
        true => (CheckExit::NotRun, "it did not start".into()),
        false => (answer.exit.map_or(CheckExit::Stopped, CheckExit::Code), filler(0, answer.bytes)),
    };
    CheckReport { exit, output, altered: Vec::new(), snapshot: None, blocked: Blocked::default() }
}

/// Stands for an output. Two are equal if their tags and sizes are.
fn filler(tag: u32, bytes: u32) -> Text {
    let tag = tag.to_string();
    (".".repeat((bytes as usize).saturating_sub(tag.len())) + &tag).into()
}
