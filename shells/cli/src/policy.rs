//! Other settings to play a recorded run under, from flags and a policy file.

use std::path::Path;

use flynn_agent::Config;
use flynn_core::{Autonomy, Capability, Money, Price, Settings};
use serde::Deserialize;

use crate::failure::Failure;

/// What is left out stays as the run had it.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    autonomy: Option<Autonomy>,
    /// In place of the run's grant. Its model is always allowed.
    allow: Option<Vec<Capability>>,
    ask: Option<Vec<Capability>>,
    tools: Option<Vec<String>>,
    #[serde(deserialize_with = "flynn_agent::deserialize_money")]
    max_cost: Option<Money>,
    max_tokens: Option<u64>,
    max_turns: Option<u32>,
    #[serde(skip)]
    price: Option<Price>,
}

impl Policy {
    /// `None` if nothing is to change. A flag wins over the file.
    pub fn of(file: Option<&Path>, flags: Config) -> Result<Option<Self>, Failure> {
        let Config { autonomy, tools, max_cost, max_tokens, max_turns, price, .. } = flags.clone();
        let known = Config {
            autonomy,
            tools,
            max_cost,
            max_tokens,
            max_turns,
            price,
            cwd: flags.cwd.clone(),
            ..Config::default()
        };
        if flags != known {
            return Err(Failure::usage(
                "a replay can change only --autonomy, --policy, --tools, --price and the --max limits; fork the run to try others",
            ));
        }
        let policy = file.map(Self::read).transpose()?.unwrap_or_default().under(&flags);
        Ok((file.is_some() || policy != Self::default()).then_some(policy))
    }

    pub fn under(self, flags: &Config) -> Self {
        Self {
            autonomy: flags.autonomy.or(self.autonomy),
            tools: flags.tools.clone().or(self.tools),
            max_cost: flags.max_cost.or(self.max_cost),
            max_tokens: flags.max_tokens.or(self.max_tokens),
            max_turns: flags.max_turns.or(self.max_turns),
            price: flags.price,
            ..self
        }
    }

    pub fn read(file: &Path) -> Result<Self, Failure> {
        let text = flynn_agent::read_text(file).map_err(Failure::usage)?;
        flynn_agent::parse_toml(&text)
            .map_err(|cause| Failure::usage(format!("{}: {cause}", file.display())))
    }

    /// Refuses what would seem to change nothing only because it does not fit the run.
    pub fn check(&self, settings: &Settings) -> Result<(), Failure> {
        if self.max_cost.is_some() && self.price.or(settings.model.price).is_none() {
            return Err(Failure::usage(
                "the run's model had no price, so a cost ceiling needs --price IN,OUT",
            ));
        }
        self.check_tools(settings)
    }

    pub fn check_tools(&self, settings: &Settings) -> Result<(), Failure> {
        let ruled =
            [&self.allow, &self.ask].into_iter().flatten().flatten().filter_map(
                |rule| match rule {
                    Capability::Tool(name) => Some(name),
                    _ => None,
                },
            );
        match ruled
            .chain(self.tools.iter().flatten())
            .find(|name| settings.tools.iter().all(|tool| tool.name != **name))
        {
            Some(name) => Err(Failure::usage(format!("the run had no tool `{name}`"))),
            None => Ok(()),
        }
    }

    pub fn apply(&self, settings: &mut Settings) {
        let workspace = Path::new(&settings.place.workspace);
        let in_project = |rule: &Capability| match rule {
            Capability::Read(path) => {
                Capability::Read(workspace.join(path).to_string_lossy().into())
            }
            Capability::Write(path) => {
                Capability::Write(workspace.join(path).to_string_lossy().into())
            }
            other => other.clone(),
        };
        if let Some(allow) = &self.allow {
            // Tools are narrowed only by a list that names one.
            let names_tools = allow.iter().any(|rule| matches!(rule, Capability::Tool(_)));
            settings.grant.0.retain(|it| {
                matches!(it, Capability::Model(_))
                    || (matches!(it, Capability::Tool(_)) && !names_tools)
            });
            settings.grant.0.extend(allow.iter().map(in_project));
        }
        if let Some(ask) = &self.ask {
            settings.ask.0 = ask.iter().map(in_project).collect();
        }
        if let Some(tools) = &self.tools {
            settings
                .grant
                .0
                .retain(|it| !matches!(it, Capability::Tool(name) if !tools.contains(name)));
        }
        settings.autonomy = self.autonomy.unwrap_or(settings.autonomy);
        settings.model.price = self.price.or(settings.model.price);
        settings.ceiling.cost = self.max_cost.or(settings.ceiling.cost);
        settings.ceiling.tokens = self.max_tokens.or(settings.ceiling.tokens);
        settings.limits.turns = self.max_turns.unwrap_or(settings.limits.turns);
    }
}
