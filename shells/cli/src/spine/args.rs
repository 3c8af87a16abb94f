//! The arguments of `flynn spine`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};
use flynn_verify::PublicKey;
use flynn_verify::command::Demand;

use crate::args::Which;

#[derive(Args)]
pub struct Spine {
    #[command(subcommand)]
    pub command: Command,
    /// The folder that --last means [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Verify a run, or a record, bundle or proof, tier by tier
    #[command(after_help = "Exit codes: 0 verified, 1 not verified, 2 bad usage")]
    Verify(Verify),
    /// Write a run's record, which holds no prompt, command, path or output
    Export(Export),
    /// Print the public key that verifies new records, or change the keys
    Key(Box<Key>),
    /// Write a proof of one event, or that the run's seal extends an earlier one
    Prove(Prove),
    /// Destroy a run's content for good. It still lists and verifies
    Erase(Erase),
}

#[derive(Args)]
pub struct Verify {
    /// A run's id, a unique prefix of one, or its label [default: --last]
    pub run: Option<String>,
    /// The run last active in this folder, or else anywhere
    #[arg(long, conflicts_with = "run")]
    pub last: bool,
    /// In place of a run: a file, or `-` for stdin
    #[arg(long, value_name = "F", conflicts_with_all = ["run", "last"], requires = "key")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub demand: Demand,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub which: Which,
    /// The file to write, or `-` for stdout
    #[arg(long, short, value_name = "F")]
    pub out: PathBuf,
    /// Write a bundle, which also holds every prompt, command and output
    #[arg(long)]
    pub with_content: bool,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Key {
    /// Print every trusted key, the signing one first
    #[arg(long)]
    pub list: bool,
    /// Destroy the signing key and make a new one. Old records still verify
    #[arg(long)]
    pub rotate: bool,
    /// Believe the seals of another public key
    #[arg(long, value_name = "HEX")]
    pub trust: Option<PublicKey>,
    /// Stop believing those of a key that no longer signs
    #[arg(long, value_name = "HEX")]
    pub distrust: Option<PublicKey>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("claim").required(true))]
pub struct Prove {
    #[command(flatten)]
    pub which: Which,
    /// Prove that this event is in the run, and show no other
    #[arg(long, visible_alias = "seq", value_name = "SEQ", group = "claim")]
    pub event: Option<u64>,
    /// Prove that the run extends its seal from when it stopped at this event
    #[arg(long, value_name = "SEQ", group = "claim")]
    pub since: Option<u64>,
    /// Prove that it extends the seal in a file that was exported earlier
    #[arg(long, value_name = "F", group = "claim")]
    pub since_file: Option<PathBuf>,
    /// The file to write, or `-` for stdout
    #[arg(long, short, value_name = "F")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Erase {
    #[command(flatten)]
    pub which: Which,
    /// Do not ask first. A script needs it with --last
    #[arg(long, short)]
    pub yes: bool,
}
