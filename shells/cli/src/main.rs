//! The `flynn` command: a thin client of `flynn-agent`.

mod args;
mod failure;
mod find;
mod inspect;
mod json;
mod output;
mod progress;
mod spine;
mod summary;
mod terminal;
mod work;

use std::process::ExitCode;

use clap::Parser;
use flynn_agent::{Config, Home};

use crate::args::{Cli, Command, RunFlags};
use crate::failure::Failure;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.json;
    run(cli).unwrap_or_else(|failure| failure.report(json))
}

fn run(Cli { command, json, data_dir, flags }: Cli) -> Result<ExitCode, Failure> {
    let home = data_dir.map(Home::at).map_or_else(Home::locate, Ok)?;
    let before = Config::from(flags);
    let both = |after: RunFlags| Config::from(after).or(before.clone());
    match command {
        Command::Goal(goal) => work::goal(home, goal.own, both(goal.flags), json),
        Command::Resume(resume) => work::resume(home, resume.own, both(resume.flags), json),
        Command::Runs(runs) => inspect::runs(&home, runs.own, json),
        Command::Spine(spine) => spine::run(&home, spine, before.cwd, json),
        Command::Status(status) => inspect::status(&home, status.own, both(status.flags).cwd, json),
    }
}
