//! Running a golden for real, on a copy of its starting files.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use flynn_agent::{Agent, BoxFuture, Config, Log, ModelCall, Store};
use flynn_core::{FaultKind, Place, Response, Status};

use crate::add::{scrubber, stopped_run};
use crate::diff::first_file_difference;
use crate::files::{Scratch, Trees};
use crate::fixture::{Files, Reply, Restart, Step};
use crate::goldens::without_model;
use crate::scrub::Paths;
use crate::terms::Terms;
use crate::{Case, Error, Fixture, Goldens, Mode, Trial, Verdict, places, report, transcript};

pub(crate) fn reason_to_skip(
    fixture: &Fixture,
    mode: Mode,
    expected: &[String],
) -> Option<&'static str> {
    let needs_timing = |step: &Step| match step {
        Step::Reply(reply) => reply.fault == Some(FaultKind::Stopped),
        Step::Edit { by_job, .. } => !by_job,
        Step::Resume(restart) => restart.model.is_some(),
        Step::Result(_) | Step::Check(_) | Step::Wait {} | Step::Timeout {} => false,
        _ => true,
    };
    let is_done = matches!(transcript::status(expected), Some("verified" | "unverified"));
    match mode {
        Mode::Recorded => None,
        _ if fixture.files.is_none() => Some("it has no files"),
        _ if fixture.steps.iter().any(needs_timing) => Some("someone stepped in while it ran"),
        Mode::LiveModel { .. } if !is_done => Some("its run did not reach the goal"),
        Mode::LiveTools | Mode::LiveModel { .. } => None,
    }
}

/// The golden as it comes out with today's tools. If the run outlasts its replies, it ends there.
/// Also gives the output of its last check.
pub(crate) fn with_tools(goldens: &Goldens, fixture: &Fixture) -> Result<(Fixture, String), Error> {
    let stage = Stage::new(goldens, fixture)?;
    let log = stage.own_log()?;
    let spec = fixture.model.spec();
    let config = Config {
        price: goldens.flags.price.or(spec.price),
        context_window: spec.context_window,
        max_output: Some(spec.max_output),
        ..without_model(goldens.config(&stage.fixture)?)
    };

    let replies = Mutex::new(stage.fixture.replies().cloned().collect());
    let temp = Arc::new(Mutex::new(String::new()));
    let model = Recorded { name: fixture.model.id.clone(), replies, temp: temp.clone() };
    let agent = goldens.agent.clone().log(log.clone()).model(model);
    let own = Config { autonomy: goldens.agent.config().autonomy, ..Config::default() };
    let overrule = |asked| {
        let config = goldens.flags.clone().or(own.clone().or(asked));
        Config { max_cost: goldens.flags.price.or(spec.price).and(config.max_cost), ..config }
    };
    let ended = stage.run(&agent, config, &overrule, &temp)?;

    let records = stopped_run(&*log, ended.run)?;
    let scrubber = scrubber(&records, &*log)?;
    let Fixture { mut steps, flags, config, .. } = goldens.fixture(&records, &scrubber)?;
    // Put back what was changed for the live run, and take out the fault that stood for no reply.
    let mut recorded = fixture.replies();
    let mut restarts = fixture.steps.iter().filter(|step| matches!(step, Step::Resume(_)));
    let known = steps.iter_mut().map_while(|step| {
        match step {
            Step::Reply(live) => *live = as_recorded(live, recorded.next()?),
            Step::Resume(_) => *step = restarts.next()?.clone(),
            _ => {}
        }
        Some(())
    });
    let known = known.count();
    steps.truncate(known);
    let end = Trees::of(&*log, &records, None)?.map(|trees| trees.end(&scrubber)).transpose()?;
    let files = Files { end: end.unwrap_or_default(), ..stage.files.clone() };
    let output = ended.mission.last_check().map(|check| scrubber.text(&check.output));
    let mut today = Fixture { steps, files: Some(files), ..fixture.clone() };
    if flags.verify().or(config.verify()) != fixture.flags.verify().or(fixture.config.verify()) {
        (today.flags, today.config) = (flags, config);
    }
    Ok((today, output.unwrap_or_default()))
}

