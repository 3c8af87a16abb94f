//! The standalone verifier.

mod conformance;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use flynn_verify::{Keyring, Kind, Report, TrustedKey};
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
    #[arg(required = true)]
    file: Option<PathBuf>,
    /// A public key that you trust, as HEX or KEY_ID=HEX; repeat for more
    #[arg(long, value_name = "HEX", required = true)]
    key: Vec<TrustedKey>,
    /// Fail unless the file is of this kind
    #[arg(long, value_name = "KIND")]
    expect: Option<Kind>,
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
    let Cli { file, key, expect, json, command } = Cli::parse();
    let verified = match command {
        Some(Command::Conformance { dir }) => {
            conformance::run(&dir).and_then(|tally| print(&tally, json).map(|()| tally.ok))
        }
        None => verify(&file.unwrap_or_default(), &Keyring(key), expect)
            .and_then(|report| print(&report, json).map(|()| report.failure().is_none())),
    };
    match verified {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(NOT_VERIFIED),
        Err(message) => {
            if json {
                _ = print(&serde_json::json!({"ok": false, "message": message}), json);
            }
            _ = writeln!(io::stderr(), "flynn-verify: {}", inert(&message));
            ExitCode::from(BAD_USAGE)
        }
    }
}

fn verify(path: &Path, keyring: &Keyring, expect: Option<Kind>) -> Result<Report, String> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(unreadable(path))?),
    };
    let report = match expect {
        Some(kind) => flynn_verify::verify_as(kind, input, keyring),
        None => flynn_verify::verify(input, keyring),
    };
    report.map_err(unreadable(path))
}

fn unreadable<Cause: ToString>(path: &Path) -> impl Fn(Cause) -> String {
    move |cause| format!("cannot read {path:?}: {}", cause.to_string())
}

/// Gives JSON's escape to whatever is not printable. JSON itself needs that only below U+0020.
fn inert(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_ascii_graphic() || character.escape_debug().len() == 1 {
            shown.push(character);
        } else {
            let mut units = [0; 2];
            shown
                .extend(character.encode_utf16(&mut units).iter().map(|it| format!("\\u{it:04x}")));
        }
    }
    shown
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(what: &(impl Serialize + ToString), json: bool) -> Result<(), String> {
    let text = if json {
        inert(&serde_json::to_string(what).map_err(|it| it.to_string())?)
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
