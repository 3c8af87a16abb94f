//! Gets a run's model, sandbox and tools ready, or refuses before anything is recorded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_core::{Check, Containment, Mission, ModelSpec, Place};
use flynn_driver::RunId;
use flynn_sandbox::{Policy, Shell, TempFolder, Veil};

use crate::history::{History, archive, snapshot};
use crate::provider::{self, HttpModel};
use crate::session::Session;
use crate::toolbox::Toolbox;
use crate::{Agent, Config, Copy, Error, Home, Model, builtin, prompts, settings};

/// After the name of a run's temp folder, gives that of the folder which holds a dry run's copy.
pub(crate) const COPY_SUFFIX: &str = "-copy";

/// `mission` is the run as its log has it, which for a new one is nothing.
pub(crate) fn session(
    agent: &Agent,
    config: &Config,
    run: RunId,
    mission: &Mission,
) -> Result<Session, Error> {
    let earlier = (mission.seq() > 0).then(|| mission.settings());
    let limits = settings::limits(config);
    let (spec, model): (ModelSpec, Arc<dyn Model>) = match &agent.model {
        Some(model) => (settings::model(config, provider::of_host(model.name()))?, model.clone()),
        None => {
            let spec = settings::model(config, provider::choose(config)?)?;
            let model = HttpModel::new(&spec, &limits, agent.key.clone())?;
            (spec, Arc::new(model))
        }
    };
    // Refused here, before anything is made on disk.
    settings::ceiling(config, &spec)?;

    let project = settings::folder(config.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let temp = temp_folder(run)?;
    let snapshots = config.snapshots.unwrap_or(true) && agent.log.archive().is_some();
    if config.dry_run && !snapshots {
        return Err(Error::config("a dry run needs snapshots, and a log that keeps them"));
    }
    let (copy, veil) = config
        .dry_run
        .then(|| copy(agent, config, run, project.as_ref(), mission.tree()))
        .transpose()?
        .unzip();
    let (workspace, copy_of, further) = match &copy {
        Some(copy) => (settings::folder(copy.path())?, Some(project), &[][..]),
        None => (project, None, &config.allow_write[..]),
    };
    let writable: Vec<String> =
        further.iter().map(|path| settings::folder(path)).collect::<Result<_, _>>()?;
    let mut policy = policy(agent, config, workspace.as_ref(), temp.as_ref());
    policy.veil = veil.or(policy.veil);
    policy.writable.extend(writable.iter().map(PathBuf::from));
    let temp_files = TempFolder::open(&policy.temp).map_err(Error::host)?;
    let shell = sandbox(config, policy)?;
    let sandbox = if shell.is_some() { Containment::Basic } else { Containment::InProcess };
    let history = snapshots
        .then(|| History::new(agent.log.clone(), run, workspace.clone(), mission, shell.clone()));
    let history = history.transpose().map_err(Error::host)?;
    let place =
        Place { workspace, temp, pass_env: config.pass_env.clone(), sandbox, snapshots, copy_of };
    let workspace = Path::new(&place.workspace);

    let tools = Toolbox::new(agent, config, workspace, shell.clone())?;
    let earlier_check = earlier.and_then(|earlier| earlier.check.as_ref());
    let check = config
        .verify
        .as_deref()
        .map(|command| check(workspace, command, earlier_check))
        .transpose()?;
    // Kept as they were, so that the provider's cache of the conversation stays good.
    let prompts = match earlier.filter(|earlier| prompts::are_for(&earlier.prompts, workspace)) {
        Some(earlier) => earlier.prompts.clone(),
        None => prompts::load(agent.home.as_ref(), workspace, place.project().as_ref())?,
    };

    let settings =
        settings::assemble(config, spec, place, prompts, tools.specs(), writable, check)?;
    Ok(Session {
        settings: settings.into(),
        model,
        tools,
        hooks: agent.hooks.clone(),
        shell,
        history,
        temp: temp_files,
        copy,
    })
}

/// A dry run's folder, as `logged` has it, or else as the project is now. One that a crash left is kept.
fn copy(
    agent: &Agent,
    config: &Config,
    run: RunId,
    project: &Path,
    logged: Option<&String>,
) -> Result<(Copy, Veil), Error> {
    // The copy would put what is hidden within reach.
    policy(agent, config, project, temp_folder(run)?.as_ref()).check().map_err(Error::host)?;
    let copy = Copy::open((temp_folder(run)? + COPY_SUFFIX).as_ref(), project)?;
    let archive = archive(&*agent.log).map_err(Error::host)?;
    let now = snapshot(&*agent.log, run, project).map_err(Error::host)?;
    if !copy.path().exists() {
        copy.fill(archive, logged.map_or(Ok(now), |tree| tree.parse()).map_err(Error::host)?)?;
    }
    let veil = copy.veil(archive, now)?;
    Ok((copy, veil))
}

pub(crate) fn policy(agent: &Agent, config: &Config, workspace: &Path, temp: &Path) -> Policy {
    let (workspace, temp, pass_env) = (workspace.into(), temp.into(), config.pass_env.clone());
    Policy {
        workspace,
        temp,
        writable: Vec::new(),
        hidden: hidden_paths(agent),
        veil: agent.veil.clone(),
        pass_env,
    }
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
