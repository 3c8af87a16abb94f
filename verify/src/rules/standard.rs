//! The standard's two L4 rules.

use std::collections::BTreeMap;

use super::counted;
use super::numbers::Numbers;
use crate::cbor::Value;
use crate::failure::{quoted, require};
use crate::{Code, Event, Failure};

/// Every call that ended was started before, and none that was rejected ended.
#[derive(Default)]
pub(super) struct Admissions {
    started: Numbers,
    ended: Numbers,
    rejected: Numbers,
    starts: u64,
    rejections: u64,
}

impl Admissions {
    #[inline]
    pub(super) fn judge(&mut self, event: &Event<'_>) -> Result<(), Failure> {
        let Some(stage) = event.kind.strip_prefix("dispatch.") else { return Ok(()) };
        match (stage, event.payload.get("call").and_then(Value::integer)) {
            ("start", Some(call)) => {
                self.started.insert(call);
                self.starts += 1;
            }
            ("rejected", Some(call)) => {
                require!(
                    !self.ended.contains(call),
                    DeniedButExecuted,
                    "call {call} is rejected, but it ran"
                );
                self.rejected.insert(call);
                self.rejections += 1;
            }
            ("end", Some(call)) => {
                require!(
                    !self.rejected.contains(call),
                    DeniedButExecuted,
                    "call {call} ran, but it was rejected"
                );
                require!(
                    self.started.contains(call),
                    UnadmittedAction,
                    "call {call} ran with no admission"
                );
                self.ended.insert(call);
            }
            ("end", None) => {
                return Err(Code::UnadmittedAction.because("an action with no call number ran"));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        format!("{} admitted, {} rejected", counted(self.starts, "call"), self.rejections)
    }
}

/// Every success names a check that passed, anywhere in the record.
#[derive(Default)]
pub(super) struct Successes {
    passed: Numbers,
    /// The first success that names each check which has not passed so far.
    waiting: BTreeMap<Option<i64>, i64>,
    /// The latest event's result, if it is an outcome.
    outcome: Option<String>,
}

impl Successes {
    #[inline]
    pub(super) fn note(&mut self, event: &Event<'_>) {
        let check = || event.payload.get("check").and_then(Value::integer);
        // An undo or a merge leaves a run as it stopped.
        self.outcome.take_if(|_| event.kind != "files.restored");
        match event.kind {
            "check.recorded" => {
                let passed = event.payload.get("passed").and_then(Value::flag) == Some(true);
                if let Some(check) = check().filter(|_| passed) {
                    self.passed.insert(check);
                    self.waiting.remove(&Some(check));
                }
            }
            "outcome.recorded" => {
                let result = event.payload.get("result").and_then(Value::text);
                if result == Some("success") && !check().is_some_and(|it| self.passed.contains(it))
                {
                    self.waiting.entry(check()).or_insert(event.seq);
                }
                self.outcome = result.map(String::from);
            }
            _ => {}
        }
    }

    pub(super) fn outcome(&self) -> Option<&str> {
        self.outcome.as_deref()
    }

    pub(super) fn finish(self) -> Result<String, Failure> {
        if let Some((check, seq)) = self.waiting.into_iter().min_by_key(|(_, seq)| *seq) {
            let message = match check {
                Some(check) => format!("a success names check {check}, which did not pass"),
                None => "a success names no check".into(),
            };
            return Err(Code::NoGroundTruth.because(message).at(seq));
        }
        Ok(match self.outcome.as_deref() {
            Some("success") => "the outcome is success, and its check passed".into(),
            Some(other) => format!("the outcome is {}, which claims no success", quoted(other)),
            None => "the record does not end with an outcome".into(),
        })
    }
}
