//! The state of a run, and how each event changes it. There is no policy here.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::budget::{Gauge, confirmed_usage};
use crate::checkpoint::Checkpoints;
use crate::files::Changes;
use crate::turn::Turn;
use crate::{
    Access, Action, Assessment, Blocked, CallId, Change, Charge, CheckReport, Consent, Ending,
    Event, Fault, FileFact, Finish, Fork, Ledger, Message, NoteKind, Outcome, Purpose, Question,
    Record, Refusal, Response, Settings, Snapshot, Status, Text, Time, ToolOutput, ToolUse,
    WarningKind, spoken,
};

/// Part of what `files.restored` means, so its words never change.
const UNDONE: &str = "The user has undone or redone some of your file changes. Look at the files before you rely on them.";

/// A run: the fold of its log. The default is one that has not started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mission {
    seq: u64,
    started: Time,
    updated: Time,
    objective: Text,
    parent: Option<(String, u64)>,
    pub(crate) seed: u64,
    pub(crate) settings: Arc<Settings>,

    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) edition: u32,
    pub(crate) gauge: Gauge,
    /// The user's messages that wait for the open call or turn to end.
    pub(crate) queued: Vec<Text>,
    /// Where in `messages` the user last spoke or resumed.
    pub(crate) fresh_from: usize,
    pub(crate) turn: Turn,
    pub(crate) checkpoints: Checkpoints,
    answer: String,

    pub(crate) last_call: CallId,
    pub(crate) open: BTreeMap<CallId, OpenCall>,
    pub(crate) ledger: Ledger,

    /// The latest model fault, until something is done about it.
    pub(crate) fault: Option<Fault>,
    /// Failed model calls in a row.
    pub(crate) model_failures: u32,
    pub(crate) retry_at: Option<Time>,
    /// Truncated replies since the run started or resumed, and those in a row.
    pub(crate) truncations: u32,
    pub(crate) truncated_in_a_row: u32,

    /// The latest check's number and result, until the model replies or the run resumes.
    pub(crate) verdict: Option<(CallId, bool)>,
    /// Failed checks that went back to the model since the run last stopped.
    pub(crate) checks_sent_back: u32,
    pub(crate) last_check: Option<CheckReport>,

    pub(crate) versions: BTreeMap<String, String>,
    changes: Changes,
    /// The first snapshot in the log, and the latest.
    first_tree: Option<String>,
    tree: Option<String>,
    withheld: BTreeSet<String>,
    /// What the latest restoration was for, until the run goes on.
    restored: Option<Purpose>,
    /// Whether an undo has changed the files since the model last heard.
    undone: bool,
    tally: Tally,
    blocked: Blocked,
    pub(crate) warned: Vec<WarningKind>,

    /// How the run will end, once nothing is in flight.
    pub(crate) halt: Option<Ending>,
    pub(crate) ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OpenCall {
    pub(crate) action: Action,
    pub(crate) started: Time,
    pub(crate) deadline: Time,
    pub(crate) stop_note: Option<Text>,
}

/// Counts of what a run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Replies from the model.
    pub turns: u32,
    /// Tool calls that were admitted.
    pub tool_calls: u32,
    /// Those of them that ran a command.
    pub commands: u32,
    /// Calls that the grant did not cover.
    pub denied: u32,
    /// Tool calls that were interrupted with unknown effects.
    pub interrupted: u32,
    /// Calls that changed more files than the log lists.
    pub wide_changes: u32,
}

impl Mission {
    /// The `seq` of the last event; zero before the start.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The time of the first event.
    pub fn started(&self) -> Time {
        self.started
    }

    /// The time of the last event.
    pub fn updated(&self) -> Time {
        self.updated
    }

    /// The goal, in the user's words.
    pub fn objective(&self) -> &str {
        &self.objective
    }

    /// The settings in force.
    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// The conversation as the model sees it.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The model's closing words, if it has the last word.
    pub fn answer(&self) -> &str {
        &self.answer
    }

    /// The books.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Counts of what was done.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// The first of the things that its calls were kept from doing, each once.
    pub fn blocked(&self) -> &Blocked {
        &self.blocked
    }

    /// The files that its calls changed, as far as the log lists them.
    pub fn changes(&self) -> &BTreeMap<String, Change> {
        &self.changes.0
    }

    /// The first snapshot in its log.
    pub fn first_tree(&self) -> Option<&String> {
        self.first_tree.as_ref()
    }

    /// All that its snapshots have [withheld](Snapshot::withheld).
    pub fn withheld(&self) -> &BTreeSet<String> {
        &self.withheld
    }

