//! The standalone verifier.

mod conformance;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use flynn_verify::command::{Demand, printable};
use serde::Serialize;

const NOT_VERIFIED: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Verify a Provetrail record, bundle or proof. It needs nothing but the file and a public key
#[derive(Parser)]
#[command(
    version,
    subcommand_negates_reqs = true,
    override_usage = "flynn-verify <FILE> --key <HEX>\n       flynn-verify conformance <DIR>",
    after_help = "Exit codes: 0 verified, 1 not verified, 2 bad usage or a file that cannot be read"
)]
struct Cli {
    /// The file to verify, or `-` for stdin
    #[arg(required = true, requires = "key")]
    file: Option<PathBuf>,
    #[command(flatten)]
    demand: Demand,
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the standard's test vectors
    Conformance {
        /// The folder that holds `structural/` and `crypto/`
        dir: PathBuf,
    },
}

fn main() -> ExitCode {
    let Cli { file, demand, json, command } = Cli::parse();
    let verified = match command {
        Some(Command::Conformance { dir }) => {
            conformance::run(&dir).and_then(|tally| print(&tally, json).map(|()| tally.ok))
        }
        None => demand
            .verify(&file.unwrap_or_default())
            .and_then(|report| print(&report, json).map(|()| report.failure().is_none())),
    };
    match verified {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(NOT_VERIFIED),
        Err(message) => {
            if json {
                _ = print(&serde_json::json!({"ok": false, "message": message}), json);
            }
            _ = writeln!(io::stderr(), "flynn-verify: {}", printable(&message));
            ExitCode::from(BAD_USAGE)
        }
    }
}

fn unreadable<Cause: ToString>(path: &Path) -> impl Fn(Cause) -> String {
    move |cause| format!("cannot read {path:?}: {}", cause.to_string())
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(what: &(impl Serialize + ToString), json: bool) -> Result<(), String> {
    let text = if json {
        printable(&serde_json::to_string(what).map_err(|it| it.to_string())?)
    } else {
        what.to_string()
    };
    match writeln!(io::stdout(), "{text}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {cause}"))
        }
        _ => Ok(()),
    }
}
