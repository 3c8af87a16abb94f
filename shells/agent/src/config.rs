//! What a user or host asks for. Whatever is left out gets a default when a run starts.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use flynn_core::{Autonomy, Capability, Containment, Money, OnApproval, Price};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::{Error, parse_rule};

/// The choices for a run. It parses from the text of a `config.toml`, whose keys are these fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `provider:model`. By default, the model of the first provider whose key is set.
    pub model: Option<String>,
    /// Where the provider is served, as its own SDK takes it.
    pub base_url: Option<String>,
    /// Anthropic's API version.
    pub api_version: Option<String>,
    /// The header that carries the key.
    pub auth_header: Option<String>,
    /// Sent as it is, on Chat Completions.
    pub reasoning_effort: Option<String>,
    /// The model's window, in tokens.
    pub context_window: Option<u64>,
    /// The highest output limit that the model accepts.
    pub max_output: Option<u64>,
    /// What the model costs, in place of the catalog's price.
    #[serde(deserialize_with = "price")]
    pub price: Option<Price>,

    /// The project's folder. By default, the current one.
    #[serde(skip)]
    pub cwd: Option<PathBuf>,
    /// A command that exits with 0 when the goal is met.
    pub verify: Option<String>,
    /// The tools to offer. By default, all.
    pub tools: Option<Vec<String>>,
    /// How far the run goes by itself. By default, `auto`.
    pub autonomy: Option<Autonomy>,
    /// What becomes of a call that needs an approval. By default the run parks.
    pub on_approval: Option<OnApproval>,
    /// [Rules](crate::parse_rule) for what goes ahead unasked, and for further paths and hosts.
    #[serde(deserialize_with = "deserialize_rules")]
    pub allow: Vec<Capability>,
    /// Rules for what needs an approval.
    #[serde(deserialize_with = "deserialize_rules")]
    pub ask: Vec<Capability>,
    /// Rules for what is refused.
    #[serde(deserialize_with = "deserialize_rules")]
    pub deny: Vec<Capability>,
    /// What the user has approved already.
    #[serde(skip)]
    pub approved: Vec<Capability>,
    /// What must confine commands. By default, the best that the host has. No file can choose `Unconfined`.
    #[serde(deserialize_with = "tier")]
    pub sandbox: Option<Containment>,
    /// Folders that may be written besides the project's.
    #[serde(deserialize_with = "folders")]
    pub allow_write: Vec<PathBuf>,
    /// Environment variables that commands see besides the usual ones.
    pub pass_env: Vec<String>,
    /// Whether the project is snapshotted, which undo, fork, diff and bisect need. By default it is,
    /// if the log can keep snapshots.
    pub snapshots: Option<bool>,
    /// Work on a copy of the project, and on nothing outside it.
    #[serde(skip)]
    pub dry_run: bool,

    /// The most that a run may cost. By default $10, where the price is known.
    #[serde(deserialize_with = "deserialize_money")]
    pub max_cost: Option<Money>,
    /// The most tokens that a run may use. By default 20 million, where money sets no bound.
    pub max_tokens: Option<u64>,
    /// The most replies from the model in a run.
    pub max_turns: Option<u32>,
    /// Bytes of memory for all of a run's commands together.
    #[serde(deserialize_with = "size")]
    pub max_memory: Option<u64>,
    /// Processes for them.
    pub max_processes: Option<u32>,
    /// Retries of a model call that keeps failing.
    pub retries: Option<u32>,
    /// Times that a failed check goes back to the model.
    pub check_retries: Option<u32>,

    /// For a connection to the provider.
    #[serde(deserialize_with = "seconds")]
    pub connect_timeout: Option<Duration>,
    /// For the provider's next byte.
    #[serde(deserialize_with = "seconds")]
    pub idle_timeout: Option<Duration>,
    /// For a whole model call.
    #[serde(deserialize_with = "seconds")]
    pub model_timeout: Option<Duration>,
    /// For a tool call that asks for no time of its own.
    #[serde(deserialize_with = "seconds")]
    pub tool_timeout: Option<Duration>,
    /// For the check.
    #[serde(deserialize_with = "seconds")]
    pub check_timeout: Option<Duration>,
}

impl Config {
    /// The tools that its list and its rules name.
    pub fn named_tools(&self) -> impl Iterator<Item = &String> {
        let rules = [&self.allow, &self.ask, &self.deny].into_iter().flatten();
        let ruled = rules
            .filter_map(|rule| if let Capability::Tool(name) = rule { Some(name) } else { None });
        self.tools.iter().flatten().chain(ruled)
    }

