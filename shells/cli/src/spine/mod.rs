//! `flynn spine`: a run's sealed record, and the keys behind it.

mod args;
mod export;
mod key;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use flynn_agent::Home;
use flynn_driver::{Log, LogError, Spine as Sealed};
use flynn_verify::Keyring;
use serde_json::json;

use self::args::Command;
pub use self::args::Spine;
use crate::failure::{FAILED, Failure};
use crate::{find, json, terminal};

pub fn run(
    home: &Home,
    spine: Spine,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let cwd = spine.cwd.or(cwd);
    let cwd = cwd.as_deref();
    match spine.command {
        Command::Verify(args) => return verify(home, args, cwd, json),
        Command::Export(args) => export::record(home, args, cwd, json)?,
        Command::Prove(args) => export::proof(home, args, cwd, json)?,
        Command::Key(args) => key::run(home, &args, json)?,
        Command::Erase(args) => erase(home, &args, cwd, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn verify(
    home: &Home,
    args: args::Verify,
    cwd: Option<&Path>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let report = match &args.file {
        Some(file) => args.demand.verify(file).map_err(Failure::usage)?,
        None if args.run.as_ref().is_some_and(|run| Path::new(run).is_file()) => {
            return Err(Failure::usage("to verify a file, give --file F --key HEX"));
        }
        None => {
            let store = home.open_store()?;
            let run = find::run(&store, args.run.as_deref(), cwd)?;
            let given = args.demand.key;
            let keyring = if given.is_empty() { store.keys()?.trusted } else { Keyring(given) };
            Sealed::of(&store, run)?.verify(&keyring)?
        }
    };
    if json { json::print_last(&report) } else { terminal::print(&report.to_string()) }?;
    Ok(if report.failure().is_none() { ExitCode::SUCCESS } else { FAILED.into() })
}

fn erase(home: &Home, args: &args::Erase, cwd: Option<&Path>, json: bool) -> Result<(), Failure> {
    let store = home.open_store()?;
    let run = find::run_here(&store, args.which.run.as_deref(), cwd)?;
    let summary = store.summary(run)?.ok_or(LogError::NotFound(run))?;
    if !args.yes && !summary.erased && io::stdin().is_terminal() {
        let objective = terminal::one_line(&summary.objective, 60);
        terminal::confirm(&format!("Erase the content of run {run} ({objective}) for good?"))?;
    } else if !args.yes && args.which.last {
        // Each repeat would reach one run further back.
        return Err(Failure::usage(format!("--last is run {run}; name it, or give --yes")));
    }
    let left = flynn_agent::erase(&store, run)?;
    if let Some(folder) = left.first() {
        return Err(Failure::failed(format!(
            "run {run} is erased, but {} could not be removed",
            folder.display()
        )));
    }
    if json {
        return json::print_last(&json!({"run": run, "erased": true}));
    }
    terminal::tell(&format!(
        "Erased run {run}. Its sealed record is kept, and files that you exported are untouched."
    ));
    Ok(())
}
