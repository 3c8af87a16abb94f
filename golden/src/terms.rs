//! The settings that a golden keeps. A golden can come from anyone, so none of them names an
//! endpoint, a variable or a folder.

use std::collections::BTreeMap;

use flynn_agent::Config;
use flynn_core::{LongContext, ModelSpec, Money, Price, Rates, Settings};
use serde::{Deserialize, Serialize};
use toml::Value;

use crate::Error;

/// Keys of `config.toml`, with their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Terms(BTreeMap<String, Value>);

fn each_term(settings: &Settings) -> [(&'static str, Option<Value>); 11] {
    let Settings { tools, autonomy, check, ceiling, limits, .. } = settings;
    let seconds = |ms: u64| Some((ms as f64 / 1e3).into());
    [
        ("verify", check.as_ref().map(|check| check.command.as_str().into())),
        ("tools", Some(Vec::from_iter(tools.iter().map(|tool| tool.name.as_str())).into())),
        ("autonomy", Value::try_from(autonomy).ok()),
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
        let changed =
            each_term(to).into_iter().zip(each_term(from)).filter(|(new, old)| new != old);
        Self(changed.filter_map(|((key, value), _)| Some((key.into(), value?))).collect())
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|key, _| !other.0.contains_key(key));
        self
    }

    pub fn config(&self) -> Result<Config, Error> {
        let known = each_term(&Settings::default()).map(|(key, _)| key);
        if let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) {
            let known = known.join(", ");
            return Err(Error::Invalid(format!("a golden cannot set `{key}`, only {known}")));
        }
        let table = toml::Table::from_iter(self.0.clone());
        table.try_into().map_err(|error: toml::de::Error| Error::Invalid(error.message().into()))
    }

    pub fn verify(&self) -> Option<&Value> {
        self.0.get("verify")
    }

    pub fn rewrite(&mut self, words: &dyn Fn(&str) -> String) {
        if let Some(Value::String(command)) = self.0.get_mut("verify") {
            *command = words(command);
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
