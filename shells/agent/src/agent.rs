//! The library's front door.

use std::path::Path;
use std::sync::Arc;

use flynn_core::{Input, Settings, Text, ToolUse};
use flynn_driver::{Driver, Letter, Log, MemoryLog, RunId};
use flynn_sandbox::{Shell, Veil};
use flynn_vault::Vault;

use crate::rules::RunApprovals;
use crate::secrets::Secrets;
use crate::{
    Config, Error, Home, Hook, Model, Project, Run, Tool, builtin, provider, settings, setup,
};

/// The longest objective or message.
const MOST_MESSAGE_BYTES: usize = 1 << 20;

/// Starts and resumes runs. It is cheap to clone, and its runs can go on at the same time.
#[derive(Clone)]
pub struct Agent {
    config: Config,
    pub(crate) veil: Option<Veil>,
    pub(crate) log: Arc<dyn Log>,
    pub(crate) home: Option<Home>,
    pub(crate) vault: Option<Arc<Vault>>,
    pub(crate) key: Option<String>,
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
}

impl Agent {
    /// An agent with the built-in tools and prompts, and a log in memory.
    pub fn new(config: Config) -> Self {
        let log = Arc::new(MemoryLog::default());
        Self {
            config,
            log,
            veil: None,
            home: None,
            vault: None,
            key: None,
            model: None,
            tools: Vec::new(),
            hooks: Vec::new(),
        }
    }

    /// What it was made with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Where its runs are recorded.
    pub fn records_in(&self) -> &Arc<dyn Log> {
        &self.log
    }

    /// The same agent with another config.
    pub fn configured(&self, config: Config) -> Self {
        Self { config, ..self.clone() }
    }

    /// Hides a folder from its commands, such as the one that their workspace is a copy of.
    pub fn veil(self, veil: Option<Veil>) -> Self {
        Self { veil, ..self }
    }

    /// The vault of its home.
    pub fn vault(&self) -> Option<&Vault> {
        self.vault.as_deref()
    }

    /// Records runs in `log`.
    pub fn log(self, log: Arc<dyn Log>) -> Self {
        Self { log, ..self }
    }

    /// Takes prompt overrides, the user's own `AGENTS.md` and the vault from `home`, and keeps approvals for a project there.
    pub fn home(self, home: Home) -> Self {
        Self { vault: Some(Arc::new(home.vault())), home: Some(home), ..self }
    }

    /// Uses this key in place of the provider's environment variable. It is never recorded.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Uses `model` in place of a provider's.
    pub fn model(self, model: impl Model + 'static) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }

    /// Adds a tool, or replaces the one of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds a hook. Hooks are called in the order in which they were added.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.hooks.push(Arc::new(hook));
        self
    }

    /// Prepares a run. Nothing is recorded or sent until it is awaited or waited for.
    pub fn goal(&self, objective: &str) -> Result<Run, Error> {
        let objective = message(objective, "the objective")?;
        let run = RunId::from_random(random()?);
        // The lease comes first: it keeps a dry run's snapshot from being collected.
        let driver = Driver::create(self.log.clone(), run, entropy()?)?;
        let session = setup::session(self, &self.config, run, driver.mission())?;
        let start = Input::Start { objective, settings: session.settings.clone(), seed: random()? };
        Ok(Run::new(driver, session, start))
    }

    /// Prepares to go on with a run that stopped or crashed. It keeps its own settings, apart from
    /// what `changes` sets and its home's present `ask` and `deny` rules; this agent's config plays no part.
    pub fn resume(&self, run: RunId, text: Option<&str>, changes: Config) -> Result<Run, Error> {
        let message = text.map(|text| message(text, "the message")).transpose()?;
        let mut approvals = RunApprovals::default();
        let driver =
            Driver::open_watching(self.log.clone(), run, entropy()?, |it| approvals.read(it))?;
        let earlier = driver.mission().settings();
        if changes.dry_run && earlier.place.copy_of.is_none() {
            return Err(Error::config(
                "a run cannot become a dry run; fork it to go on in another folder",
            ));
        }
        if earlier.model.provider == provider::HOST
            && self.model.is_none()
            && changes.model.is_none()
        {
            return Err(Error::Config(format!(
                "run {run} used a model of its host's, {}; give --model to go on with another",
                earlier.model.name
            )));
        }
        let workspace = earlier.place.project();
        if changes.cwd.is_none() && !settings::is_in_place(workspace) {
            return Err(Error::Config(format!(
                "run {run} worked in {workspace}, which is no longer there; give --cwd DIR to go on elsewhere"
            )));
        }
        let mut own = settings::as_config(earlier);
        if let Some(home) = &self.home {
            // What the user has forbidden, approved or taken back since then counts.
            let project =
                Project::open(home, changes.cwd.as_deref().unwrap_or(workspace.as_ref()))?;
            let Config { ask, deny, approved, .. } = project.over(home.load_config()?).0;
            own.approved.retain(|rule| approvals.has(rule, &earlier.place.workspace));
            own = Config { ask, deny, approved, ..Config::default() }.or(own);
        }
        let config = changes.or(own);
        let session = setup::session(self, &config, run, driver.mission())?;
        let settings = Some(session.settings.clone()).filter(|settings| settings != earlier);
        Ok(Run::new(driver, session, Input::Resume { message, settings }))
    }

    /// Leaves a letter for a run, which its writer reads within moments, or else the next one does. Gives its number in the log's inbox.
    pub fn post(&self, run: RunId, letter: Letter) -> Result<u64, Error> {
        let inbox = self.log.inbox().ok_or_else(|| Error::config("this log has no inbox"))?;
        let letter = match letter {
            Letter::Steer(text) => {
                Letter::Steer(message(&self.mask(text.to_string()), "the message")?)
            }
            other => other,
        };
        Ok(inbox.post(run, &letter)?)
    }

    /// Exactly what a call of a run would do, for whoever is asked about it: its command, its diff, or else its arguments.
    pub fn preview(&self, settings: &Settings, call: &ToolUse) -> String {
        self.mask(builtin::preview(settings.place.workspace.as_ref(), call))
    }

    /// Masks the secrets that this agent knows.
    pub fn mask(&self, mut text: String) -> String {
        let own = [("key", self.key.as_deref())];
        Secrets::new(self.vault.clone(), &self.config.pass_env, &own).mask(&mut text);
        text
    }

    /// The sandbox that a run in `workspace` would get, for a command of the host's own. `temp` must exist.
    pub fn shell(&self, workspace: &Path, temp: &Path) -> Result<Shell, Error> {
        Shell::new(setup::bounds(self, &self.config, workspace, temp).policy).map_err(Error::host)
    }
}

pub(crate) fn message(text: &str, what: &str) -> Result<Text, Error> {
    match text.trim() {
        "" => Err(Error::Config(format!("{what} is empty"))),
        text if text.len() > MOST_MESSAGE_BYTES => {
            Err(Error::Config(format!("{what} is over 1 MiB")))
        }
        text => Ok(text.into()),
    }
}

pub(crate) fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(Error::host)
}

pub(crate) fn entropy() -> Result<[u8; 32], Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::host)?;
    Ok(bytes)
}
