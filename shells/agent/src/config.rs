//! What a user or host asks for. Whatever is left out gets a default when a run starts.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use flynn_core::{Autonomy, Money, Price};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::Error;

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

fn price<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Price>, D::Error> {
    parse_price(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

/// Reads a number of US dollars.
pub fn deserialize_money<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Money>, D::Error> {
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