/// With what today's disk made of its calls.
fn as_recorded(live: &Reply, recorded: &Reply) -> Reply {
    let mut reply = recorded.clone();
    for (call, live) in reply.calls.iter_mut().zip(&live.calls) {
        (call.id, call.invalid, call.reaches) =
            (live.id, live.invalid.clone(), live.reaches.clone());
    }
    reply
}

/// A run passes if its check does. Without one, it must leave the recorded files.
pub(crate) fn with_model(
    goldens: &Goldens,
    fixture: &Fixture,
    expected: &[String],
    runs: u32,
    at_least: u8,
    case: &mut Case,
) -> Result<(), Error> {
    for _ in 0..runs {
        let stage = Stage::new(goldens, fixture)?;
        // The agent's own log keeps the runs that were paid for.
        let own = Some(goldens.agent.records_in().clone()).filter(|log| log.archive().is_some());
        let log = own.map_or_else(|| stage.own_log(), Ok)?;
        let own = paying_terms(goldens, fixture)?;
        let overrule = |asked| own.clone().or(Config { max_cost: None, max_tokens: None, ..asked });
        let config = goldens.config(&stage.fixture)?;
        let ended = stage.run(
            &goldens.agent.clone().log(log.clone()),
            config,
            &overrule,
            &Mutex::default(),
        )?;

        let passed = match ended.status {
            Status::Verified => true,
            Status::Unverified if transcript::status(expected) == Some("unverified") => {
                let records = stopped_run(&*log, ended.run)?;
                let end =
                    Trees::of(&*log, &records, None)?.map(|it| it.end(&scrubber(&records, &*log)?));
                first_file_difference(&stage.files.end, &end.transpose()?.unwrap_or_default())
                    .is_none()
            }
            _ => false,
        };
        let reason = match ended.status {
            Status::Unverified if !passed => "it left other files".into(),
            _ => ended.reason,
        };
        let spent = ended.mission.ledger().committed();
        case.trials.push(Trial { run: ended.run, status: ended.status, reason, passed, spent });
    }

    let failed = Vec::from_iter(case.trials.iter().filter(|trial| !trial.passed));
    let lines =
        failed.iter().map(|it| format!("run {}: {}: {}", it.run, it.status.name(), it.reason));
    case.diff = flynn_replay::words::inert(&Vec::from_iter(lines).join("\n"));
    let passes = (case.trials.len() - failed.len()) as u64;
    let is_enough = passes * 100 >= u64::from(runs) * u64::from(at_least);
    let verdict = if is_enough { Verdict::Passed } else { Verdict::Changed };
    case.ends(verdict, report::tally(case.trials.iter()));
    Ok(())
}

/// What a golden has no say in when money is spent: the ceilings, and a model or autonomy that the config sets.
fn paying_terms(goldens: &Goldens, fixture: &Fixture) -> Result<Config, Error> {
    let (all, recorded) =
        (goldens.flags.clone().or(goldens.agent.config().clone()), fixture.model.spec());
    let Config { model, price, max_cost, max_tokens, autonomy, .. } = all.clone();
    let model = model.or(Some(recorded.id()));
    let mut terms =
        Config { model, price, max_cost, max_tokens, autonomy, ..goldens.flags.clone() };
    let unbounded = Config { model: terms.model.clone(), max_cost: None, ..all };
    let today = goldens.agent.configured(unbounded).rehearse(recorded.clone(), places::nowhere());
    // Its price serves where no other is known, but then the bound in tokens stays.
    if let Ok(today) = today
        && today.settings.model.price.is_none()
        && today.settings.model.id() == recorded.id()
    {
        (terms.price, terms.max_tokens) = (recorded.price, today.settings.ceiling.tokens);
    }
    Ok(terms)
}

