//! The part of an entry that an auditor may see: a Provetrail event that holds no prompt, command,
//! path or output.

use std::collections::BTreeMap;

use flynn_core::{
    Action, Amount, CheckExit, Containment, Event, Finish, Outcome, Record, Refusal, Settings,
    Status,
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteArray;

use crate::cbor::{self, CborError};
use crate::{Digest, RunId};

/// The version of every payload and body written today.
pub(crate) const SCHEMA_VERSION: u64 = 1;

#[derive(Serialize)]
struct Envelope<'a> {
    seq: u64,
    time: i64,
    #[serde(rename = "type")]
    kind: &'a str,
    actor: &'a str,
    stream: RunId,
    payload: Payload,
    schema_version: u64,
}

/// What the runtime itself reads back from an envelope.
#[derive(Deserialize)]
pub(crate) struct Header<'a> {
    pub(crate) seq: u64,
    pub(crate) time: i64,
    pub(crate) stream: &'a str,
    pub(crate) payload: Commitment,
    pub(crate) schema_version: u64,
}

#[derive(Deserialize)]
pub(crate) struct Commitment {
    pub(crate) body: ByteArray<32>,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
struct Payload(BTreeMap<&'static str, Value>);

#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    Digest(ByteArray<32>),
    Number(i64),
    Flag(bool),
    Word(&'static str),
    Containment(Containment),
    Refusal(Refusal),
}

pub(crate) fn encode(run: RunId, record: &Record, body: Digest) -> Result<Vec<u8>, CborError> {
    let mut payload = Payload::of(&record.event);
    payload.set("body", Value::Digest(body.into()));
    cbor::encode(&Envelope {
        seq: record.seq,
        time: record.time.0,
        kind: record.event.name(),
        actor: actor(&record.event),
        stream: run,
        payload,
        schema_version: SCHEMA_VERSION,
    })
}

fn actor(event: &Event) -> &'static str {
    match event {
        Event::RunStarted { .. }
        | Event::RunResumed { .. }
        | Event::RunSteered { .. }
        | Event::RunCancelled {}
        | Event::ApprovalAnswered { .. } => "human",
        Event::DispatchStart { action: Action::Tool { .. }, .. }
        | Event::DispatchEnd { outcome: Outcome::Model { .. } | Outcome::Tool(_), .. } => "agent",
        _ => "system",
    }
}

impl Payload {
    fn of(event: &Event) -> Self {
        let mut payload = Self::default();
        match event {
            Event::RunStarted { settings, .. }
            | Event::RunResumed { settings: Some(settings), .. } => payload.terms(settings),
            Event::DispatchStart { call, action, containment, .. } => {
                payload.call(*call, action);
                payload.set("containment", Value::Containment(*containment));
                if let Action::Model(reservation) = action {
                    payload.amount(["hold_cost", "hold_tokens"], reservation.hold);
                }
            }
            Event::DispatchRejected { call, action, reason, .. } => {
                payload.call(*call, action);
                payload.set("reason", Value::Refusal(*reason));
            }
            Event::DispatchStopping { call, .. } => payload.number("call", *call),
            Event::DispatchEnd { call, outcome, charge } => {
                payload.number("call", *call);
                payload.outcome(outcome);
                payload.amount(["spent_cost", "spent_tokens"], charge.spent);
                payload.amount(["unconfirmed_cost", "unconfirmed_tokens"], charge.unconfirmed);
            }
            Event::ApprovalAnswered { request, approved, .. } => {
                payload.number("request", *request);
                payload.set("approved", Value::Flag(*approved));
            }
            Event::CheckRecorded { check, passed } => {
                payload.number("check", *check);
                payload.set("passed", Value::Flag(*passed));
            }
            Event::OutcomeRecorded(ending) => {
                // The standard reserves "success" for an outcome that a passed check backs.
                let verified = ending.status == Status::Verified;
                payload.set(
                    "result",
                    Value::Word(if verified { "success" } else { ending.status.name() }),
                );
                ending.check.inspect(|check| payload.number("check", *check));
            }
            _ => {}
        }
        payload
    }

    fn terms(&mut self, settings: &Settings) {
        settings.ceiling.cost.inspect(|most| self.number("ceiling_cost", most.0));
        settings.ceiling.tokens.inspect(|most| self.number("ceiling_tokens", *most));
        self.set("sandbox", Value::Containment(settings.place.sandbox));
    }

    fn call(&mut self, call: u64, action: &Action) {
        let kind = match action {
            Action::Model(_) => "model",
            Action::Tool { .. } => "tool",
            Action::Check => "check",
        };
        self.number("call", call);
        self.set("kind", Value::Word(kind));
    }

    fn outcome(&mut self, outcome: &Outcome) {
        let (failed, exit_code) = match outcome {
            Outcome::Model { response, .. } => (matches!(response.finish, Finish::Fault(_)), None),
            Outcome::Tool(output) => (output.result.is_error, output.exit_code),
            Outcome::Check(report) => match report.exit {
                CheckExit::Code(code) => (code != 0, Some(code)),
                CheckExit::Stopped | CheckExit::NotRun => (true, None),
            },
            Outcome::Lost { .. } => return self.set("result", Value::Word("unknown")),
        };
        self.set("result", Value::Word(if failed { "error" } else { "ok" }));
        exit_code.inspect(|code| self.set("exit_code", Value::Number((*code).into())));
    }

    /// An amount of zero is left out.
    fn amount(&mut self, keys: [&'static str; 2], amount: Amount) {
        for (key, value) in keys.into_iter().zip([amount.cost.0, amount.tokens]) {
            if value > 0 {
                self.number(key, value);
            }
        }
    }

    /// The standard's integers are signed.
    fn number(&mut self, key: &'static str, value: u64) {
        self.set(key, Value::Number(i64::try_from(value).unwrap_or(i64::MAX)));
    }

    fn set(&mut self, key: &'static str, value: Value) {
        self.0.insert(key, value);
    }
}
