//! The settings that a golden keeps. A golden can come from anyone, so none of them names an
//! endpoint or a variable, and a live run takes no host or path from them.

use std::collections::BTreeMap;

use flynn_agent::{Config, relative_rule, rule_text};
use flynn_core::{Grant, LongContext, ModelSpec, Money, Price, Rates, Settings};
use serde::{Deserialize, Serialize};
use toml::Value;

use crate::Error;

/// The one key that a config file cannot have.
const APPROVED: &str = "approved";
const RULES: [&str; 4] = ["allow", "ask", "deny", APPROVED];

/// Keys of `config.toml`, with their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Terms(BTreeMap<String, Value>);

fn each_term(settings: &Settings) -> [(&'static str, Option<Value>); 17] {
    let Settings { tools, autonomy, on_approval, rules, place, check, ceiling, limits, .. } =
        settings;
    let texts = |list: &Grant| {
        Some(
            Vec::from_iter(list.0.iter().map(|it| rule_text(&relative_rule(it, &place.workspace))))
                .into(),
        )
    };
    let seconds = |ms: u64| Some((ms as f64 / 1e3).into());
    [
        ("verify", check.as_ref().map(|check| check.command.as_str().into())),
        ("tools", Some(Vec::from_iter(tools.iter().map(|tool| tool.name.as_str())).into())),
        ("autonomy", Value::try_from(autonomy).ok()),
        ("on_approval", Value::try_from(on_approval).ok()),
        ("allow", texts(&rules.allow)),
        ("ask", texts(&rules.ask)),
        ("deny", texts(&rules.deny)),
        (APPROVED, texts(&rules.approved)),
        ("snapshots", Some(place.snapshots.into())),
        ("max_cost", ceiling.cost.map(|cost| dollars(cost).into())),
        ("max_tokens", ceiling.tokens.map(|most| i64::try_from(most).unwrap_or(i64::MAX).into())),
        ("max_turns", Some(limits.turns.into())),
        ("retries", Some(limits.retries.into())),
        ("check_retries", Some(limits.check_retries.into())),
        ("model_timeout", seconds(limits.model_ms)),
        ("tool_timeout", seconds(limits.tool_ms)),
        ("check_timeout", seconds(limits.check_ms)),
    ]
}

impl Terms {
    /// What turns `from` into `to`.
    pub fn between(from: &Settings, to: &Settings) -> Self {
        let change =
            |((key, new), (_, old)): ((&str, Option<Value>), (_, Option<Value>))| match (new?, old)
            {
                // Rules add up.
                (Value::Array(mut rules), Some(Value::Array(had))) if RULES.contains(&key) => {
                    rules.retain(|rule| !had.contains(rule));
                    (!rules.is_empty()).then(|| (key.into(), rules.into()))
                }
                (new, old) => (old.as_ref() != Some(&new)).then(|| (key.into(), new)),
            };
        Self(each_term(to).into_iter().zip(each_term(from)).filter_map(change).collect())
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|key, _| RULES.contains(&key.as_str()) || !other.0.contains_key(key));
        self
    }

    pub fn config(&self) -> Result<Config, Error> {
        let known = each_term(&Settings::default()).map(|(key, _)| key);
        if let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) {
            let known = known.join(", ");
            return Err(Error::Invalid(format!("a golden cannot set `{key}`, only {known}")));
        }
        let parse = |table: toml::Table| {
            table.try_into::<Config>().map_err(|error| Error::Invalid(error.message().into()))
        };
        let mut table = toml::Table::from_iter(self.0.clone());
        let approved = table.remove(APPROVED).map(|rules| ("allow".to_owned(), rules));
        Ok(Config { approved: parse(approved.into_iter().collect())?.allow, ..parse(table)? })
    }

    /// Leaves out every rule that would give a live run a host or a path.
    pub fn confine(&mut self) {
        let gives = |rule: &Value| {
            let rule = rule.as_str().and_then(|text| flynn_agent::parse_rule(text).ok());
            rule.is_some_and(|it| {
                it.path().is_some() || matches!(it, flynn_core::Capability::Host(_))
            })
        };
        for key in ["allow", "ask", APPROVED] {
            self.0
                .get_mut(key)
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|rules| rules.retain(|it| !gives(it)));
        }
    }

    pub fn verify(&self) -> Option<&Value> {
        self.0.get("verify")
    }

    pub fn rewrite(&mut self, words: &dyn Fn(&str) -> String) {
        for value in self.0.values_mut() {
            let items = match value {
                Value::Array(items) => &mut items[..],
                one => std::slice::from_mut(one),
            };
            for item in items {
                if let Value::String(text) = item {
                    *text = words(text);
                }
            }
        }
    }
}

/// The model as it was, so that a golden does not drift with the catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    pub id: String,
    context_window: Option<u64>,
    max_output: u64,
    /// Dollars for a million tokens of input, output, cache reads and cache writes.
    price: Option<[f64; 4]>,
    /// The same for a request of more than `long_above` tokens.
    long_price: Option<[f64; 4]>,
    long_above: Option<u64>,
}

impl Model {
    pub fn of(spec: &ModelSpec) -> Self {
        let list = |it: Rates| [it.input, it.output, it.cache_read, it.cache_write].map(dollars);
        let long = spec.price.and_then(|price| price.long);
        Self {
            id: spec.id(),
            context_window: spec.context_window,
            max_output: spec.max_output,
            price: spec.price.map(|price| list(price.rates)),
            long_price: long.map(|long| list(long.rates)),
            long_above: long.map(|long| long.above),
        }
    }

    pub fn spec(&self) -> ModelSpec {
        let rates = |list: [f64; 4]| {
            let [input, output, cache_read, cache_write] =
                list.map(|dollars| Money((dollars * NANOS_PER_DOLLAR).round() as u64));
            Rates { input, output, cache_read, cache_write }
        };
        let long = self.long_price.zip(self.long_above);
        let long = long.map(|(list, above)| LongContext { above, rates: rates(list) });
        let (provider, name) = self.id.split_once(':').unwrap_or((&self.id, ""));
        ModelSpec {
            provider: provider.into(),
            name: name.into(),
            context_window: self.context_window,
            max_output: self.max_output,
            price: self.price.map(|list| Price { rates: rates(list), long }),
            ..ModelSpec::default()
        }
    }
}

const NANOS_PER_DOLLAR: f64 = Money::usd(1).0 as f64;

fn dollars(money: Money) -> f64 {
    money.0 as f64 / NANOS_PER_DOLLAR
}

impl std::fmt::Display for Terms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let terms = self.0.iter().map(|(key, value)| format!("{key} = {value}"));
        f.write_str(&Vec::from_iter(terms).join(", "))
    }
}
