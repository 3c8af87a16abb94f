//! The library's front door, and how a golden's settings meet today's.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flynn_agent::{Agent, Config, Rehearsal, real_folder};
use flynn_core::{Capability, ModelSpec, Place, Record, Settings};

use crate::folder::Folder;
use crate::scrub::Paths;
use crate::wording::Wording;
use crate::{Error, Fixture, places, play};

type Policy = dyn Fn(&mut Settings) + Send + Sync;

/// A folder of goldens, and the agent that they test.
#[derive(Clone)]
pub struct Goldens {
    pub(crate) folder: Folder,
    pub(crate) agent: Agent,
    pub(crate) personal: Option<Config>,
    pub(crate) flags: Config,
    pub(crate) policy: Option<Arc<Policy>>,
    pub(crate) only: Vec<String>,
}

/// How much of a run is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// None of it. Every decision is compared.
    Recorded,
    /// The tools and the check, in the sandbox, on a copy of the starting files. Verdicts and final files are compared.
    LiveTools,
    /// The model too, which costs what it costs.
    LiveModel {
        /// How often each golden is run.
        runs: u32,
        /// The share of those, in percent, that must end as the recording did.
        at_least: u8,
    },
}

impl Goldens {
    /// The goldens in `folder`, for an agent with the defaults.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let (agent, flags) = (Agent::new(Config::default()), Config::default());
        Self {
            folder: Folder(folder.into()),
            agent,
            personal: None,
            flags,
            policy: None,
            only: Vec::new(),
        }
    }

    /// Tests this agent: its config, prompts and tools. What a golden's run asked for itself wins over that config.
    pub fn agent(self, agent: Agent) -> Self {
        Self { agent, ..self }
    }

    /// Says which part of the agent's config other machines lack, and so a new golden keeps. By default, all.
    pub fn personal(self, config: Config) -> Self {
        Self { personal: Some(config), ..self }
    }

    /// Sets what wins over every golden's own settings.
    pub fn flags(self, flags: Config) -> Self {
        Self { flags, ..self }
    }

    /// Changes the settings last of all, in [`Mode::Recorded`].
    pub fn policy(self, policy: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Takes only the goldens with these names; with none, all.
    pub fn only(self, only: Vec<String>) -> Self {
        Self { only, ..self }
    }

    /// The events that one recording gives today, as far as it has answers.
    pub fn play(&self, fixture: &Fixture) -> Result<Vec<Record>, Error> {
        Ok(play::play(self, fixture)?.records)
    }

    /// Today's config, between the golden's two layers.
    pub(crate) fn config(&self, fixture: &Fixture) -> Result<Config, Error> {
        let (today, mut recorded) = (self.agent.config(), fixture.config.config()?);
        for (now, then) in [
            (&today.allow, &mut recorded.allow),
            (&today.ask, &mut recorded.ask),
            (&today.deny, &mut recorded.deny),
        ] {
            then.retain(|_| now.is_empty());
        }
        Ok(fixture.flags.config()?.or(today.clone().or(recorded)))
    }

    /// The same with the stand-ins for the folders that the run could write.
    pub(crate) fn played_config(&self, fixture: &Fixture) -> Result<Config, Error> {
        let extras = (0..fixture.extra_folders.into()).map(|index| places::extra(index).into());
        Ok(Config { allow_write: extras.collect(), ..self.config(fixture)? })
    }

    /// A recording's replies are its own model's, whichever one the config names today.
    pub(crate) fn rehearse(&self, config: &Config, model: &ModelSpec) -> Result<Rehearsal, Error> {
        let mut config = self.flags.clone().or(without_model(config.clone()));
        if config.model.is_none() && config.price.or(model.price).is_none() {
            config.max_cost = None;
        }
        let rules = [&mut config.allow, &mut config.ask, &mut config.deny].into_iter().flatten();
        for rule in rules.filter(|rule| rule.path().is_some()) {
            *rule = self.with_stand_ins(rule)?;
        }
        let place = Place { snapshots: config.snapshots.unwrap_or(true), ..places::nowhere() };
        let mut rehearsal = self.agent.configured(config).rehearse(model.clone(), place)?;
        self.policy.iter().for_each(|policy| policy(&mut rehearsal.settings));
        Ok(rehearsal)
    }

    /// A rule of today's, about the places that a recording names.
    fn with_stand_ins(&self, rule: &Capability) -> Result<Capability, Error> {
        let here = [Place { workspace: real_folder(&self.project())?, ..Place::default() }];
        let paths = Paths::new(places::stand_ins(&here, &[]))?;
        // Joined by name alone, since what is on today's disk must not matter.
        let join = |mut folder: PathBuf, name: Component<'_>| {
            match name {
                Component::ParentDir => _ = folder.pop(),
                name => folder.push(name),
            }
            folder
        };
        let whole =
            |path: &str| Path::new(path).components().fold(here[0].workspace.clone().into(), join);
        Ok(rule.with_path(|path| paths.text(&whole(path).to_string_lossy())))
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.flags.cwd.clone().or(self.agent.config().cwd.clone()).unwrap_or(".".into())
    }

    /// Of every prompt and tool, whichever of them a run is offered.
    pub(crate) fn wording(&self) -> Result<Wording, Error> {
        let agent =
            self.agent.configured(Config { cwd: Some(self.project()), ..Config::default() });
        Ok(Wording::of(&agent.rehearse(ModelSpec::default(), places::nowhere())?.settings))
    }
}

pub(crate) fn without_model(config: Config) -> Config {
    let (model, price, context_window, max_output) = Default::default();
    Config { model, price, context_window, max_output, ..config }
}
