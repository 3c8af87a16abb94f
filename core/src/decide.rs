//! One step: record an input, then reconcile until there is nothing more to decide.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::budget::confirmed_usage;
use crate::{
    Action, CallId, Charge, CheckExit, Effect, Ending, Event, Fault, FaultKind, Finish, Input,
    Mission, Outcome, Record, Reservation, Response, Status, Time, WarningKind, reconciler, spoken,
    tool_uses,
};

/// Real text averages under this many bytes a token, so a smaller count means that text was dropped.
const MOST_BYTES_PER_TOKEN: u64 = 10;
/// Shorter conversations say too little about that average.
const LEAST_BYTES_TO_JUDGE: u64 = 16_384;

/// What one input caused. Both are empty if it was stale, such as a result that came late.
#[derive(Debug, Default)]
pub struct Step {
    /// To append atomically. The first records the input.
    pub records: Vec<Record>,
    /// To carry out after that.
    pub effects: Vec<Effect>,
}

impl Mission {
    /// Decides what follows from `input`. The step's events are already applied when it returns.
    pub fn decide(&mut self, now: Time, input: Input) -> Step {
        let mut deciding = Deciding { mission: self, now, step: Step::default() };
        // A run that crashed has no outcome to hold it, and must not start again for an undo.
        let sets_going = !matches!(input, Input::Restore(_) | Input::Files { .. });
        deciding.take(input);
        if sets_going && !deciding.step.records.is_empty() {
            reconciler::reconcile(&mut deciding);
        }
        deciding.step
    }
}

/// A step in the making.
pub(crate) struct Deciding<'a> {
    mission: &'a mut Mission,
    pub(crate) now: Time,
    step: Step,
}