    /// The latest snapshot of the workspace.
    pub fn tree(&self) -> Option<&String> {
        self.tree.as_ref()
    }

    /// What was last done with its changes, if the run has not gone on since.
    pub fn restored(&self) -> Option<Purpose> {
        self.restored
    }

    /// For a fork: the run that it came from, and the last event that it has of that run.
    pub fn parent(&self) -> Option<(&str, u64)> {
        self.parent.as_ref().map(|(run, seq)| (run.as_str(), *seq))
    }

    /// The latest run of the check.
    pub fn last_check(&self) -> Option<&CheckReport> {
        self.last_check.as_ref()
    }

    /// How the run stopped; `None` while it works, and after a crash.
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// Whether the run is only waiting for its calls to end before it stops.
    pub fn is_halting(&self) -> bool {
        self.halt.is_some()
    }

    /// A tool call of the open turn, by the index in its [`Action::Tool`].
    pub fn tool_call(&self, index: u32) -> Option<(&ToolUse, &Assessment)> {
        self.turn.slot(index).map(|slot| (&slot.tool_use, &slot.assessment))
    }

    /// The request that waits for the user: its number, the question and the call.
    pub fn pending_approval(&self) -> Option<(u64, &Question, &ToolUse)> {
        self.turn.asked()
    }

    /// When the run wants [`Input::Wake`](crate::Input::Wake), if nothing else happens first.
    pub fn wake_at(&self) -> Option<Time> {
        self.open.values().map(|open| open.deadline).chain(self.retry_at).min()
    }

    pub(crate) fn has_images(&self) -> bool {
        self.messages.iter().any(|message| {
            matches!(message, Message::Results(results) if results.iter().any(|r| !r.images.is_empty()))
        })
    }

    /// Folds one event. It never fails: a reference to a call that is not open changes nothing.
    pub fn apply(&mut self, record: &Record) {
        self.seq = record.seq;
        self.updated = record.time;
        // Whatever follows an outcome, but for a restoration, has set the run going again.
        let ending = self.ending.take();
        self.restored = None;
        match &record.event {
            Event::RunStarted { objective, settings, seed } => {
                self.started = record.time;
                self.objective = objective.clone();
                self.settings = settings.clone();
                self.seed = *seed;
                self.queued.push(objective.clone());
            }
            Event::RunResumed { message, settings } => {
                self.resume(settings.as_ref());
                if core::mem::take(&mut self.undone) {
                    self.queued.push(UNDONE.into());
                }
                self.queued.extend(message.clone());
            }
            Event::RunForked(fork) => self.fork(fork, record),
            Event::FilesRecorded { snapshot, .. } => self.tree = Some(snapshot.tree.clone()),
            Event::FilesRestored(restoration) => {
                (self.ending, self.restored) = (ending, Some(restoration.purpose));
                self.undone |= restoration.purpose.is_in_own_folder();
            }
            Event::RunSteered { message } => self.queued.push(message.clone()),
            Event::RunCancelled {} => self.halt_as(Status::Interrupted, "it was cancelled"),
            Event::RunHalting { reason } => self.halt_as(Status::Failed, reason),
            Event::RunWoke {} => {}
            Event::ApprovalRequested(question) => self.turn.ask(record.seq, question),
            Event::ApprovalAnswered { request, consent, .. } => {
                self.take_answer(*request, *consent)
            }
            Event::DispatchStart { call, action, access, deadline, .. } => {
                self.start_call(action, *access);
                let (action, deadline) = (action.clone(), *deadline);
                self.open.insert(
                    *call,
                    OpenCall { action, started: record.time, deadline, stop_note: None },
                );
                self.last_call = *call;
            }
            Event::DispatchRejected { call, action, reason, message } => {
                if let Action::Tool { index } = action {
                    self.turn.fail(*index, message.clone());
                }
                count(&mut self.tally.denied, *reason == Refusal::Denied);
                self.last_call = *call;
            }
            Event::DispatchStopping { call, note, deadline } => {
                if let Some(open) = self.open.get_mut(call) {
                    open.stop_note = Some(note.clone());
                    open.deadline = *deadline;
                }
            }
            Event::DispatchEnd { call, outcome, charge } => {
                if let Some(open) = self.open.remove(call) {
                    self.end_call(open, outcome, *charge);
                }
            }
            Event::RetryScheduled { until, .. } => {
                self.fault = None;
                self.retry_at = Some(*until);
            }
            Event::NoteAdded { kind, text } => {
                count(&mut self.checks_sent_back, *kind == NoteKind::CheckFailed);
                if *kind != NoteKind::CutOff {
                    self.answer.clear();
                }
                self.push(Message::User(text.clone()));
            }
            Event::ImagesDropped { note } => self.drop_images(note),
            Event::ContextRewound { keep, note } => self.rewind(*keep, note),
            Event::WarningRaised { kind, .. } => self.warned.push(*kind),
            Event::CheckRecorded { check, passed } => self.verdict = Some((*check, *passed)),
            Event::OutcomeRecorded(ending) => {
                self.ending = Some(ending.clone());
                self.retry_at = None;
                if ending.status != Status::Parked {
                    self.checks_sent_back = 0;
                }
            }
        }
        self.withheld.extend(record.event.snapshot().iter().flat_map(|it| it.withheld.clone()));
        self.first_tree = self.first_tree.take().or_else(|| self.tree.clone());
        self.keep_conversation_in_order();
    }