    /// Fills the gaps in this config from `base`.
    ///
    /// What `base` says of its model is dropped when this one names another, and what it says of
    /// its endpoint when the provider differs, so that a key never goes to another provider's URL.
    pub fn or(self, mut base: Self) -> Self {
        if let (Some(new), Some(old)) = (&self.model, &base.model) {
            if new != old {
                (base.context_window, base.max_output, base.price) = (None, None, None);
                base.reasoning_effort = None;
            }
            if new.split(':').next() != old.split(':').next() {
                (base.base_url, base.api_version, base.auth_header) = (None, None, None);
            }
        }
        Self {
            model: self.model.or(base.model),
            base_url: self.base_url.or(base.base_url),
            api_version: self.api_version.or(base.api_version),
            auth_header: self.auth_header.or(base.auth_header),
            reasoning_effort: self.reasoning_effort.or(base.reasoning_effort),
            context_window: self.context_window.or(base.context_window),
            max_output: self.max_output.or(base.max_output),
            price: self.price.or(base.price),
            cwd: self.cwd.or(base.cwd),
            verify: self.verify.or(base.verify),
            tools: self.tools.or(base.tools),
            autonomy: self.autonomy.or(base.autonomy),
            on_approval: self.on_approval.or(base.on_approval),
            allow: [base.allow, self.allow].concat(),
            ask: [base.ask, self.ask].concat(),
            deny: [base.deny, self.deny].concat(),
            approved: [base.approved, self.approved].concat(),
            sandbox: self.sandbox.or(base.sandbox),
            max_memory: self.max_memory.or(base.max_memory),
            max_processes: self.max_processes.or(base.max_processes),
            allow_write: [base.allow_write, self.allow_write].concat(),
            pass_env: [base.pass_env, self.pass_env].concat(),
            snapshots: self.snapshots.or(base.snapshots),
            dry_run: self.dry_run || base.dry_run,
            max_cost: self.max_cost.or(base.max_cost),
            max_tokens: self.max_tokens.or(base.max_tokens),
            max_turns: self.max_turns.or(base.max_turns),
            retries: self.retries.or(base.retries),
            check_retries: self.check_retries.or(base.check_retries),
            connect_timeout: self.connect_timeout.or(base.connect_timeout),
            idle_timeout: self.idle_timeout.or(base.idle_timeout),
            model_timeout: self.model_timeout.or(base.model_timeout),
            tool_timeout: self.tool_timeout.or(base.tool_timeout),
            check_timeout: self.check_timeout.or(base.check_timeout),
        }
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let config: Self = parse_toml(text)?;
        if config.model.is_none() && (config.base_url.is_some() || config.price.is_some()) {
            return Err(Error::config(
                "`base_url` and `price` describe one model: set `model` too",
            ));
        }
        Ok(config)
    }
}

/// Parses a settings file. An error names the line, and does not quote it: it may hold a key pasted in by mistake.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Error::Config(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
    })
}

/// Parses `IN,OUT`: US dollars for a million tokens of input and of output.
pub fn parse_price(text: &str) -> Result<Price, Error> {
    let rates = text
        .split_once(',')
        .and_then(|(input, output)| input.parse().ok().zip(output.parse().ok()));
    rates.map(|(input, output)| Price::plain(input, output)).ok_or_else(|| {
        Error::config("expected IN,OUT in US dollars per million tokens, such as 3,15")
    })
}

/// Parses a size such as `512M` or `4G`. The units are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, Error> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    size.filter(|bytes| *bytes >= 1 << 20)
        .ok_or_else(|| Error::config("expected a size of 1M or more, such as 512M or 4G"))
}

/// Parses the name of a tier of the sandbox.
pub fn parse_tier(text: &str) -> Result<Containment, Error> {
    match text.trim().to_lowercase().as_str() {
        "full" => Ok(Containment::Full),
        "basic" => Ok(Containment::Basic),
        _ => Err(Error::config(
            "expected `full` or `basic`; only the flag --unconfined turns the sandbox off",
        )),
    }
}

/// Reads a list of [rules](parse_rule).
fn deserialize_rules<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Capability>, D::Error> {
    Vec::<String>::deserialize(from)?
        .iter()
        .map(|text| parse_rule(text).map_err(D::Error::custom))
        .collect()
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    parse_size(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

fn tier<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Containment>, D::Error> {
    parse_tier(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

fn price<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Price>, D::Error> {
    parse_price(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

/// Reads a number of US dollars.
fn deserialize_money<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Money>, D::Error> {
    f64::deserialize(from)?.to_string().parse().map(Some).map_err(D::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let time =
        Duration::try_from_secs_f64(f64::deserialize(from)?).ok().filter(|time| !time.is_zero());
    time.map(Some).ok_or_else(|| D::Error::custom("expected a number of seconds above 0"))
}

/// A relative path would grant a different folder in each project.
fn folders<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    let expand = |path: PathBuf| match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        _ if path.is_absolute() => Ok(path),
        _ => Err(D::Error::custom(format!("{} must start with / or ~/", path.display()))),
    };
    Vec::<PathBuf>::deserialize(from)?.into_iter().map(expand).collect()
}
