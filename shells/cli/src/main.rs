//! The `flynn` command: a thin client of `flynn-agent`.

mod args;
mod failure;
mod inspect;
mod json;
mod progress;
mod summary;
mod terminal;
mod work;

use std::process::ExitCode;

use clap::Parser;
use flynn_agent::Home;

use crate::args::{Cli, Command};
use crate::failure::Failure;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.json;
    run(cli).unwrap_or_else(|failure| failure.report(json))
}

fn run(Cli { command, json, data_dir, flags }: Cli) -> Result<ExitCode, Failure> {
    let home = data_dir.map(Home::at).map_or_else(Home::locate, Ok)?;
    match command {
        Command::Goal(goal) => work::goal(home, goal, flags.into(), json),
        Command::Resume(resume) => work::resume(home, resume, flags.into(), json),
        Command::Runs(runs) => inspect::runs(&home, runs, json),
        Command::Status(status) => inspect::status(&home, status, flags.cwd, json),
    }
}
