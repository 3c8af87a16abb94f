//! Gets a run's model, sandbox and tools ready, or refuses before anything is recorded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_core::{Capability, Check, Containment, Mission, ModelSpec, Place, Rules};
use flynn_driver::RunId;
use flynn_sandbox::{Policy, TempFolder, Tier, Veil};
use flynn_workspace::Tracker;

use crate::bounds::Bounds;
use crate::guard::Guard;
use crate::history::{History, archive, snapshot};
use crate::provider::{self, HttpModel};
use crate::sandbox::Sandbox;
use crate::secrets::Secrets;
use crate::session::Session;
use crate::toolbox::Toolbox;
use crate::{Agent, Config, Copy, Error, Home, Model, builtin, denied, prompts, rules, settings};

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
            let spec = settings::model(config, provider::choose(config, agent.vault())?)?;
            let model = HttpModel::new(&spec, &limits, agent.key.clone(), agent.vault())?;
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
    let rules = rules::of(config, &workspace);
    let mut bounds = bounds(agent, config, workspace.as_ref(), temp.as_ref());
    bounds.policy.veil = veil.or(bounds.policy.veil);
    let offered = rules.given().chain(&rules.ask.0);
    for granted in
        offered.filter(|it| it.path().is_some_and(|path| !Path::new(path).starts_with(&workspace)))
    {
        bounds.check(granted).map_err(Error::Config)?;
    }
    let temp_files = TempFolder::open(temp.as_ref()).map_err(Error::host)?;
    let guard = Guard::new(&*agent.log, run, &workspace, earlier.is_some());
    let sandbox = sandbox(agent, config, bounds, &rules, &writable)?;
    let more =
        [("key", agent.key.as_deref()), ("proxy", sandbox.as_ref().and_then(|it| it.credential()))];
    let secrets = Secrets::new(agent.vault.clone(), &config.pass_env, &more);
    let history = snapshots.then(|| {
        let tracker = Tracker::new(workspace.clone().into()).denying(denied(&rules));
        History::new(agent.log.clone(), run, workspace.clone(), tracker, mission, sandbox.clone())
    });
    let history = history.transpose().map_err(Error::host)?;
    let place = Place {
        workspace,
        temp,
        pass_env: config.pass_env.clone(),
        sandbox: sandbox.as_ref().map_or(Containment::InProcess, |it| it.containment()),
        snapshots,
        copy_of,
    };
    let workspace = Path::new(&place.workspace);

    let tools = Toolbox::new(agent, config, &place, sandbox.clone())?;
    if config.verify.clone().is_some_and(|mut command| secrets.mask(&mut command)) {
        return Err(Error::config("the check command holds a secret, and it would be recorded"));
    }
    let earlier_check = earlier.and_then(|earlier| earlier.check.as_ref());
    let check = config
        .verify
        .as_deref()
        .map(|command| check(workspace, command, earlier_check, &rules))
        .transpose()?;
    // Kept as they were, so that the provider's cache of the conversation stays good.
    let mut prompts = match earlier.filter(|earlier| prompts::are_for(&earlier.prompts, workspace))
    {
        Some(earlier) => earlier.prompts.clone(),
        None => prompts::load(agent.home.as_ref(), config, workspace, place.project())?,
    };

    secrets.mask(&mut prompts.system);

    let settings =
        settings::assemble(config, spec, place, prompts, tools.specs(), writable, check)?;
    Ok(Session {
        settings: settings.into(),
        model,
        tools,
        hooks: agent.hooks.clone(),
        home: agent.home.clone(),
        secrets,
        guard,
        sandbox,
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
    bounds(agent, config, project, temp_folder(run)?.as_ref())
        .policy
        .check()
        .map_err(Error::host)?;
    let copy = Copy::open((temp_folder(run)? + COPY_SUFFIX).as_ref(), project)?;
    let archive = archive(&*agent.log).map_err(Error::host)?;
    let now = snapshot(&*agent.log, run, project, &rules::of(config, &project.to_string_lossy()))
        .map_err(Error::host)?;
    if !copy.path().exists() {
        copy.fill(archive, logged.map_or(Ok(now), |tree| tree.parse()).map_err(Error::host)?)?;
    }
    let veil = copy.veil(archive, now)?;
    Ok((copy, veil))
}

/// Hidden are the user's credentials, and every place where flynn keeps its own data.
pub(crate) fn bounds(agent: &Agent, config: &Config, workspace: &Path, temp: &Path) -> Bounds {
    let homes = [agent.home.clone(), Home::from_variable(), Home::usual()].into_iter().flatten();
    let mut own: Vec<PathBuf> = homes.flat_map(|home| [home.data, home.config]).collect();
    own.extend(agent.log.folder().map(PathBuf::from));
    let credentials = dirs::home_dir().map(|home| flynn_sandbox::credential_paths(&home));
    let policy = Policy {
        workspace: workspace.into(),
        temp: temp.into(),
        hidden: [own.clone(), credentials.unwrap_or_default()].concat(),
        veil: agent.veil.clone(),
        pass_env: config.pass_env.clone(),
        tier: config.sandbox.and_then(|wanted| match wanted {
            Containment::Unconfined => Some(Tier::Unconfined),
            Containment::Basic => Some(Tier::Basic),
            Containment::Seatbelt => Some(Tier::Seatbelt),
            Containment::Full => Some(Tier::Full),
            Containment::InProcess => None,
        }),
        limits: flynn_sandbox::Limits {
            memory: config.max_memory,
            processes: config.max_processes,
        },
        ..Policy::default()
    };
    Bounds { policy, own }
}

pub(crate) fn temp_folder(run: RunId) -> Result<String, Error> {
    Ok(settings::folder(&std::env::temp_dir())? + &temp_name(run))
}

/// How the path of a run's temp folder ends.
pub(crate) fn temp_name(run: RunId) -> String {
    format!("/flynn-{run}")
}

/// A run that runs no command needs no sandbox, but its file tools must not reach what is hidden either.
fn sandbox(
    agent: &Agent,
    config: &Config,
    mut bounds: Bounds,
    rules: &Rules,
    writable: &[String],
) -> Result<Option<Arc<Sandbox>>, Error> {
    let unwritable = rules.deny.0.iter().filter(|rule| matches!(rule, Capability::Write(_)));
    bounds.policy.read_only = unwritable.filter_map(Capability::path).map(PathBuf::from).collect();
    bounds.policy.denied = denied(rules);
    let mut policy =
        Policy { writable: writable.iter().map(PathBuf::from).collect(), ..bounds.policy.clone() };
    policy.writable.extend(flynn_workspace::git_folders(&policy.workspace));

    let runs_commands = |name: &String| builtin::COMMAND_TOOLS.contains(&name.as_str());
    if config.verify.is_none()
        && config.tools.as_ref().is_some_and(|names| !names.iter().any(runs_commands))
    {
        return policy.check().map(|()| None).map_err(Error::host);
    }
    let listeners = agent.home.as_ref().map(Home::listeners);
    Ok(Some(Arc::new(Sandbox::new(bounds, policy, rules, listeners.as_deref())?)))
}

fn check(
    workspace: &Path,
    command: &str,
    earlier: Option<&Check>,
    rules: &Rules,
) -> Result<Check, Error> {
    if command.trim().is_empty() {
        return Err(Error::config("the check command is empty, so it would always pass"));
    }
    if let Some(same) = earlier.filter(|earlier| earlier.command == command) {
        return Ok(same.clone());
    }
    let baseline = flynn_workspace::check_baseline_except(
        workspace,
        command,
        earlier.map_or("", |it| &it.baseline),
        &denied(rules),
    );
    Ok(Check { command: command.into(), baseline: baseline.into() })
}
