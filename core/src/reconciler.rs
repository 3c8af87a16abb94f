//! Looks at the state and says what happens next. Starting, continuing and recovering are all this.

use alloc::format;
use alloc::string::{String, ToString};

use crate::decide::Deciding;
use crate::governor::{self, Admission, Permit, Refused};
use crate::repetition::{self, Loop};
use crate::retry::{self, Remedy};
use crate::turn::{Approval, Slot};
use crate::{
    Action, CallId, Capability, Check, CheckExit, Effect, Ending, Event, Fault, Message, Mission,
    NoteKind, Refusal, Request, Status, Text, ToolRun, budget,
};

/// How long a call that was told to stop has to report.
const STOP_GRACE_MS: u64 = 10_000;
/// The longest that a tool call can ask to run, unless the default is set higher.
const LONGEST_TOOL_MS: u64 = 60 * 60_000;
const MOST_READS_AT_ONCE: usize = 8;
const MOST_TRUNCATED_IN_A_ROW: u32 = 6;

pub(crate) fn reconcile(step: &mut Deciding<'_>) {
    while step.mission().ending.is_none()
        && (supervise_calls(step) || advance_turn(step) || advance_goal(step))
    {}
}

/// Stops a call that is overdue or no longer wanted, and gives up on one that does not stop.
fn supervise_calls(step: &mut Deciding<'_>) -> bool {
    let (mission, now) = (step.mission(), step.now);
    let halting = mission.halt.is_some();
    let due = mission
        .open
        .iter()
        .find(|(_, open)| open.deadline <= now || (halting && open.stop_note.is_none()));
    let Some((&call, open)) = due else { return false };
    if open.stop_note.is_some() {
        // It may still be at work, so nothing else can safely start.
        step.give_up_on(call);
        if !halting {
            step.emit(Event::RunHalting {
                reason: format!("call {call} did not stop when told to"),
            });
        }
        return true;
    }
    let note = if halting {
        mission.settings.prompts.interrupted.clone()
    } else {
        let seconds = open.deadline.ms_since(open.started).div_ceil(1000);
        format!("Timed out after {seconds} s and was stopped.").into()
    };
    step.emit(Event::DispatchStopping { call, note, deadline: now.after_ms(STOP_GRACE_MS) });
    step.release(Effect::Stop(call));
    true
}

/// Starts or refuses the turn's next tool call. Consecutive reads run together; a writer runs alone.
fn advance_turn(step: &mut Deciding<'_>) -> bool {
    let mission = step.mission();
    let Some((index, slot)) = mission.turn.first_waiting() else { return false };
    let action = Action::Tool { index };
    let admission = match reason_to_refuse(mission, slot) {
        Some(refused) => Err(refused),
        None => governor::admit_tool(&mission.settings, next_call(mission), index, slot),
    };
    let (permit, intent) = match admission {
        Ok(Admission::Run(permit, intent)) => (permit, intent),
        Ok(Admission::Ask(_)) if slot.approval != Approval::NotAsked => return false,
        Ok(Admission::Ask(question)) => {
            step.emit(Event::ApprovalRequested(question));
            return true;
        }
        Err(refused) => {
            reject(step, action, refused);
            return true;
        }
    };
    let joins_reads = intent.read_only
        && mission.open.len() < MOST_READS_AT_ONCE
        && mission.turn.running().all(Slot::is_read_only);
    if !mission.open.is_empty() && !joins_reads {
        return false;
    }

    let usual_ms = mission.settings.limits.tool_ms;
    let timeout_ms = intent.timeout_ms.unwrap_or(usual_ms).min(LONGEST_TOOL_MS.max(usual_ms));
    let known_versions = intent
        .needs
        .iter()
        .filter_map(|need| match need {
            Capability::Read(path) | Capability::Write(path) => {
                mission.versions.get_key_value(path)
            }
            _ => None,
        })
        .map(|(path, version)| (path.clone(), version.clone()))
        .collect();
    let run = ToolRun { tool_use: slot.tool_use.clone(), intent, known_versions };
    start(step, &permit, action, timeout_ms);
    step.release(Effect::tool(permit, run));
    true
}

