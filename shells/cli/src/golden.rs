//! `flynn golden`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Subcommand, ValueEnum};
use flynn_agent::{Agent, Config, Home};
use flynn_core::Amount;
use flynn_golden::{Adding, Case, Goldens, Keep, Mode, Report, Trial};
use flynn_replay::words::counted;
use serde_json::{Value, json};

use crate::args::{Which, WithFlags};
use crate::failure::{FAILED, Failure};
use crate::output::Output;
use crate::policy::Policy;
use crate::summary::row;
use crate::work::Flags;
use crate::{find, json, project, terminal};

#[derive(Args)]
pub struct Golden {
    #[command(subcommand)]
    action: Action,

    /// The folder of goldens [default: goldens, in the project's folder]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// Make a golden of a run that has stopped
    Add(Add),
    /// Play the goldens under today's code, config and prompts, and show what is decided differently
    Check(WithFlags<Check>),
    /// Accept what is decided today
    Update(WithFlags<Playing>),
}

#[derive(Args)]
struct Add {
    #[command(flatten)]
    which: Which,

    /// Its name [default: the first words of its goal]
    #[arg(long, value_name = "N")]
    name: Option<String>,

    /// How to keep the files that the run began with
    #[arg(long, value_name = "HOW", default_value = "commit")]
    files: Files,

    /// Replace a golden of that name
    #[arg(long)]
    replace: bool,

    /// The project's folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Files {
    /// As a commit of this repository and a patch, or else whole
    Commit,
    /// Whole, so that the golden needs no history
    Whole,
    /// Not at all, so that it cannot be run live
    None,
}

#[derive(Args)]
struct Playing {
    /// Only these goldens
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Keep the recorded model, run the real tools in the sandbox, and compare checks and files
    #[arg(long)]
    live_tools: bool,

    /// Play under the rules and limits in a TOML file
    #[arg(long, value_name = "F", conflicts_with = "live_tools")]
    policy: Option<PathBuf>,

    /// Write JUnit XML too
    #[arg(long, value_name = "F")]
    junit: Option<PathBuf>,
}

#[derive(Args)]
struct Check {
    #[command(flatten)]
    playing: Playing,

    /// Run each goal N times with a real model, and report the pass rate and the cost
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000), conflicts_with = "policy")]
    live_model: Option<u32>,

    /// The share of each golden's live runs that must pass [default: 100]
    #[arg(long, value_name = "PERCENT", requires = "live_model")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=100))]
    at_least: Option<u8>,
}

pub fn run(home: Home, args: Golden, before: Flags, json: bool) -> Result<ExitCode, Failure> {
    let goldens = |cwd: Option<&PathBuf>, is_live: bool| {
        let (personal, mut project) =
            (home.load_config()?, project::open(&home, cwd.map(|it| &**it))?);
        // Played from a recording, a project's config can do no harm. A user's approvals are no part of it.
        project.files.iter_mut().for_each(|file| file.is_trusted |= !is_live);
        project.approved.clear();
        let config = Config { cwd: cwd.cloned(), ..project.over(personal.clone()).0 };
        let usual = cwd.map_or("goldens".into(), |cwd| cwd.join("goldens"));
        let goldens = Goldens::at(args.dir.clone().unwrap_or(usual)).personal(personal);
        Ok::<_, Failure>((goldens, Agent::new(config).home(home.clone())))
    };
    let (playing, flags, live_model, accept) = match args.action {
        Action::Add(ref add) => {
            let cwd = add.cwd.clone().or(before.config.cwd);
            let (goldens, agent) = goldens(cwd.as_ref(), false)?;
            return add_run(&home, &goldens.agent(agent), add, cwd, json);
        }
        Action::Check(WithFlags { own: Check { playing, live_model, at_least }, flags }) => {
            let at_least = at_least.unwrap_or(100);
            (playing, flags, live_model.map(|runs| Mode::LiveModel { runs, at_least }), false)
        }
        Action::Update(WithFlags { own, flags }) => (own, flags, None, true),
    };
    let Flags { config: flags, label } = Flags::from(flags).or(before);
    if flags.dry_run || flags.snapshots.is_some() || label.is_some() {
        return Err(Failure::usage("goldens take no --dry-run, --no-snapshots or --label"));
    }

    let (mut goldens, mut agent) =
        goldens(flags.cwd.as_ref(), playing.live_tools || live_model.is_some())?;
    if let Some(file) = &playing.policy {
        let policy = Policy::read(file)?.under(&flags);
        policy.check_tools(
            &agent
                .configured(Config::default())
                .rehearse(Default::default(), Default::default())?
                .settings,
        )?;
        goldens = goldens.policy(move |settings| policy.apply(settings));
    }
    if live_model.is_some() {
        agent = agent.log(Arc::new(home.open_store()?));
    }
    _ = playing.junit.as_deref().and_then(Path::parent).map(std::fs::create_dir_all);
    let junit = playing.junit.map(|file| Output::create(&file, None, false, true)).transpose()?;
    let goldens = goldens.agent(agent).flags(flags).only(playing.names);
    let mode =
        live_model.unwrap_or(if playing.live_tools { Mode::LiveTools } else { Mode::Recorded });
    let report = if accept { goldens.update(mode) } else { goldens.check(mode) }?;

    if let Some(mut output) = junit {
        report.write_junit(&mut output).map_err(|cause| output.failure(&cause))?;
        output.finish()?;
    }
    if json {
        json::print_last(&report_json(&report))
    } else {
        terminal::print(&report.to_string())
    }?;
    Ok(if report.passed() { ExitCode::SUCCESS } else { FAILED.into() })
}

