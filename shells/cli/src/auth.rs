//! `flynn auth`.

use std::process::ExitCode;

use clap::{Subcommand, ValueEnum};
use flynn_agent::Home;
use flynn_agent::vault::{self, Keeper, Vault};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::{json, terminal};

#[derive(Subcommand)]
pub enum Auth {
    /// Store a key. It is read from stdin, without echo
    Set {
        /// A provider, such as anthropic, or any other secret's name
        #[arg(value_name = "PROVIDER")]
        name: String,

        /// Where to keep it [default: the first of these that can be had]
        #[arg(long = "in", value_name = "PLACE")]
        place: Option<Place>,

        /// Refused, so that it is not echoed in an error either.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// List the names of the secrets, and where each is kept
    List,
    /// Remove a secret
    Remove {
        /// Its name
        #[arg(value_name = "PROVIDER")]
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Place {
    /// The system's keychain
    Keychain,
    /// A file sealed with a passphrase
    SealedFile,
    /// A file that only you can read
    PlainFile,
}

pub fn run(home: &Home, auth: Auth, json: bool) -> Result<ExitCode, Failure> {
    let vault = home.vault();
    let (result, words) = match auth {
        Auth::Set { value, .. } if !value.is_empty() => {
            return Err(Failure::usage(
                "a key on the command line stays in your shell's history; give it on stdin",
            ));
        }
        Auth::Set { name, place, .. } => {
            let keeper = place.map(|place| match place {
                Place::Keychain => Keeper::Keychain,
                Place::SealedFile => Keeper::SealedFile,
                Place::PlainFile => Keeper::PlainFile,
            });
            let name = vault::check_name(&name)?;
            let (keeper, words) = store(&vault, &name, keeper, &|| true)?;
            (json!({"ok": true, "name": name, "kept_in": keeper.name()}), words)
        }
        Auth::List => {
            let kept = vault.list()?;
            let lines = kept.iter().map(|(name, keeper)| format!("{name:<20}  {}", keeper.name()));
            let words = lines.reduce(|one, other| one + "\n" + &other);
            let listed =
                kept.iter().map(|(name, keeper)| json!({"name": name, "kept_in": keeper.name()}));
            (Value::from_iter(listed), words.unwrap_or("The vault is empty.".into()))
        }
        Auth::Remove { name } => {
            let name = vault::check_name(&name)?;
            if !vault.remove(&name)? {
                return Err(Failure::failed(format!("the vault has no secret named {name}")));
            }
            (json!({"ok": true, "name": name}), format!("Removed {name}."))
        }
    };
    if json { json::print_last(&result) } else { terminal::print(&words) }?;
    Ok(ExitCode::SUCCESS)
}

/// Reads a secret from the user and keeps it. Gives where, and that in words.
pub fn store(
    vault: &Vault,
    name: &str,
    keeper: Option<Keeper>,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(Keeper, String), Failure> {
    let keeper = vault.set(
        name,
        &vault::read_secret(&format!("The secret for {name}: "), is_wanted)?,
        keeper,
    )?;
    let place = match keeper {
        Keeper::Keychain => "the system's keychain",
        Keeper::SealedFile => "a file sealed with your passphrase",
        Keeper::PlainFile => "a file that only you can read, not encrypted",
    };
    Ok((keeper, format!("Stored {name} in {place}.")))
}
