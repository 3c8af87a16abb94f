//! Gets a run's model, sandbox and tools ready, or refuses before anything is recorded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_core::{Check, Containment, Grant, ModelSpec, Place, Settings, ToolSpec};
use flynn_driver::RunId;
use flynn_sandbox::{Policy, Shell, TempFolder};

use crate::provider::{self, HttpModel};
use crate::session::Session;
use crate::{Agent, Config, Error, Home, Model, Tool, builtin, prompts, settings};

type Offer = (ToolSpec, Arc<dyn Tool>);

/// `earlier` is the settings of a run that is being resumed.
pub(crate) fn session(
    agent: &Agent,
    config: &Config,
    run: RunId,
    earlier: Option<&Settings>,
) -> Result<Session, Error> {
    let limits = settings::limits(config);
    let (spec, model): (ModelSpec, Arc<dyn Model>) = match &agent.model {
        Some(model) => (settings::model(config, provider::of_host(model.name()))?, model.clone()),
        None => {
            let spec = settings::model(config, provider::choose(config)?)?;
            let model = HttpModel::new(&spec, &limits, agent.key.clone())?;
            (spec, Arc::new(model))
        }
    };
    let ceiling = settings::ceiling(config, &spec)?;

    let workspace = settings::folder(config.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let temp = temp_folder(run)?;
    let writable: Vec<String> =
        config.allow_write.iter().map(|path| settings::folder(path)).collect::<Result<_, _>>()?;
    let policy = Policy {
        workspace: workspace.clone().into(),
        temp: temp.clone().into(),
        writable: writable.iter().map(PathBuf::from).collect(),
        hidden: hidden_paths(agent),
        pass_env: config.pass_env.clone(),
    };
    let temp_files = TempFolder::open(&policy.temp).map_err(Error::host)?;
    let shell = sandbox(config, policy)?;
    let sandbox = if shell.is_some() { Containment::Basic } else { Containment::InProcess };
    let place = Place {
        workspace,
        temp,
        pass_env: config.pass_env.clone(),
        sandbox,
        snapshots: false,
        copy_of: None,
    };
    let workspace = Path::new(&place.workspace);

    let (specs, tools): (Vec<_>, Vec<_>) =
        offered(agent, config, builtin::tools(workspace, shell.as_ref()))?.into_iter().unzip();
    let earlier_check = earlier.and_then(|earlier| earlier.check.as_ref());
    let check = config
        .verify
        .as_deref()
        .map(|command| check(workspace, command, earlier_check))
        .transpose()?;
    // Kept as they were, so that the provider's cache of the conversation stays good.
    let prompts = match earlier.filter(|earlier| earlier.place.workspace == place.workspace) {
        Some(earlier) => earlier.prompts.clone(),
        None => prompts::load(agent.home.as_ref(), workspace)?,
    };

    let grant = settings::grant(&spec, &place, &specs, writable);
    let tools = specs.iter().map(|spec| spec.name.clone()).zip(tools).collect();
    let settings = Settings {
        model: spec,
        place,
        prompts,
        tools: specs.into(),
        grant,
        ask: Grant::default(),
        autonomy: Default::default(),
        check,
        ceiling,
        limits,
    };
    Ok(Session {
        settings: settings.into(),
        model,
        tools,
        hooks: agent.hooks.clone(),
        shell,
        temp: temp_files,
    })
}

pub(crate) fn temp_folder(run: RunId) -> Result<String, Error> {
    Ok(settings::folder(&std::env::temp_dir())? + &temp_name(run))
}

/// How the path of a run's temp folder ends.
pub(crate) fn temp_name(run: RunId) -> String {
    format!("/flynn-{run}")
}

/// The user's credentials, and every place where flynn keeps its own data.
fn hidden_paths(agent: &Agent) -> Vec<PathBuf> {
    let homes = [agent.home.clone(), Home::from_variable(), Home::usual()].into_iter().flatten();
    let mut hidden: Vec<PathBuf> = homes.flat_map(|home| [home.data, home.config]).collect();
    hidden.extend(agent.log.folder().map(PathBuf::from));
    hidden.extend(dirs::home_dir().iter().flat_map(|home| flynn_sandbox::credential_paths(home)));
    hidden
}

/// A run that runs no command needs no sandbox, but its file tools must not reach what is hidden either.
fn sandbox(config: &Config, policy: Policy) -> Result<Option<Arc<Shell>>, Error> {
    let runs_commands = |name: &String| builtin::COMMAND_TOOLS.contains(&name.as_str());
    let wanted = config.verify.is_some()
        || config.tools.as_ref().is_none_or(|names| names.iter().any(runs_commands));
    let shell = if wanted { Shell::new(policy).map(Some) } else { policy.check().map(|()| None) };
    shell.map(|shell| shell.map(Arc::new)).map_err(Error::host)
}

fn check(workspace: &Path, command: &str, earlier: Option<&Check>) -> Result<Check, Error> {
    if command.trim().is_empty() {
        return Err(Error::config("the check command is empty, so it would always pass"));
    }
    if let Some(same) = earlier.filter(|earlier| earlier.command == command) {
        return Ok(same.clone());
    }
    let baseline =
        flynn_workspace::check_baseline(workspace, command, earlier.map_or("", |it| &it.baseline));
    Ok(Check { command: command.into(), baseline: baseline.into() })
}

/// The built-in tools and the host's, narrowed to those that `config` names.
fn offered(
    agent: &Agent,
    config: &Config,
    built_in: Vec<Arc<dyn Tool>>,
) -> Result<Vec<Offer>, Error> {
    let mut tools: Vec<_> = built_in.into_iter().map(|tool| (tool.spec(), tool)).collect();
    for tool in &agent.tools {
        let spec = valid_spec(tool.spec())?;
        tools.retain(|(other, _)| other.name != spec.name);
        tools.push((spec, tool.clone()));
    }
    let Some(names) = &config.tools else { return Ok(tools) };
    let mut known: Vec<&str> =
        tools.iter().map(|(spec, _)| &*spec.name).chain(builtin::COMMAND_TOOLS).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        known.sort_unstable();
        known.dedup();
        return Err(Error::Config(format!(
            "there is no tool `{unknown}`; the tools are: {}",
            known.join(", ")
        )));
    }
    tools.retain(|(spec, _)| names.contains(&spec.name));
    Ok(tools)
}

fn valid_spec(spec: ToolSpec) -> Result<ToolSpec, Error> {
    let name = &spec.name;
    let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if !plain || name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Err(Error::Config(format!(
            "the tool name `{name}` must be a letter, then up to 63 letters, digits, `_` or `-`"
        )));
    }
    serde_json::from_str::<serde_json::Map<_, _>>(&spec.schema).map_err(|cause| {
        Error::Config(format!("the schema of `{name}` is not a JSON object: {cause}"))
    })?;
    Ok(spec)
}
