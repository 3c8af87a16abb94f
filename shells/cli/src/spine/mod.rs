//! `flynn spine`: a run's sealed record, and the keys behind it.

mod args;
mod export;
mod key;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;

use flynn_agent::Home;
use flynn_driver::{Log, LogError, Spine as Sealed};
use flynn_verify::{Keyring, Kind, Report};
use serde_json::json;

pub use self::args::Spine;
use crate::failure::{FAILED, Failure};
use crate::{find, json, terminal};

pub fn run(
    home: &Home,
    command: Spine,
    cwd: Option<&Path>,
    json: bool,
) -> Result<ExitCode, Failure> {
    match command {
        Spine::Verify(args) => return verify(home, args, cwd, json),
        Spine::Export(args) => export::record(home, args, cwd, json)?,
        Spine::Prove(args) => export::proof(home, args, cwd, json)?,
        Spine::Key(args) => key::run(home, &args, json)?,
        Spine::Erase(args) => erase(home, &args, cwd, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn verify(
    home: &Home,
    args: args::Verify,
    cwd: Option<&Path>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let given = Keyring(args.key);
    let report = match &args.file {
        Some(file) => verify_file(file, args.expect, &given)?,
        None => {
            let store = home.open_store()?;
            let run = find::run(&store, args.run.as_deref(), cwd)?;
            let keyring = if given.0.is_empty() { store.keys()?.trusted } else { given };
            Sealed::of(&store, run)?.verify(&keyring)?
        }
    };
    if json { json::print_last(&report) } else { terminal::print(&report.to_string()) }?;
    Ok(if report.failure().is_none() { ExitCode::SUCCESS } else { FAILED.into() })
}

fn verify_file(path: &Path, expect: Option<Kind>, keyring: &Keyring) -> Result<Report, Failure> {
    let unreadable = |cause| Failure::usage(format!("cannot read {}: {cause}", path.display()));
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(unreadable)?),
    };
    let report = match expect {
        Some(kind) => flynn_verify::verify_as(kind, input, keyring),
        None => flynn_verify::verify(input, keyring),
    };
    report.map_err(unreadable)
}

fn erase(home: &Home, args: &args::Erase, cwd: Option<&Path>, json: bool) -> Result<(), Failure> {
    let store = home.open_store()?;
    let run = find::run_here(&store, args.which.run.as_deref(), cwd)?;
    let summary = store.summary(run)?.ok_or(LogError::NotFound(run))?;
    if !args.yes && !summary.erased && io::stdin().is_terminal() {
        let objective = terminal::one_line(&summary.objective, 60);
        terminal::confirm(&format!("Erase the content of run {run} ({objective}) for good?"))?;
    }
    flynn_agent::erase(&store, run)?;
    if json {
        return json::print_last(&json!({"run": run, "erased": true}));
    }
    terminal::tell(&format!(
        "Erased run {run}. Its record still verifies; files that you exported are untouched."
    ));
    Ok(())
}
