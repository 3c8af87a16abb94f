//! All that an envelope shows of its body: numbers, flags, ids, and words from closed lists.

use crate::Actor;
use crate::cbor::{Value, Writer};

enum Shown<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
    Flag(bool),
    Word(&'a str),
}

#[derive(Default)]
pub(super) struct Payload<'a>(Vec<(&'static str, Shown<'a>)>);

impl<'a> Payload<'a> {
    /// Adds the facts of an event of type `kind`, and says who caused it. `None` if one is missing.
    pub(super) fn disclose(&mut self, kind: &str, event: Value<'a>) -> Option<Actor> {
        match kind {
            "run.started" => {
                self.word("profile", super::NAME);
                self.terms(event.get("settings")?)?;
                return Some(Actor::Human);
            }
            "run.forked" => {
                self.word("profile", super::NAME);
                self.copy_word("parent", event)?;
                self.copy_word("root", event)?;
                self.terms(event)?;
                return Some(Actor::Human);
            }
            "files.restored" => {
                self.word("purpose", variant(event.get("purpose")?)?.0);
                return Some(Actor::Human);
            }
            "run.resumed" => {
                event.get("settings").map_or(Some(()), |settings| self.terms(settings))?;
                return Some(Actor::Human);
            }
            "run.steered" | "run.cancelled" => return Some(Actor::Human),
            "approval.requested" => self.copy_number("index", event)?,
            "approval.answered" => {
                self.copy_number("request", event)?;
                let consent = event.get("consent")?.text()?;
                self.0.push(("approved", Shown::Flag(consent != "no")));
                self.word("consent", consent);
                return Some(Actor::Human);
            }
            "dispatch.start" => return self.start(event),
            "dispatch.rejected" => {
                self.call(event)?;
                self.copy_word("reason", event)?;
            }
            "dispatch.stopping" => self.copy_number("call", event)?,
            "dispatch.end" => return self.end(event),
            "check.recorded" => {
                self.copy_number("check", event)?;
                self.copy_flag("passed", event)?;
            }
            "outcome.recorded" => {
                // The standard reserves "success" for an outcome that a passed check backs.
                let status = event.get("status")?.text()?;
                self.word("result", if status == "verified" { "success" } else { status });
                self.number_if_any("check", event.get("check"))?;
            }
            _ => {}
        }
        Some(Actor::System)
    }

    fn terms(&mut self, settings: Value<'a>) -> Option<()> {
        let ceiling = settings.get("ceiling")?;
        self.number_if_any("ceiling_cost", ceiling.get("cost"))?;
        self.number_if_any("ceiling_tokens", ceiling.get("tokens"))?;
        self.copy_word("sandbox", settings.get("place")?)
    }

    fn start(&mut self, event: Value<'a>) -> Option<Actor> {
        let (kind, action) = self.call(event)?;
        self.copy_word("containment", event)?;
        match kind {
            "model" => self.amount(["hold_cost", "hold_tokens"], action.get("hold")?)?,
            _ => self.copy_word("access", event)?,
        }
        Some(if kind == "tool" { Actor::Agent } else { Actor::System })
    }

    fn call(&mut self, event: Value<'a>) -> Option<(&'a str, Value<'a>)> {
        let (kind, action) = variant(event.get("action")?)?;
        self.copy_number("call", event)?;
        self.word("kind", kind);
        if kind == "tool" {
            self.copy_number("index", action)?;
        }
        Some((kind, action))
    }

    fn end(&mut self, event: Value<'a>) -> Option<Actor> {
        self.copy_number("call", event)?;
        let charge = event.get("charge")?;
        self.amount(["spent_cost", "spent_tokens"], charge.get("spent")?)?;
        self.amount(["unconfirmed_cost", "unconfirmed_tokens"], charge.get("unconfirmed")?)?;

        let (kind, outcome) = variant(event.get("outcome")?)?;
        let (actor, failed, exit_code) = match kind {
            "model" => {
                let (finish, _) = variant(outcome.path(["response", "finish"])?)?;
                (Actor::Agent, Some(finish == "fault"), None)
            }
            "tool" => {
                let failed = outcome.path(["result", "is_error"])?.flag()?;
                (Actor::Agent, Some(failed), outcome.get("exit_code"))
            }
            "check" => {
                let code = outcome.get("exit")?.get("code");
                (Actor::System, Some(code.and_then(Value::integer) != Some(0)), code)
            }
            _ => (Actor::System, None, None),
        };
        self.word("result", failed.map_or("unknown", |failed| if failed { "error" } else { "ok" }));
        self.number_if_any("exit_code", exit_code)?;
        Some(actor)
    }

    /// An amount of zero is left out.
    fn amount(&mut self, keys: [&'static str; 2], amount: Value<'a>) -> Option<()> {
        for (key, unit) in keys.into_iter().zip(["cost", "tokens"]) {
            let value = amount.get(unit)?;
            self.number_if_any(key, Some(value).filter(|value| value.integer() != Some(0)))?;
        }
        Some(())
    }

    /// The standard's integers are signed, so a larger one shows as the largest.
    fn number_if_any(&mut self, key: &'static str, value: Option<Value<'a>>) -> Option<()> {
        if let Some(value) = value {
            let number = value.integer().or(value.unsigned().map(|_| i64::MAX))?;
            self.0.push((key, Shown::Integer(number)));
        }
        Some(())
    }

    fn copy_number(&mut self, key: &'static str, from: Value<'a>) -> Option<()> {
        self.number_if_any(key, Some(from.get(key)?))
    }

    fn copy_flag(&mut self, key: &'static str, from: Value<'a>) -> Option<()> {
        self.0.push((key, Shown::Flag(from.get(key)?.flag()?)));
        Some(())
    }

    fn copy_word(&mut self, key: &'static str, from: Value<'a>) -> Option<()> {
        self.word(key, from.get(key)?.text()?);
        Some(())
    }

    fn word(&mut self, key: &'static str, word: &'a str) {
        self.0.push((key, Shown::Word(word)));
    }

    pub(super) fn bytes(&mut self, key: &'static str, bytes: &'a [u8]) {
        self.0.push((key, Shown::Bytes(bytes)));
    }

    pub(super) fn write(mut self, to: &mut Writer) -> &mut Writer {
        self.0.sort_unstable_by_key(|(key, _)| (key.len(), *key));
        self.0.iter().fold(to.map(self.0.len() as u64), |to, (key, value)| match value {
            Shown::Bytes(bytes) => to.text(key).bytes(bytes),
            Shown::Integer(number) => to.text(key).integer(*number),
            Shown::Flag(flag) => to.text(key).flag(*flag),
            Shown::Word(word) => to.text(key).text(word),
        })
    }
}

/// One of several cases: its name alone, or a map from its name to its fields.
fn variant(value: Value<'_>) -> Option<(&str, Value<'_>)> {
    let mut cases = value.fields();
    match (cases.next(), cases.next()) {
        (Some((name, fields)), None) => Some((str::from_utf8(name).ok()?, fields)),
        _ => Some((value.text()?, value)),
    }
}
