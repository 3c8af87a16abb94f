//! The live loop: feeds the driver, and runs the effects that it releases.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use flynn_core::{
    CallId, Consent, Delta, Effect, Event, Input, Mission, Question, Record, Settings, Status,
};
use flynn_driver::{Driver, RunId};
use futures_util::stream::{FuturesUnordered, StreamExt};
use smol::channel::{Receiver, Sender, unbounded};
use smol::future::{FutureExt, pending};

use crate::clock::Clock;
use crate::session::Session;
use crate::stop::Trigger;
use crate::{BoxFuture, Error, Stop, agent};

/// How often the inbox is looked at.
const INBOX_PAUSE: Duration = Duration::from_millis(50);

type Watcher = Box<dyn FnMut(Update<'_>) + Send>;

/// A run that is ready to go. Await it, or [`wait`](Self::wait) for it.
///
/// Dropping it midway ends its commands and leaves it as a crash would, ready to resume.
#[must_use = "a run does nothing until it is awaited or waited for"]
pub struct Run {
    driver: Driver,
    session: Session,
    first: Input,
    watchers: Vec<Watcher>,
    handle: Handle,
    requests: Receiver<Input>,
    is_attended: bool,
}

/// What a watcher is shown.
#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    /// An event, once it is durable and before its effects begin.
    Event(&'a Record),
    /// A piece of the reply that is streaming.
    Delta(&'a Delta),
}

/// Reaches a run from another task or thread.
#[derive(Clone, Debug)]
pub struct Handle(Sender<Input>);

/// How a run stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Its id, for resuming it.
    pub run: RunId,
    /// The verdict.
    pub status: Status,
    /// The verdict's cause, for a person.
    pub reason: String,
    /// The model's closing words; empty if it did not get that far.
    pub answer: String,
    /// Messages from [`Handle::steer`] that came too late to be recorded. Resume the run to send them.
    pub unread: Vec<String>,
    /// What the user should know, and no event says: a git hook that was taken back after the last call, for one.
    pub warnings: Vec<String>,
    /// Everything else that its log says: spend, changed files, the conversation.
    pub mission: Mission,
}

impl Handle {
    /// Stops what is running and ends the run as interrupted.
    pub fn cancel(&self) {
        _ = self.0.try_send(Input::Cancel);
    }

    /// Answers the [pending](Mission::pending_approval) request with this number. Any other answer is ignored.
    pub fn answer(&self, request: u64, question: &Question, consent: Consent) {
        _ = self.0.try_send(Input::Answer { request, digest: question.digest.clone(), consent });
    }

    /// Adds a message from the user. Tool calls that have not started are skipped, so that the model reads it first.
    pub fn steer(&self, message: &str) -> Result<(), Error> {
        let steer = Input::Steer(agent::message(message, "the message")?);
        self.0.try_send(steer).map_err(|_| Error::Stopped)
    }
}

impl Run {
    pub(crate) fn new(driver: Driver, session: Session, first: Input) -> Self {
        let (sender, requests) = unbounded();
        Self {
            driver,
            session,
            first,
            watchers: Vec::new(),
            handle: Handle(sender),
            requests,
            is_attended: false,
        }
    }

    /// The run's id.
    pub fn id(&self) -> RunId {
        self.driver.run()
    }

    /// The state that the run's next events will apply to.
    pub fn mission(&self) -> &Mission {
        self.driver.mission()
    }

    /// The settings that it will run under.
    pub fn settings(&self) -> &Settings {
        &self.session.settings
    }

    /// A way to cancel or steer the run.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Calls `watcher` with every update, in order. The run waits for it, so it should be quick.
    pub fn watch(mut self, watcher: impl FnMut(Update<'_>) + Send + 'static) -> Self {
        self.watchers.push(Box::new(watcher));
        self
    }

    /// Makes it wait for an answer where it would stop as parked, so that its jobs live on.
    pub fn attended(self) -> Self {
        Self { is_attended: true, ..self }
    }

    /// Blocks this thread until the run stops.
    pub fn wait(self) -> Result<Report, Error> {
        smol::block_on(self.into_future())
    }
}

impl IntoFuture for Run {
    type Output = Result<Report, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Self {
                mut driver,
                session,
                first,
                watchers,
                requests,
                is_attended,
                handle: _keeps_open,
            } = self;
            let report =
                drive(&mut driver, &session, first, watchers, &requests, is_attended).await;
            // The lease outlasts the commands, so that a resume never works beside them.
            let finished =
                matches!(report, Ok(Report { status: Status::Verified | Status::Unverified, .. }));
            let untold = session.close(finished).await;
            drop(driver);
            report.map(|report| Report { warnings: [report.warnings, untold].concat(), ..report })
        })
    }
}

