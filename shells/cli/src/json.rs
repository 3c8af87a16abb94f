//! Writing for scripts.

use std::io::{self, IsTerminal, Write};

use flynn_core::{Change, Ledger, Mission, Money, Record, Time};
use flynn_driver::{RunId, Summary};
use flynn_verify::command::printable;
use serde_json::{Map, Value, json};

use crate::failure::Failure;
use crate::{summary, terminal};

/// An object whose fields keep their order.
pub struct Object(Vec<(String, Value)>);

impl Object {
    fn new<const N: usize>(fields: [(&str, Value); N]) -> Self {
        Self(Vec::new()).and(fields)
    }

    pub fn and<Key: Into<String>>(
        mut self,
        fields: impl IntoIterator<Item = (Key, Value)>,
    ) -> Self {
        self.0.extend(fields.into_iter().map(|(key, value)| (key.into(), value)));
        self
    }
}

impl serde::Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// Writes one line to stdout.
pub fn print(value: &impl serde::Serialize) -> io::Result<()> {
    let line = serde_json::to_string(value)?;
    let line = if io::stdout().is_terminal() { printable(&line) } else { line };
    io::stdout().write_all((line + "\n").as_bytes())
}

/// Prints a command's last word, for which the reader need not have stayed.
pub fn print_last(value: &impl serde::Serialize) -> Result<(), Failure> {
    terminal::unless_reader_left(print(value))
}

pub fn error(message: &str) -> Object {
    Object::new([("type", json!("error")), ("ok", json!(false)), ("message", json!(message))])
}

pub fn event(run: RunId, record: &Record) -> Object {
    let name = record.event.name();
    let fields = match json!(record.event)[name].take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    let head = [
        ("seq", json!(record.seq)),
        ("type", json!(name)),
        ("run", json!(run)),
        ("time", time(record.time)),
    ];
    Object::new(head).and(fields)
}

/// The last line of `goal` and `resume`.
pub fn result(run: RunId, status: &str, reason: &str, mission: &Mission) -> Object {
    Object::new([("type", json!("result")), ("run", json!(run)), ("status", json!(status))])
        .and([("answer", json!(mission.answer()))])
        .and(spend(mission.ledger()))
        .and([("reason", json!(reason)), ("workspace", json!(mission.settings().place.project()))])
        .and(work(mission))
}

/// The same, for a run as its log has it.
pub fn ended(run: RunId, mission: &Mission) -> Object {
    let (status, reason) = summary::ending(mission);
    result(run, status.name(), reason, mission)
}

/// A row of `runs`.
pub fn listed(summary: &Summary, status: &str, label: Option<&str>) -> Object {
    Object::new([
        ("id", json!(summary.run)),
        ("status", json!(status)),
        ("objective", json!(summary.objective)),
        ("model", json!(summary.model)),
        ("workspace", json!(summary.workspace)),
        ("started", time(summary.started)),
        ("updated", time(summary.updated)),
        ("label", json!(label)),
        ("parent", json!(summary.parent.map(|(run, _)| run))),
        ("forked_at", json!(summary.parent.map(|(_, seq)| seq))),
        ("erased", json!(summary.erased)),
    ])
    .and(spend(&summary.ledger))
}

pub fn status(
    run: RunId,
    status: &str,
    label: Option<&str>,
    reason: &str,
    mission: &Mission,
) -> Object {
    let summary = Summary { objective: mission.objective().into(), ..Summary::of(run, mission) };
    let (ceiling, held) = (mission.settings().ceiling, mission.ledger().held);
    let more = [
        ("held_tokens", json!(held.tokens)),
        ("held_cost_usd", usd(held.cost)),
        ("max_tokens", json!(ceiling.tokens)),
        ("max_cost_usd", ceiling.cost.map_or(Value::Null, usd)),
        ("answer", json!(mission.answer())),
        ("reason", json!(reason)),
    ];
    listed(&summary, status, label).and(more).and(work(mission))
}

fn spend(Ledger { spent, unconfirmed, .. }: &Ledger) -> [(&'static str, Value); 4] {
    [
        ("tokens", json!(spent.tokens)),
        ("cost_usd", usd(spent.cost)),
        ("unconfirmed_tokens", json!(unconfirmed.tokens)),
        ("unconfirmed_cost_usd", usd(unconfirmed.cost)),
    ]
}

fn work(mission: &Mission) -> [(&'static str, Value); 9] {
    [
        ("sandbox", json!(mission.settings().place.sandbox)),
        ("blocked", mission.blocked().denied.iter().map(flynn_agent::rule_text).collect()),
        ("reverted", json!(mission.blocked().reverted)),
        ("priced", json!(mission.settings().model.price.is_some())),
        ("turns", json!(mission.tally().turns)),
        ("commands", json!(mission.tally().commands)),
        ("denied", json!(mission.tally().denied)),
        ("changes", files(summary::changes(mission))),
        ("check_files_altered", files(summary::altered(mission))),
    ]
}

pub fn files<'a>(files: impl Iterator<Item = (&'a str, &'a Change)>) -> Value {
    files.map(|(path, change)| json!({"path": path, "change": change})).collect()
}

pub fn usd(money: Money) -> Value {
    json!(money.0 as f64 / Money::usd(1).0 as f64)
}

fn time(time: Time) -> Value {
    json!(summary::timestamp(time).to_string())
}
