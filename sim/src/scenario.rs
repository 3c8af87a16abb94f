//! What a researcher pins down. The seed picks the rest.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Policy, Provider, Terms};

/// The longest storm. A mission's time grows with the square of its length, as its requests do.
const MOST_MOVES: usize = 2_000;

/// A family of worlds. It parses from TOML; the default leaves everything to the seed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// The most moves before the calm.
    pub moves: Option<usize>,
    /// Faults and habits that are not listed are off, in place of being left to the seed.
    pub only_listed: bool,
    /// The chance of each fault at each opportunity, in percent.
    pub faults: BTreeMap<Fault, f64>,
    /// The chance of each habit at each opportunity, in percent.
    pub model: BTreeMap<Habit, f64>,
    /// Limits at the start.
    pub limits: Pinned,
    /// The policy at the start.
    pub policy: Option<Policy>,
}

/// The [`Terms`](crate::Terms) of the same names.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "they are documented on Terms")]
pub struct Pinned {
    pub provider: Option<Provider>,
    pub price: Option<[u64; 2]>,
    pub max_cents: Option<u64>,
    pub max_tokens: Option<u64>,
    pub max_turns: Option<u32>,
    pub max_output: Option<u64>,
    pub context_window: Option<u64>,
    pub retries: Option<u32>,
    pub check_retries: Option<u32>,
    pub timeout_ms: Option<u64>,
    pub verify: Option<bool>,
}

/// Something that goes wrong, or that the user does at a bad moment. `docs/simulator.md` describes each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::VariantArray,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the manual describes them")]
pub enum Fault {
    Split,
    Cut,
    Stall,
    Garbled,
    ErrorFrame,
    Unreachable,
    RateLimit,
    ServerError,
    BadKey,
    BadRequest,
    MissingUsage,
    WrongUsage,
    ToolError,
    CheckError,
    Hang,
    Echo,
    FailedAppend,
    FullDisk,
    Crash,
    ClockJump,
    Steer,
    Cancel,
    Deny,
    StaleAnswer,
    SecondWriter,
    ChangeTerms,
    Fork,
    Rescan,
    Restore,
    Lasting,
    Letter,
}

/// A way in which the model behaves. `docs/simulator.md` describes each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::VariantArray,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the manual describes them")]
pub enum Habit {
    Finish,
    SeveralCalls,
    Repeat,
    Stray,
    Nonsense,
    SameIds,
    Reason,
    Ramble,
    WholeLimit,
    Truncate,
    Empty,
    Refuse,
    LargeOutput,
    Image,
    ChangeFiles,
    Rewind,
    Commands,
    Request,
    Blocked,
}

impl FromStr for Scenario {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scenario: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        let faults = scenario.faults.iter().map(|(fault, rate)| (fault.to_string(), rate));
        let habits = scenario.model.iter().map(|(habit, rate)| (habit.to_string(), rate));
        if let Some((name, rate)) =
            faults.chain(habits).find(|(_, rate)| !(0.0..=100.0).contains(*rate))
        {
            return Err(format!("`{name}` is {rate}, but a chance is from 0 to 100 percent"));
        }
        if scenario.moves.is_some_and(|moves| moves > MOST_MOVES) {
            return Err(format!("`moves` is over the limit of {MOST_MOVES}"));
        }
        scenario.pin(Terms::default()).validate()?;
        Ok(scenario)
    }
}

impl Scenario {
    /// Puts what is pinned over `terms`.
    pub(crate) fn pin(&self, terms: Terms) -> Terms {
        let pinned = &self.limits;
        Terms {
            provider: pinned.provider.unwrap_or(terms.provider),
            price: pinned.price.unwrap_or(terms.price),
            max_cents: pinned.max_cents.unwrap_or(terms.max_cents),
            max_tokens: pinned.max_tokens.unwrap_or(terms.max_tokens),
            max_turns: pinned.max_turns.unwrap_or(terms.max_turns),
            max_output: pinned.max_output.unwrap_or(terms.max_output),
            context_window: pinned.context_window.unwrap_or(terms.context_window),
            retries: pinned.retries.unwrap_or(terms.retries),
            check_retries: pinned.check_retries.unwrap_or(terms.check_retries),
            timeout_ms: pinned.timeout_ms.unwrap_or(terms.timeout_ms),
            verify: pinned.verify.unwrap_or(terms.verify),
            policy: self.policy.clone().unwrap_or(terms.policy),
        }
    }
}