fn reason_to_refuse(mission: &Mission, slot: &Slot) -> Option<Refused> {
    let why = if slot.cut_off {
        return Some(Refused::new(Refusal::CutOff, mission.settings.prompts.cut_off.clone()));
    } else if mission.halt.is_some() {
        "Not run: the run was stopped first."
    } else if mission.turn.interrupted {
        "Not run: an earlier call of this turn was interrupted."
    } else if !mission.queued.is_empty() {
        "Not run: the user sent a message first."
    } else {
        let objection = mission.checkpoints.objection(slot.context_move()?)?;
        return Some(Refused::new(Refusal::Invalid, objection));
    };
    Some(Refused::new(Refusal::Skipped, why))
}

/// With nothing in flight: parks, deals with a fault, calls the model, runs the check, or stops.
fn advance_goal(step: &mut Deciding<'_>) -> bool {
    let mission = step.mission();
    if !mission.open.is_empty() {
        return false;
    }
    if let Some(ending) = mission.halt.clone() {
        step.emit(Event::OutcomeRecorded(ending));
    } else if mission.turn.is_open() {
        stop(step, Status::Parked, "a tool call waits for approval".into());
    } else if let Some(rewind) = mission.checkpoints.rewind() {
        step.emit(rewind);
    } else if let Some(fault) = mission.fault.clone() {
        handle_fault(step, &fault);
    } else if mission.retry_at.is_some_and(|at| step.now < at) {
        return false;
    } else if mission.truncated_in_a_row >= MOST_TRUNCATED_IN_A_ROW {
        let reason = format!("the output limit cut {MOST_TRUNCATED_IN_A_ROW} replies in a row");
        stop(step, Status::Failed, reason);
    } else {
        match mission.messages.last() {
            Some(Message::Assistant { .. }) => conclude(step),
            Some(Message::Results(_)) => continue_unless_looping(step),
            Some(Message::User(_)) | None => call_model(step),
        }
    }
    true
}

fn handle_fault(step: &mut Deciding<'_>, fault: &Fault) {
    match retry::remedy(step.mission(), fault) {
        Remedy::RetryAfterMs(ms) => {
            let attempt = step.mission().model_failures;
            step.emit(Event::RetryScheduled { attempt, until: step.now.after_ms(ms) });
        }
        Remedy::DropImages => {
            let note =
                "[The image was removed: the provider rejected a request that held it.]".into();
            step.emit(Event::ImagesDropped { note });
        }
        Remedy::GiveUp(reason) => stop(step, Status::Failed, reason),
    }
}

fn continue_unless_looping(step: &mut Deciding<'_>) {
    let mission = step.mission();
    match repetition::detect(mission.messages.get(mission.fresh_from..).unwrap_or_default()) {
        None => call_model(step),
        Some(Loop::Nudge) => {
            let text = mission.settings.prompts.repeating.clone();
            step.emit(Event::NoteAdded { kind: NoteKind::Repeating, text });
        }
        Some(Loop::Stop { laps }) => {
            let reason =
                format!("the model made the same calls, with the same results, {laps} times");
            stop(step, Status::Failed, reason);
        }
    }
}