    fn take_answer(&mut self, request: u64, consent: Consent) {
        if let Some((_, question, _)) = self.turn.asked().filter(|asked| asked.0 == request)
            && matches!(consent, Consent::Run | Consent::Project)
        {
            Arc::make_mut(&mut self.settings).rules.approved.0.extend(question.saves.clone());
        }
        self.turn.take_answer(request, consent != Consent::No);
    }

    fn resume(&mut self, settings: Option<&Arc<Settings>>) {
        if let Some(new) = settings {
            let old = &self.settings;
            if (&new.model, &new.prompts, &new.tools) != (&old.model, &old.prompts, &old.tools) {
                self.gauge = Gauge::measure(&self.messages);
            }
            self.settings = new.clone();
        }
        self.fresh_from = self.messages.len();
        (self.halt, self.verdict) = (None, None);
        (self.fault, self.retry_at, self.model_failures) = (None, None, 0);
        self.truncations = 0;
        self.truncated_in_a_row = self.truncated_in_a_row.min(1);
    }

    fn fork(&mut self, fork: &Fork, first: &Record) {
        let Fork { parent, tree, place, grant, rules, ceiling, model, limits, .. } = fork.clone();
        let settings = Arc::make_mut(&mut self.settings);
        (settings.place, settings.grant, settings.ceiling) = (place, grant, ceiling);
        settings.rules = rules;
        settings.limits = limits.unwrap_or(settings.limits);
        if let Some(model) = model {
            settings.model = model;
            self.gauge = Gauge::measure(&self.messages);
        }
        (self.parent, self.tree) = (Some((parent, first.seq.saturating_sub(1))), tree);
        self.started = first.time;
        self.resume(None);
        self.turn.start_afresh();
        (self.open, self.ledger, self.tally, self.changes) = Default::default();
        (self.last_check, self.checks_sent_back, self.warned, self.blocked) = Default::default();
    }

    fn rewind(&mut self, keep: u64, note: &Text) {
        self.checkpoints.cut_to(keep);
        let messages = Arc::make_mut(&mut self.messages);
        self.fresh_from = usize::try_from(keep).unwrap_or(usize::MAX).min(messages.len());
        let since = messages.split_off(self.fresh_from);
        messages.extend(since.into_iter().filter(|message| matches!(message, Message::User(_))));
        messages.push(Message::User(note.clone()));
        // The model no longer knows what it read or wrote.
        self.versions.clear();
        self.reissue_conversation();
    }

    fn reissue_conversation(&mut self) {
        self.edition = self.edition.wrapping_add(1);
        self.gauge = Gauge::measure(&self.messages);
    }

    fn halt_as(&mut self, status: Status, reason: &str) {
        self.halt.get_or_insert_with(|| Ending { status, reason: reason.into(), check: None });
    }

    fn start_call(&mut self, action: &Action, access: Access) {
        match action {
            Action::Model(reservation) => {
                self.ledger.hold(reservation.hold);
                self.retry_at = None;
            }
            Action::Tool { index } => {
                self.turn.start(*index);
                count(&mut self.tally.tool_calls, true);
                count(&mut self.tally.commands, access == Access::Execute);
                self.truncated_in_a_row = 0;
            }
            Action::Check => {}
        }
    }