async fn drive(
    driver: &mut Driver,
    session: &Session,
    first: Input,
    watchers: Vec<Watcher>,
    requests: &Receiver<Input>,
    is_attended: bool,
) -> Result<Report, Error> {
    let watchers = Mutex::new(watchers);
    let show = |update: Update<'_>| {
        let mut watchers = watchers.lock().unwrap_or_else(PoisonError::into_inner);
        watchers.iter_mut().for_each(|watcher| watcher(update));
    };
    let on_delta = |delta: Delta| show(Update::Delta(&delta));
    let clock = Clock::new();
    let mut calls: FuturesUnordered<BoxFuture<'_, Input>> = FuturesUnordered::new();
    let mut triggers: BTreeMap<CallId, Trigger> = BTreeMap::new();
    let history = session.history.as_ref();
    // First polled once the first request is on its way.
    let mut baseline = pin!(async {
        or_never(history).await.look().await;
        pending().await
    });
    let (mut receipt, mut warnings) = (None, Vec::new());
    let mut inbox_timer = smol::Timer::interval(INBOX_PAUSE);
    // `None` is a look at the inbox.
    let mut next = Some(first);
    loop {
        let saves =
            driver.mission().pending_approval().map(|(_, question, _)| question.saves.clone());
        let step = match next.take() {
            Some(input) => {
                if let Input::Done(call, _) = &input {
                    triggers.remove(call);
                }
                Some(driver.step(clock.now(), session.secrets.masked_input(input))?)
            }
            None => driver.read_letter(clock.now(), |input| session.secrets.masked_input(input))?,
        };
        let found_no_letter = step.is_none();
        let step = step.unwrap_or_default();
        drop(receipt.take());
        step.records.iter().for_each(|record| show(Update::Event(record)));

        let mission = driver.mission();
        if let Some(Record { event: Event::ApprovalAnswered { consent, .. }, .. }) =
            step.records.first()
        {
            let for_project = saves.filter(|_| *consent == Consent::Project).unwrap_or_default();
            let taken = session.take_answer(mission.settings(), &for_project);
            warnings.extend(
                taken.err().map(|cause| format!("the approval holds only for this run: {cause}")),
            );
        }
        let is_parked = mission.ending().is_some_and(|ending| ending.status == Status::Parked);
        if is_parked && !found_no_letter {
            // What is on its way may set it going again.
            next = requests.try_recv().ok();
            continue;
        }
        if let Some(ending) = mission.ending().filter(|_| !(is_parked && is_attended)) {
            requests.close();
            let unread =
                std::iter::from_fn(|| requests.try_recv().ok()).filter_map(
                    |request| match request {
                        Input::Steer(message) => Some(message.to_string()),
                        _ => None,
                    },
                );
            return Ok(Report {
                run: driver.run(),
                status: ending.status,
                reason: ending.reason.clone(),
                answer: mission.answer().into(),
                unread: unread.collect(),
                warnings,
                mission: mission.clone(),
            });
        }
        for effect in step.effects {
            let (trigger, stop) = Stop::new();
            let (call, outcome) = match effect {
                Effect::Model(admitted) => {
                    admitted.map(|it| session.ask(it, &on_delta, stop).boxed())
                }
                Effect::Tool(admitted) => admitted.map(|it| session.use_tool(it, stop).boxed()),
                Effect::Check(admitted) => admitted.map(|it| session.check(it, stop).boxed()),
                Effect::Stop(call) => {
                    triggers.remove(&call);
                    continue;
                }
            };
            triggers.insert(call, trigger);
            calls.push(Box::pin(async move { Input::Done(call, outcome.await) }));
        }

        let request = async { or_never(requests.recv().await.ok()).await };
        let result = async { or_never(calls.next().await).await };
        let wake = async {
            clock.timer(mission.wake_at()).await;
            Input::Wake
        };
        // Before results, since a snapshot comes before the end of the call that took it.
        let notice = async {
            let (notice, sender) =
                or_never(or_never(history).await.notices.recv().await.ok()).await;
            receipt = Some(sender);
            notice
        };
        let others = async { Ok(request.or(result).or(wake).or(baseline.as_mut()).await) };
        let look = async {
            inbox_timer.next().await;
            Ok(None)
        };
        next = look.or(async { notice.or(others).await.map(Some) }).await?;
    }
}

async fn or_never<T>(value: Option<T>) -> T {
    match value {
        Some(value) => value,
        None => pending().await,
    }
}
