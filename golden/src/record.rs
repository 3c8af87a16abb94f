//! From a run's events to the steps that would play it again.

use std::collections::BTreeMap;

use flynn_core::{
    Action, Assessment, Billing, CallId, CheckExit, Consent, Event, Finish, Mission, Outcome, Part,
    Record, Reservation, Response, Settings, Snapshot, Text, ToolOutput, spoken, tool_uses,
};

use crate::fixture::{Call, CheckAnswer, Reach, Reply, Restart, Step, ToolAnswer};
use crate::terms::{Model, Terms};

/// Each call says what its tool made of it. That is dropped later, where today's tool agrees.
pub(crate) fn steps(records: &[Record]) -> Vec<Step> {
    let mut recorder = Recorder::default();
    records.iter().for_each(|record| recorder.take(record));
    recorder.steps
}

/// Whether an event becomes no part of a golden: the first snapshot, or one that lists no change.
pub(crate) fn is_passed_over(event: &Event) -> bool {
    matches!(event, Event::FilesRecorded { snapshot, .. } if snapshot.changes.is_empty())
}

#[derive(Default)]
struct Recorder {
    mission: Mission,
    steps: Vec<Step>,
    /// The ids given out before the latest reply, and in all.
    earlier_calls: u32,
    calls: u32,
    open: BTreeMap<CallId, Action>,
    first_with_output: BTreeMap<Text, u32>,
}

impl Recorder {
    fn take(&mut self, record: &Record) {
        let was_stopped = self.mission.ending().is_some();
        let was_restored = self.mission.restored().is_some();
        let before = self.mission.settings().clone();
        self.mission.apply(record);
        let event = &record.event;
        let restarts = matches!(event, Event::RunResumed { .. } | Event::FilesRestored(_));
        if restarts && !was_stopped && !was_restored {
            self.steps.push(Step::Crash {});
        }
        let step = match event {
            Event::DispatchStart { call, action, .. } => {
                self.open.insert(*call, action.clone());
                return;
            }
            Event::DispatchEnd { call, outcome, .. } => match (self.open.remove(call), outcome) {
                (Some(Action::Model(held)), Outcome::Model { response, assessments }) => {
                    Step::Reply(self.reply(&held, response, assessments))
                }
                (Some(Action::Tool { index }), Outcome::Tool(output)) => {
                    Step::Result(self.result(index, output))
                }
                (_, Outcome::Check(report)) => Step::Check(CheckAnswer {
                    exit: if let CheckExit::Code(code) = report.exit { Some(code) } else { None },
                    not_run: report.exit == CheckExit::NotRun,
                    bytes: size(&report.output),
                }),
                _ => return,
            },
            Event::RunWoke {} if self.open.is_empty() => Step::Wait {},
            Event::RunWoke {} => Step::Timeout {},
            Event::RunSteered { message } => Step::Steer { message: message.to_string() },
            Event::RunCancelled {} => Step::Cancel {},
            Event::ApprovalAnswered { consent: Consent::No, .. } => Step::Decline {},
            Event::ApprovalAnswered { consent, .. } => {
                Step::Approve { lasting: *consent != Consent::Once }
            }
            Event::FilesRecorded { snapshot, job_ran } if !is_passed_over(event) => {
                Step::Edit { changed: names(Some(snapshot)), by_job: *job_ran }
            }
            Event::FilesRestored(it) if it.purpose.is_in_own_folder() => Step::Undo {},
            Event::RunResumed { message, .. } => Step::Resume(self.restart(&before, message)),
            Event::RunForked(_) => {
                self.open.clear();
                Step::Fork(self.restart(&before, &None))
            }
            _ => return,
        };
        self.steps.push(step);
    }

    fn restart(&self, before: &Settings, message: &Option<Text>) -> Restart {
        let now = self.mission.settings();
        Restart {
            message: message.as_deref().map(String::from),
            model: Some(Model::of(&now.model)).filter(|model| *model != Model::of(&before.model)),
            flags: Terms::between(before, now),
        }
    }

    fn reply(&mut self, held: &Reservation, response: &Response, judged: &[Assessment]) -> Reply {
        let Response { parts, finish, billing } = response;
        let fault = if let Finish::Fault(fault) = finish { Some(fault) } else { None };
        let usage = match billing {
            Billing::Nothing => None,
            Billing::Final(usage) | Billing::Open(usage) => Some(usage),
        };
        let reasoning = parts.iter().map(|part| match part {
            Part::Reasoning { text, opaque } => size(text) + size(opaque),
            _ => 0,
        });
        self.earlier_calls = self.calls;
        let calls = tool_uses(parts).enumerate().map(|(index, call)| {
            self.calls += 1;
            let (invalid, reaches) = match judged.get(index).cloned() {
                Some(Assessment::Valid(it)) => (
                    None,
                    Some(Reach { subject: it.subject, needs: it.needs, requests: it.requests }),
                ),
                Some(Assessment::Invalid(why)) => (Some(why.to_string()), None),
                None => (None, None),
            };
            let (tool, arguments) = (call.name.clone(), call.arguments.to_string());
            Call { id: self.calls, tool, arguments, invalid, reaches }
        });
        Reply {
            text: spoken(parts),
            reasoning_bytes: reasoning.sum(),
            truncated: *finish == Finish::Truncated,
            fault: fault.map(|fault| fault.kind),
            retry_after_ms: fault.and_then(|fault| fault.retry_after_ms),
            tokens: usage.map(|it| [it.input, it.output, it.cache_read, it.cache_write]),
            unconfirmed: matches!(billing, Billing::Open(_)),
            overran: usage.is_some_and(|it| {
                it.total_input() > held.input_bound || it.output > held.output_limit
            }),
            calls: calls.collect(),
        }
    }

    fn result(&mut self, index: u32, output: &ToolOutput) -> ToolAnswer {
        let (id, result) = (self.earlier_calls + index + 1, &output.result);
        let first = *self.first_with_output.entry(result.text.clone()).or_insert(id);
        ToolAnswer {
            id,
            failed: result.is_error,
            exit: output.exit_code,
            bytes: size(&result.text),
            same_as: (first != id).then_some(first),
            images: result.images.len().try_into().unwrap_or(u8::MAX),
            blocked: output.blocked.denied.iter().map(flynn_agent::rule_text).collect(),
            changed: names(output.snapshot.as_ref()),
        }
    }
}

fn size(text: &str) -> u32 {
    text.len().try_into().unwrap_or(u32::MAX)
}

fn names(snapshot: Option<&Snapshot>) -> Vec<String> {
    snapshot.iter().flat_map(|it| &it.changes).map(|(path, _)| path.clone()).collect()
}