impl Deciding<'_> {
    /// Read-only, so that the state changes through events alone.
    pub(crate) fn mission(&self) -> &Mission {
        self.mission
    }

    pub(crate) fn emit(&mut self, event: Event) {
        let record = Record { seq: self.mission.seq() + 1, time: self.now, event };
        self.mission.apply(&record);
        self.step.records.push(record);
    }

    pub(crate) fn release(&mut self, effect: Effect) {
        self.step.effects.push(effect);
    }

    fn take(&mut self, input: Input) {
        let mission = self.mission();
        let started = mission.seq() > 0;
        let working =
            started && mission.ending.as_ref().is_none_or(|ending| ending.status == Status::Parked);
        match input {
            Input::Start { objective, settings, seed } if !started => {
                self.emit(Event::RunStarted { objective, settings, seed });
            }
            Input::Resume { message, settings } if started => {
                self.emit(Event::RunResumed { message, settings });
                while let Some(&call) = self.mission.open.keys().next() {
                    self.give_up_on(call);
                }
            }
            Input::Fork(fork) if started => {
                self.emit(Event::RunForked(fork));
                let reason = "it is a fork that has not run yet".into();
                self.emit(Event::OutcomeRecorded(Ending {
                    status: Status::Parked,
                    reason,
                    check: None,
                }));
            }
            Input::Files { snapshot, job_ran }
                if started
                    && mission.ending.is_none()
                    && mission.tree() != Some(&snapshot.tree) =>
            {
                self.emit(Event::FilesRecorded { snapshot, job_ran });
            }
            Input::Restore(restoration) if started => self.emit(Event::FilesRestored(restoration)),
            Input::Steer(message) if working => self.emit(Event::RunSteered { message }),
            Input::Cancel if working && mission.halt.is_none() => self.emit(Event::RunCancelled {}),
            Input::Answer { request, digest, consent }
                if mission
                    .turn
                    .asked()
                    .is_some_and(|asked| (asked.0, &asked.1.digest) == (request, &digest)) =>
            {
                self.emit(Event::ApprovalAnswered { request, digest, consent });
            }
            Input::Wake if mission.wake_at().is_some_and(|at| at <= self.now) => {
                self.emit(Event::RunWoke {});
            }
            Input::Done(call, outcome) => self.take_outcome(call, outcome),
            _ => {}
        }
    }

    fn take_outcome(&mut self, call: CallId, outcome: Outcome) {
        let Some(open) = self.mission.open.get(&call) else { return };
        match (&open.action, outcome) {
            (&Action::Model(reservation), Outcome::Model { mut response, assessments }) => {
                fault_if_empty(&mut response);
                let charge = reservation.settle(&self.mission.settings.model, &response);
                let warning = self.usage_warning(&reservation, &response, charge);
                let outcome = Outcome::Model { response, assessments };
                self.emit(Event::DispatchEnd { call, outcome, charge });
                if let Some((kind, message)) = warning {
                    self.emit(Event::WarningRaised { kind, message });
                }
            }
            (Action::Tool { .. }, outcome @ Outcome::Tool(_)) => {
                self.emit(Event::DispatchEnd { call, outcome, charge: Charge::default() });
            }
            (Action::Check, Outcome::Check(report)) => {
                let (exit, output) = (report.exit, report.output.clone());
                let outcome = Outcome::Check(report);
                self.emit(Event::DispatchEnd { call, outcome, charge: Charge::default() });
                match exit {
                    CheckExit::NotRun => {
                        let reason = format!("the check could not be run: {output}");
                        self.emit(Event::RunHalting { reason });
                    }
                    CheckExit::Stopped if self.mission.halt.is_some() => {}
                    CheckExit::Stopped | CheckExit::Code(_) => {
                        let passed = exit == CheckExit::Code(0);
                        self.emit(Event::CheckRecorded { check: call, passed });
                    }
                }
            }
            _ => {}
        }
    }

    /// Ends a call whose result will never come. A tool call is tried again only if that can do no
    /// harm, and only once, in case it was what crashed.
    pub(crate) fn give_up_on(&mut self, call: CallId) {
        let mission = self.mission();
        let (told, charge) = match mission.open.get(&call).map(|open| &open.action) {
            Some(Action::Model(reservation)) => (None, reservation.forfeit()),
            Some(Action::Tool { index }) => {
                let slot = mission.turn.slot(*index);
                let repeat = slot.is_some_and(|slot| slot.is_read_only() && slot.starts == 1);
                ((!repeat).then(|| mission.settings.prompts.interrupted.clone()), Charge::default())
            }
            Some(Action::Check) | None => (None, Charge::default()),
        };
        self.emit(Event::DispatchEnd { call, outcome: Outcome::Lost { told }, charge });
    }

    fn usage_warning(
        &self,
        reservation: &Reservation,
        response: &Response,
        charge: Charge,
    ) -> Option<(WarningKind, String)> {
        let sent = self.mission.gauge.text_bytes();
        let (spent, hold) = (charge.spent, reservation.hold);
        let warning = match confirmed_usage(response).map(|usage| usage.total_input()) {
            _ if spent.cost > hold.cost || spent.tokens > hold.tokens => (
                WarningKind::HoldExceeded,
                format!(
                    "the provider counted {} tokens for a call that was held to {}; all of them count against the ceiling",
                    spent.tokens, hold.tokens
                ),
            ),
            None if !matches!(response.finish, Finish::Fault(_)) => (
                WarningKind::UsageMissing,
                "the provider reports no usage, so each call is charged at its upper bound".into(),
            ),
            Some(counted)
                if sent > LEAST_BYTES_TO_JUDGE && counted < sent / MOST_BYTES_PER_TOKEN =>
            {
                (
                    WarningKind::ContextTruncated,
                    format!(
                        "the server counted {counted} input tokens for {sent} bytes of conversation; it seems to be truncating the context"
                    ),
                )
            }
            _ => return None,
        };
        Some(warning).filter(|(kind, _)| !self.mission.warned.contains(kind))
    }
}

/// A complete reply that says nothing and does nothing is a failure, never an answer.
fn fault_if_empty(response: &mut Response) {
    if response.finish == Finish::Complete
        && tool_uses(&response.parts).next().is_none()
        && spoken(&response.parts).trim().is_empty()
    {
        response.finish = Finish::Fault(Fault::new(FaultKind::Empty, ""));
    }
}
