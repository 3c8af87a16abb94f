//! The `flynn` command: a thin client of `flynn-agent`.
//!
//! It is a library only so that one line can leave it all out on Windows.

#![cfg(unix)]

mod approval;
mod args;
mod auth;
mod demo;
mod doctor;
mod failure;
mod find;
mod golden;
mod inspect;
mod json;
mod output;
mod policy;
mod progress;
mod project;
mod reach;
mod replay;
mod spine;
mod summary;
mod terminal;
mod travel;
mod upkeep;
mod work;

use std::process::ExitCode;

use clap::Parser;
use flynn_agent::{Agent, Home};
use flynn_core::Consent;

use crate::args::{Cli, Command, RunFlags};
use crate::failure::Failure;
use crate::reach::Reach;
use crate::upkeep::Gc;
use crate::work::{Flags, NewAgent};

/// Does what this process's arguments ask.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.json;
    run(cli, Agent::new).unwrap_or_else(|failure| failure.report(json))
}

fn run(Cli { command, json, data_dir, flags }: Cli, agent: NewAgent) -> Result<ExitCode, Failure> {
    let home = data_dir.map(Home::at).map_or_else(Home::locate, Ok)?;
    let before = Flags::from(flags);
    let both = |after: RunFlags| Flags::from(after).or(before.clone());
    let (cwd, dry_run) = (before.config.cwd.clone(), before.config.dry_run);
    match command {
        Command::Goal(goal) => work::goal(home, agent, goal.own, both(goal.flags), json),
        Command::Resume(resume) => work::resume(home, resume.own, both(resume.flags), json),
        Command::Runs(runs) => inspect::runs(&home, runs.own, json),
        Command::Status(it) => inspect::status(&home, it.own, both(it.flags).config.cwd, json),
        Command::Replay(it) => replay::run(&home, it.own, both(it.flags).config, json),
        Command::Fork(fork) => travel::fork(home, agent, fork.own, both(fork.flags), json),
        Command::Undo(mut undo) => {
            undo.preview.dry_run |= dry_run;
            travel::undo(&home, undo, cwd, json)
        }
        Command::Merge(mut merge) => {
            merge.preview.dry_run |= dry_run;
            travel::merge(&home, merge, cwd, json)
        }
        Command::Gc(gc) => upkeep::gc(&home, &Gc { dry_run: gc.dry_run || dry_run, ..gc }, json),
        Command::Diff(diff) => travel::diff(&home, diff, cwd, json),
        Command::Bisect(bisect) => travel::bisect(home, bisect, cwd, json),
        // These would do for real what the user meant only to try.
        _ if dry_run => Err(Failure::usage("this command has no --dry-run")),
        Command::Golden(golden) => golden::run(home, *golden, before, json),
        Command::Approve(it) => Reach::new(home, cwd, json)?.approve(it),
        Command::Deny(it) => Reach::new(home, cwd, json)?.answer(it, Consent::No),
        Command::Steer(it) => Reach::new(home, cwd, json)?.steer(it),
        Command::Cancel(it) => Reach::new(home, cwd, json)?.cancel(&it),
        Command::Auth(it) => auth::run(&home, it, json),
        Command::Allow(it) => project::allow(&home, it, cwd.as_deref(), json),
        Command::Trust(it) => project::trust(&home, &it, cwd.as_deref(), json),
        Command::Doctor => doctor::run(&home, cwd.as_deref(), json),
        Command::Demo => demo::run(json),
        Command::Label(label) => upkeep::label(&home, label, cwd, json),
        Command::Spine(spine) => spine::run(&home, spine, cwd, json),
    }
}
