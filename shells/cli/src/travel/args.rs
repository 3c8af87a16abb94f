//! The arguments of the commands that move through a run's history.

use std::path::PathBuf;

use clap::Args;

use crate::args::Which;

#[derive(Args)]
pub struct Here {
    /// The project's folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
}

#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    pub which: Which,
    /// Keep the changes up to this event
    #[arg(long, value_name = "SEQ", default_value_t = 0, hide_default_value = true)]
    pub to: u64,
    /// Take back the latest undo
    #[arg(long, conflicts_with = "to")]
    pub redo: bool,
    /// Also take back what changed beside a background job or in a crash, which may be your own work
    #[arg(long)]
    pub unsure: bool,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub preview: Preview,
    #[command(flatten)]
    pub here: Here,
}

#[derive(Args, Default)]
pub struct Preview {
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Show the changed lines too
    #[arg(long)]
    pub diff: bool,
}

#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    pub which: Which,
    /// Accepted for scripts. A merge never asks, since `flynn undo` takes it back
    #[arg(long, short, hide = true)]
    pub yes: bool,
    #[command(flatten)]
    pub preview: Preview,
    #[command(flatten)]
    pub here: Here,
}

#[derive(Args)]
pub struct Fork {
    /// A run's id, a unique prefix of one, or its label
    #[arg(required_unless_present = "last")]
    pub run: Option<String>,
    /// With a message, the fork runs on at once
    #[arg(conflicts_with = "last")]
    pub message: Option<String>,
    /// In place of RUN: the run last active in this folder
    #[arg(long)]
    pub last: bool,
    /// The event to fork at, as `flynn replay` numbers them
    #[arg(long, value_name = "SEQ")]
    pub at: u64,
    /// A new or empty folder for it [default: one beside the project]
    #[arg(long, value_name = "DIR")]
    pub into: Option<PathBuf>,
    /// Rewind in the run's own folder: undo its changes after SEQ, and go on from there
    #[arg(long, conflicts_with_all = ["into", "lend"])]
    pub here: bool,
    /// With --here, do not ask first
    #[arg(long, short)]
    pub yes: bool,
    /// Link the project's dependency folders into the new one, and give it the git history
    #[arg(long)]
    pub lend: bool,
}

#[derive(Args)]
pub struct Diff {
    /// A run, or two to compare
    #[arg(value_name = "RUN", num_args = 1..=2, required_unless_present = "last")]
    pub runs: Vec<String>,
    /// The run last active in this folder, as the only run or as the second
    #[arg(long)]
    pub last: bool,
    #[command(flatten)]
    pub here: Here,
}

#[derive(Args)]
pub struct Bisect {
    #[command(flatten)]
    pub which: Which,
    /// A command that exits with 0 on good files
    #[arg(long, value_name = "CMD")]
    pub check: String,
    /// An event at which it is known to pass
    #[arg(long, value_name = "SEQ", default_value_t = 0, hide_default_value = true)]
    pub good: u64,
    /// A run of it that takes longer has failed [default: the run's own check_timeout]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u64>,
    /// An environment variable that it may see, besides the run's own; repeat for more
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
    #[command(flatten)]
    pub here: Here,
}
