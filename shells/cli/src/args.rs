//! The command line. Each flag is defined once, here.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use flynn_agent::{Config, parse_price, parse_rule, parse_size, parse_tier};
use flynn_core::{Autonomy, Capability, Containment, Money, OnApproval, Price};
use serde::de::DeserializeOwned;
use serde::de::value::{self, StrDeserializer};

use crate::auth::Auth;
use crate::golden::Golden;
use crate::project::{Allow, Trust};
use crate::reach::{Answer, Approve, Steer};
use crate::replay::Replay;
use crate::spine::Spine;
use crate::travel::args::{Bisect, Diff, Fork, Merge, Undo};
use crate::upkeep::{Gc, Label};
use crate::work::Flags;

const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 failed, 2 bad usage or config, 3 the check did not pass,
4 a budget or turn limit stopped it, 5 it waits for an approval, 130 interrupted";

/// An agent that admits, sandboxes, budgets and records every action
#[derive(Parser)]
#[command(name = "flynn", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Keep all state and config.toml here [default: $FLYNN_HOME, or the usual folders]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Drive a goal to its end: the answer on stdout, progress on stderr
    #[command(after_help = EXIT_CODES)]
    Goal(WithFlags<Goal>),
    /// Continue a run, with its own settings unless flags change them
    #[command(after_help = EXIT_CODES, override_usage = "flynn resume [OPTIONS] <RUN|--last> [MESSAGE]")]
    Resume(WithFlags<Resume>),
    /// See the whole story on a scratch project, with no key and no network
    Demo,
    /// Let the call that a run waits with go ahead, and go on with the run
    #[command(after_help = EXIT_CODES)]
    Approve(Approve),

    /// Refuse that call, and go on with the run
    #[command(after_help = EXIT_CODES)]
    Deny(Answer),

    /// Send a message to a run that is working or parked
    #[command(override_usage = "flynn steer [OPTIONS] <RUN|--last> <MESSAGE>")]
    Steer(Steer),

    /// Stop a run that is working or parked
    Cancel(Which),

    /// List runs, the newest first
    Runs(WithFlags<Runs>),
    /// Show what a run did and spent
    Status(WithFlags<Status>),
    /// Show a run or a bundle again, offline, or decide it again under today's rules or other settings
    Replay(WithFlags<Replay>),
    /// Take back a run's file changes, and keep your own
    Undo(Undo),
    /// Start a new run from the conversation and files of one moment of another
    #[command(override_usage = "flynn fork [OPTIONS] <RUN|--last> --at <SEQ> [MESSAGE]")]
    Fork(WithFlags<Fork>),
    /// Print a run's changes as a patch, or show how two runs differ
    Diff(Diff),
    /// Bring the changes of a dry run or a fork into this folder
    Merge(Merge),
    /// Find the step of a run that broke a command
    Bisect(Bisect),
    /// Keep runs as regression tests, and check them without a model
    Golden(Box<Golden>),

    /// Give a run a name to use in place of its id
    Label(Label),
    /// Report the store's size and reclaim space. No run is deleted
    Gc(Gc),
    /// Verify, export, prove or erase a run's sealed record
    Spine(Spine),

    /// Keep keys in the vault
    #[command(subcommand)]
    Auth(Auth),

    /// Approve rules for every run in this project, or list them
    Allow(Allow),

    /// Let this project's .flynn/config.toml widen what runs may do
    Trust(Trust),

    /// Say what this host's sandbox enforces, and check the set-up
    Doctor,
}

/// A run that must be named.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// A run's id, a unique prefix of one, or its label
    pub run: Option<String>,
    /// The run last active in this folder
    #[arg(long)]
    pub last: bool,
}

/// A command's own arguments, and the run's flags that follow it. Those are not clap's global flags,
/// which would drop a list given before the command.
#[derive(Args)]
pub struct WithFlags<T: Args> {
    #[command(flatten)]
    pub own: T,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Args)]
pub struct Goal {
    /// What to achieve; read from stdin if it is `-` or left out
    pub objective: Option<String>,
    /// Read the objective from a file
    #[arg(long, short, conflicts_with = "objective")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Resume {
    /// A run's id, a unique prefix of one, or its label
    #[arg(required_unless_present = "last")]
    pub run: Option<String>,
    /// A further message for the model
    #[arg(conflicts_with = "last")]
    pub message: Option<String>,
    /// In place of RUN: the run last active in this folder, or else anywhere
    #[arg(long)]
    pub last: bool,
}

#[derive(Args)]
pub struct Runs {
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    pub limit: usize,
    /// List every run
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
}