fn call_model(step: &mut Deciding<'_>) {
    let mission = step.mission();
    let settings = mission.settings.clone();
    if mission.tally().turns >= settings.limits.turns {
        let reason = format!("the turn limit of {} was reached", settings.limits.turns);
        return stop(step, Status::OutOfBudget, reason);
    }
    let hold =
        match budget::reserve(&settings, &mission.ledger, &mission.gauge, mission.truncations) {
            Ok(hold) => hold,
            Err(least) => {
                let message = budget::shortfall(&settings.ceiling, &mission.ledger, least.hold);
                let refused = Refused::new(Refusal::OverBudget, message);
                return reject_and_stop(step, Action::Model(least), refused, Status::OutOfBudget);
            }
        };
    let action = Action::Model(hold.reservation());
    let permit = match governor::admit_model(&settings, next_call(mission)) {
        Ok(permit) => permit,
        Err(refused) => return reject_and_stop(step, action, refused, Status::Failed),
    };
    let request = Request {
        system: settings.prompts.system.clone(),
        tools: settings.tools.clone(),
        messages: mission.messages.clone(),
        edition: mission.edition,
        output_limit: hold.reservation().output_limit,
    };
    start(step, &permit, action, settings.limits.model_ms);
    step.release(Effect::model(permit, hold, request));
}

/// The model has stopped calling tools. Its word is not enough: only the check can verify the goal.
fn conclude(step: &mut Deciding<'_>) {
    let mission = step.mission();
    let settings = mission.settings.clone();
    if mission.truncated_in_a_row > 0 {
        let text = settings.prompts.cut_off.clone();
        return step.emit(Event::NoteAdded { kind: NoteKind::CutOff, text });
    }
    let Some(check) = &settings.check else {
        return stop(step, Status::Unverified, "the model finished, and no check was given".into());
    };
    let Some((call, passed)) = mission.verdict else { return run_check(step, check) };
    let (status, reason) = if passed {
        (Status::Verified, "the check passed".into())
    } else if mission.checks_sent_back >= settings.limits.check_retries {
        let attempts = mission.checks_sent_back.saturating_add(1);
        (Status::CheckFailed, format!("the check still fails (attempts: {attempts})"))
    } else {
        let text = failure_note(mission, check);
        return step.emit(Event::NoteAdded { kind: NoteKind::CheckFailed, text });
    };
    step.emit(Event::OutcomeRecorded(Ending { status, reason, check: Some(call) }));
}

fn run_check(step: &mut Deciding<'_>, check: &Check) {
    let mission = step.mission();
    match governor::admit_check(&mission.settings, next_call(mission)) {
        Ok(permit) => {
            let timeout_ms = mission.settings.limits.check_ms;
            start(step, &permit, Action::Check, timeout_ms);
            step.release(Effect::check(permit, check.clone()));
        }
        Err(refused) => reject_and_stop(step, Action::Check, refused, Status::Failed),
    }
}

fn failure_note(mission: &Mission, check: &Check) -> Text {
    let report = mission.last_check.as_ref();
    let output = report.map_or("", |report| report.output.trim_end());
    let exit = match report.map(|report| report.exit) {
        Some(CheckExit::Code(code)) => format!("exit code {code}"),
        _ => "timed out".to_string(),
    };
    let (prompt, command) = (&mission.settings.prompts.check_failed, &check.command);
    format!("{prompt}\n\n$ {command}\n{output}\n[{exit}]").into()
}

fn next_call(mission: &Mission) -> CallId {
    mission.last_call.saturating_add(1)
}

fn start(step: &mut Deciding<'_>, permit: &Permit, action: Action, timeout_ms: u64) {
    let (call, access, containment) = (permit.call(), permit.access(), permit.containment());
    let deadline = step.now.after_ms(timeout_ms.max(1));
    step.emit(Event::DispatchStart { call, action, access, containment, deadline });
}

fn reject(step: &mut Deciding<'_>, action: Action, Refused { reason, message }: Refused) {
    let call = next_call(step.mission());
    step.emit(Event::DispatchRejected { call, action, reason, message });
}

fn reject_and_stop(step: &mut Deciding<'_>, action: Action, refused: Refused, status: Status) {
    let reason = refused.message.to_string();
    reject(step, action, refused);
    stop(step, status, reason);
}

fn stop(step: &mut Deciding<'_>, status: Status, reason: String) {
    step.emit(Event::OutcomeRecorded(Ending { status, reason, check: None }));
}
