//! Other settings to play a recorded run under, from flags and a policy file.

use std::path::Path;

use flynn_agent::{Config, resolve_rule};
use flynn_core::{Capability, Settings};

use crate::failure::Failure;

const KEYS: &str =
    "autonomy, on_approval, allow, ask, deny, tools, price, max_cost, max_tokens and max_turns";

/// The part of a config that decisions rest on. Its rules add to the run's, and the rest replaces.
pub struct Policy(Config);

impl Policy {
    /// `None` if nothing is to change. A flag wins over the file.
    pub fn of(file: Option<&Path>, flags: Config) -> Result<Option<Self>, Failure> {
        let flags = Self::only(Config { cwd: None, ..flags }).ok_or_else(|| {
            Failure::usage(format!("a replay can change only {KEYS}; fork the run to try others"))
        })?;
        let policy = file
            .map(Self::read)
            .transpose()?
            .map_or(Self(flags.0.clone()), |it| it.under(&flags.0));
        Ok((file.is_some() || policy.0 != Config::default()).then_some(policy))
    }

    pub fn read(file: &Path) -> Result<Self, Failure> {
        let refuse = |cause: &dyn ToString| {
            Failure::usage(format!("{}: {}", file.display(), cause.to_string()))
        };
        let text = flynn_agent::read_text(file).map_err(Failure::usage)?;
        let config = flynn_agent::parse_toml(&text).map_err(|cause| refuse(&cause))?;
        Self::only(config).ok_or_else(|| refuse(&format!("a policy can set only {KEYS}")))
    }

    pub fn under(self, flags: &Config) -> Self {
        Self(flags.clone().or(self.0))
    }

    fn only(config: Config) -> Option<Self> {
        let Config {
            autonomy,
            on_approval,
            allow,
            ask,
            deny,
            tools,
            price,
            max_cost,
            max_tokens,
            max_turns,
            ..
        } = config.clone();
        let known = Config {
            autonomy,
            on_approval,
            allow,
            ask,
            deny,
            tools,
            price,
            max_cost,
            max_tokens,
            max_turns,
            ..Config::default()
        };
        (known == config).then_some(Self(known))
    }

    /// Refuses what would seem to change nothing only because it does not fit the run.
    pub fn check(&self, settings: &Settings) -> Result<(), Failure> {
        if self.0.max_cost.is_some() && self.0.price.or(settings.model.price).is_none() {
            return Err(Failure::usage(
                "the run's model had no price, so a cost ceiling needs --price IN,OUT",
            ));
        }
        self.check_tools(settings)
    }

    pub fn check_tools(&self, settings: &Settings) -> Result<(), Failure> {
        match self
            .0
            .named_tools()
            .find(|name| settings.tools.iter().all(|tool| tool.name != **name))
        {
            Some(name) => Err(Failure::usage(format!("the run had no tool `{name}`"))),
            None => Ok(()),
        }
    }

    pub fn apply(&self, settings: &mut Settings) {
        let (policy, rules) = (&self.0, &mut settings.rules);
        for (list, more) in [
            (&mut rules.allow, &policy.allow),
            (&mut rules.ask, &policy.ask),
            (&mut rules.deny, &policy.deny),
        ] {
            list.0.extend(
                more.iter().map(|rule| resolve_rule(rule, settings.place.workspace.as_ref())),
            );
        }
        if let Some(tools) = &policy.tools {
            settings
                .grant
                .0
                .retain(|it| !matches!(it, Capability::Tool(name) if !tools.contains(name)));
        }
        settings.autonomy = policy.autonomy.unwrap_or(settings.autonomy);
        settings.on_approval = policy.on_approval.unwrap_or(settings.on_approval);
        settings.model.price = policy.price.or(settings.model.price);
        settings.ceiling.cost = policy.max_cost.or(settings.ceiling.cost);
        settings.ceiling.tokens = policy.max_tokens.or(settings.ceiling.tokens);
        settings.limits.turns = policy.max_turns.unwrap_or(settings.limits.turns);
    }
}