#[derive(Args)]
pub struct Status {
    /// A run's id, a unique prefix of one, or its label [default: --last]
    pub run: Option<String>,
    /// The run last active in this folder, or else anywhere
    #[arg(long, conflicts_with = "run")]
    pub last: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Options of a run")]
pub struct RunFlags {
    /// With provider anthropic, openai or openai-compatible [default: the one whose key is set]
    #[arg(long, value_name = "PROVIDER:MODEL")]
    model: Option<String>,
    /// Where the provider is served, as its own SDK takes it
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's window, in tokens
    #[arg(long, value_name = "N")]
    context_window: Option<u64>,
    /// US dollars per million tokens, in place of the catalog's price
    #[arg(long, value_name = "IN,OUT", value_parser = parse_price)]
    price: Option<Price>,
    /// The project's folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// A command that exits with 0 when the goal is met
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// The most that the run may cost [default: 10]
    #[arg(long, value_name = "USD")]
    max_cost: Option<Money>,
    /// The most tokens that it may use [default: 20000000 if the model is free or has no price]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The most replies from the model [default: 500]
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Offer only these of bash, read, write, edit, glob, grep, ls, job, checkpoint, rewind, request_secret
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// What goes ahead unasked: read-only, ask, edit or auto [default: auto]
    #[arg(long, value_name = "LEVEL", value_parser = word::<Autonomy>)]
    autonomy: Option<Autonomy>,

    /// With no terminal, a call that needs approval parks the run, or is denied [default: park]
    #[arg(long, value_name = "park|deny", value_parser = word::<OnApproval>)]
    on_approval: Option<OnApproval>,

    /// What goes ahead unasked, such as "command:git status"; repeat for more
    #[arg(long, value_name = "RULE", value_parser = parse_rule)]
    allow: Vec<Capability>,

    /// What needs approval, such as tool:bash; repeat for more
    #[arg(long, value_name = "RULE", value_parser = parse_rule)]
    ask: Vec<Capability>,

    /// What is refused, such as read:.env; repeat for more
    #[arg(long, value_name = "RULE", value_parser = parse_rule)]
    deny: Vec<Capability>,

    /// A host that commands may reach, such as pypi.org; repeat for more
    #[arg(long, value_name = "H", value_delimiter = ',', value_parser = |host: &str| parse_rule(&format!("host:{host}")))]
    allow_host: Vec<Capability>,

    /// The tier that must confine commands: full or basic [default: the best that this host has]
    #[arg(long, value_name = "TIER", value_parser = parse_tier)]
    sandbox: Option<Containment>,

    /// Run commands with no sandbox at all. The record says so
    #[arg(long, conflicts_with_all = ["sandbox", "dry_run"])]
    unconfined: bool,

    /// The most memory for all of its commands together, such as 4G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,

    /// The most processes for them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_processes: Option<u32>,

    /// A further folder that may be read and written; repeat for more
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<PathBuf>,
    /// An environment variable that commands may see; repeat for more
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Work on a copy and show the diff; `flynn merge` brings it home
    #[arg(long, conflicts_with_all = ["allow_write", "no_snapshots"])]
    dry_run: bool,
    /// Take no snapshots, so that the run cannot be undone, diffed or bisected
    #[arg(long)]
    no_snapshots: bool,
    /// A name to use in place of the run's id
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// Accepted for scripts. No run is learned from.
    #[arg(long, hide = true)]
    no_learn: bool,
}

/// One of the names that a config file takes.
fn word<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(StrDeserializer::new(text))
}

impl From<RunFlags> for Flags {
    fn from(flags: RunFlags) -> Self {
        let tidy = |names: Vec<String>| {
            names
                .iter()
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty())
                .collect()
        };
        let config = Config {
            model: flags.model,
            base_url: flags.base_url,
            context_window: flags.context_window,
            price: flags.price,
            cwd: flags.cwd,
            verify: flags.verify,
            max_cost: flags.max_cost,
            max_tokens: flags.max_tokens,
            max_turns: flags.max_turns,
            tools: flags.tools.map(tidy),
            autonomy: flags.autonomy,
            on_approval: flags.on_approval,
            allow: [flags.allow, flags.allow_host].concat(),
            ask: flags.ask,
            deny: flags.deny,
            sandbox: flags.unconfined.then_some(Containment::Unconfined).or(flags.sandbox),
            max_memory: flags.max_memory,
            max_processes: flags.max_processes,
            allow_write: flags.allow_write,
            pass_env: flags.pass_env,
            snapshots: flags.no_snapshots.then_some(false),
            dry_run: flags.dry_run,
            ..Config::default()
        };
        Self { config, label: flags.label }
    }
}