fn add_run(
    home: &Home,
    goldens: &Goldens,
    add: &Add,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let store = home.open_store()?;
    let run = find::run_here(&store, add.which.run.as_deref(), cwd.as_deref())?;
    let keep = match add.files {
        Files::Commit => Keep::Commit,
        Files::Whole => Keep::Whole,
        Files::None => Keep::None,
    };
    let added =
        goldens.add(&store, run, &Adding { name: add.name.clone(), keep, replace: add.replace })?;
    let [recording, transcript] = added.paths.each_ref().map(|path| path.to_string_lossy());
    if json {
        json::print_last(&json!({
            "ok": true, "run": run, "name": added.name, "recording": recording, "transcript": transcript,
            "files": added.has_files, "commit": added.commit, "secrets_removed": added.secrets_removed,
            "differs": added.differs,
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let files = match &added.commit {
        Some(commit) => format!("commit {commit:.12}, and a patch"),
        None if added.has_files => "kept whole, but for ignored and secret ones".into(),
        None => "not kept".into(),
    };
    let mut text = format!("Added {} from run {run}. Read it before you commit it.", added.name)
        + &row("recording", &recording)
        + &row("transcript", &transcript)
        + &row("files", &files);
    if !added.flags.is_empty() {
        text += &row("its own", &terminal::one_line(&added.flags, 300));
    }
    if added.secrets_removed > 0 {
        text += &row(
            "secrets",
            &format!(
                "taken out in {}, where a live run will lack them",
                counted(added.secrets_removed as u64, "place")
            ),
        );
    }
    if added.differs {
        text += &row(
            "note",
            "today's rules decide it otherwise than it went; the transcript has today's",
        );
    }
    terminal::print(&text).map(|()| ExitCode::SUCCESS)
}

fn report_json(report: &Report) -> Value {
    let case = |case: &Case| {
        let runs = case.trials.iter().map(|it| {
            json!({"run": it.run, "status": it.status, "reason": it.reason, "passed": it.passed})
        });
        let fields = json!({
            "name": case.name, "ok": !case.verdict.is_failure(), "verdict": case.verdict,
            "message": case.message, "line": case.line, "diff": case.diff, "runs": Vec::from_iter(runs),
        });
        with_tally(fields, case.trials.iter())
    };
    let goldens = Vec::from_iter(report.cases.iter().map(case));
    with_tally(
        json!({"ok": report.passed(), "goldens": goldens, "reworded": report.reworded}),
        report.trials(),
    )
}

fn with_tally<'a>(mut object: Value, trials: impl Iterator<Item = &'a Trial> + Clone) -> Value {
    let (all, passed) = (trials.clone().count(), trials.clone().filter(|it| it.passed).count());
    if all > 0 {
        let spent = trials.fold(Amount::default(), |sum, trial| sum.plus(trial.spent));
        object["pass_rate"] = json!(passed as f64 / all as f64);
        (object["tokens"], object["cost_usd"]) = (json!(spent.tokens), json::usd(spent.cost));
    }
    object
}