/// A golden's starting files, and the golden with their paths in it.
struct Stage<'a> {
    scratch: Scratch,
    files: &'a Files,
    fixture: Fixture,
    extras: Vec<String>,
    veil: Option<flynn_sandbox::Veil>,
}

impl<'a> Stage<'a> {
    fn new(goldens: &Goldens, fixture: &'a Fixture) -> Result<Self, Error> {
        let files =
            fixture.files.as_ref().ok_or_else(|| Error::Invalid("it has no files".into()))?;
        let scratch = Scratch::new()?;
        let extra =
            |index| Ok(scratch.folder(&format!("extra/{index:03}"))?.to_string_lossy().into());
        let extras =
            (0..fixture.extra_folders).map(extra).collect::<Result<Vec<String>, Error>>()?;
        let place = Place {
            workspace: scratch.project(files).to_string_lossy().into(),
            ..Place::default()
        };
        let pairs = places::stand_ins(&[place], &extras).into_iter();
        let paths = Paths::new(pairs.map(|(real, stand_in)| (stand_in, real)))?;
        let veil = scratch.fill(goldens, files, &paths.text(&files.start))?;
        let mut fixture = fixture.clone();
        fixture.terms().for_each(Terms::confine);
        fixture.rewrite(&|text| paths.text(text));
        Ok(Self { scratch, files, fixture, extras, veil })
    }

    fn own_log(&self) -> Result<Arc<dyn Log>, Error> {
        Ok(Arc::new(Store::open(&self.scratch.folder("home")?.join("store"))?))
    }

    /// Runs the goal and each resume, under what `overrule` makes of their settings. `temp` is set to the run's temp folder before it starts.
    fn run(
        &self,
        agent: &Agent,
        config: Config,
        overrule: &dyn Fn(Config) -> Config,
        temp: &Mutex<String>,
    ) -> Result<flynn_agent::Report, Error> {
        let here = |config: Config| Config {
            cwd: Some(self.scratch.project(self.files)),
            ..overrule(config)
        };
        let config = here(config);
        let config = Config {
            allow_write: self.extras.iter().map(Into::into).collect(),
            snapshots: Some(true),
            ..config
        };
        let agent = agent.configured(config).veil(self.veil.clone());
        let run = agent.goal(&self.fixture.goal)?;
        let folder = run.settings().place.temp.clone();
        temp.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&folder);
        let resume = |ended: flynn_agent::Report, step: &Step| match step {
            Step::Resume(Restart { message, flags, .. }) => {
                Ok(agent.resume(ended.run, message.as_deref(), here(flags.config()?))?.wait()?)
            }
            _ => Ok(ended),
        };
        let ended = self.fixture.steps.iter().try_fold(run.wait()?, resume);
        // A run that did not finish keeps this for a resume, which cannot come.
        _ = flynn_sandbox::TempFolder::open(folder.as_ref())
            .map(flynn_sandbox::TempFolder::discard);
        ended
    }
}

/// Gives a golden's replies in turn, whatever it is asked.
struct Recorded {
    name: String,
    replies: Mutex<VecDeque<Reply>>,
    temp: Arc<Mutex<String>>,
}

impl flynn_agent::Model for Recorded {
    fn name(&self) -> String {
        format!("recorded {}", self.name)
    }

    fn respond<'a>(&'a self, _: ModelCall<'a>) -> BoxFuture<'a, Response> {
        let next = self.replies.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        let mut reply = next.unwrap_or(Reply { fault: Some(FaultKind::Quota), ..Reply::default() });
        // Nobody is being spared by a wait.
        reply.retry_after_ms = None;
        let temp = self.temp.lock().unwrap_or_else(PoisonError::into_inner);
        for call in &mut reply.calls {
            call.rewrite(&|text| text.replace(places::TEMP, &temp));
        }
        Box::pin(std::future::ready(reply.response()))
    }
}