    fn end_call(&mut self, open: OpenCall, outcome: &Outcome, charge: Charge) {
        if let Action::Model(reservation) = open.action {
            self.ledger.settle(reservation.hold, charge);
        }
        if let Some(Blocked { denied, forbidden, reverted }) = outcome.blocked() {
            keep_first(&mut self.blocked.denied, denied);
            keep_first(&mut self.blocked.forbidden, forbidden);
            keep_first(&mut self.blocked.reverted, reverted);
        }
        match (open.action, outcome) {
            (Action::Model(_), Outcome::Model { response, assessments }) => {
                self.take_response(response, assessments);
            }
            (Action::Tool { index }, Outcome::Tool(output)) => {
                self.take_output(index, output, open.stop_note);
            }
            (Action::Tool { index }, Outcome::Lost { told: None }) => self.turn.requeue(index),
            (Action::Tool { index }, Outcome::Lost { told: Some(text) }) => {
                self.turn.fail(index, text.clone());
                self.turn.interrupted = true;
                count(&mut self.tally.interrupted, true);
            }
            (Action::Check, Outcome::Check(report)) => {
                report.snapshot.iter().for_each(|snapshot| self.take_snapshot(snapshot));
                self.last_check = Some(report.clone());
            }
            _ => {}
        }
    }

    fn take_response(&mut self, response: &Response, assessments: &[Assessment]) {
        if let Finish::Fault(fault) = &response.finish {
            self.fault = Some(fault.clone());
            count(&mut self.model_failures, true);
            return;
        }
        if let Some(usage) = confirmed_usage(response) {
            self.gauge.report(&usage);
        }
        let model = self.settings.model.id().into();
        self.push(Message::Assistant { model, parts: response.parts.clone() });
        self.turn = Turn::new(response, assessments);

        // An answer that the output limit cut goes on in the next reply.
        if self.truncated_in_a_row == 0 {
            self.answer.clear();
        }
        self.answer.push_str(&spoken(&response.parts));
        if self.turn.is_open() {
            self.answer.clear();
        }

        let truncated = response.finish == Finish::Truncated;
        count(&mut self.truncations, truncated);
        self.truncated_in_a_row =
            if truncated { self.truncated_in_a_row.saturating_add(1) } else { 0 };
        count(&mut self.tally.turns, true);
        self.model_failures = 0;
        self.verdict = None;
    }

    fn take_output(&mut self, index: u32, output: &ToolOutput, stop_note: Option<Text>) {
        let mut result = output.result.clone();
        if let Some(note) = stop_note.filter(|_| result.is_error) {
            result.text = with_note(&result.text, &note);
        }
        self.turn.answer(index, result);
        for FileFact { path, change, version } in &output.files {
            if let Some(version) = version {
                self.versions.insert(path.clone(), version.clone());
            }
            change.inspect(|change| self.changes.add(path.clone(), *change));
        }
        match &output.snapshot {
            // A tool that names its changes is exact. Any other in that moment was not its own.
            Some(snapshot) if output.changed().next().is_some() => {
                self.tree = Some(snapshot.tree.clone())
            }
            Some(snapshot) => self.take_snapshot(snapshot),
            None => {}
        }
    }

    fn take_snapshot(&mut self, snapshot: &Snapshot) {
        self.tree = Some(snapshot.tree.clone());
        for (path, change) in &snapshot.changes {
            self.changes.add(format!("{}/{path}", self.settings.place.workspace), *change);
        }
        count(&mut self.tally.wide_changes, snapshot.unlisted > 0);
    }

    fn drop_images(&mut self, note: &str) {
        for message in Arc::make_mut(&mut self.messages) {
            let Message::Results(results) = message else { continue };
            for result in results.iter_mut().filter(|result| !result.images.is_empty()) {
                result.images.clear();
                result.text = with_note(&result.text, note);
            }
        }
        self.reissue_conversation();
        self.fault = None;
    }

    /// Results follow their calls directly, and the user's words follow the reply that they came during.
    fn keep_conversation_in_order(&mut self) {
        if let Some((results, moves)) = self.turn.take_results() {
            self.push(Message::Results(results));
            let length = self.messages.len() as u64;
            moves.into_iter().for_each(|step| self.checkpoints.take(step, length));
        }
        let replying = self.open.values().any(|open| matches!(open.action, Action::Model(_)));
        if !replying && !self.turn.is_open() {
            for text in core::mem::take(&mut self.queued) {
                self.fresh_from = self.messages.len();
                self.answer.clear();
                self.push(Message::User(text));
            }
        }
    }

    fn push(&mut self, message: Message) {
        self.gauge.add(&message);
        Arc::make_mut(&mut self.messages).push(message);
    }
}

fn keep_first<T: Clone + PartialEq>(kept: &mut Vec<T>, more: &[T]) {
    const MOST: usize = 32;
    for item in more {
        if kept.len() < MOST && !kept.contains(item) {
            kept.push(item.clone());
        }
    }
}

fn count(counter: &mut u32, happened: bool) {
    *counter = counter.saturating_add(happened.into());
}

fn with_note(text: &str, note: &str) -> Text {
    format!("{}\n{note}", text.trim_end()).trim_start_matches('\n').into()
}
