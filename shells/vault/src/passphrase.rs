//! Where the passphrase comes from.

use std::env;
use std::fs::File;
use std::sync::OnceLock;

use rustix::process::getpgrp;
use rustix::termios::tcgetpgrp;

use crate::input::read_hidden;
use crate::{Error, Secret};

/// The environment variable that holds the passphrase. No child process should be given it.
pub const PASSPHRASE_VARIABLE: &str = "FLYNN_VAULT_PASSPHRASE";

type Source = Box<dyn Fn(bool) -> Result<Secret, Error> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Passphrase {
    /// In the place of the environment and the terminal.
    source: Option<Source>,
    answer: OnceLock<Result<Secret, Error>>,
}

impl Passphrase {
    pub(crate) fn from(source: Source) -> Self {
        Self { source: Some(source), answer: OnceLock::new() }
    }

    /// Asks once. A refusal is remembered too.
    pub(crate) fn get(&self, is_new: bool) -> Result<Secret, Error> {
        let ask = || match &self.source {
            Some(source) => source(is_new),
            None => from_environment().unwrap_or_else(|| from_terminal(is_new)),
        };
        self.answer.get_or_init(ask).clone()
    }

    /// Whether [`get`](Self::get) would ask nobody.
    pub(crate) fn is_at_hand(&self) -> bool {
        self.answer.get().is_some() || (self.source.is_none() && from_environment().is_some())
    }
}

/// An empty one is an error, since whoever set it did not want a plain file.
fn from_environment() -> Option<Result<Secret, Error>> {
    let secret = Secret::from_bytes(env::var_os(PASSPHRASE_VARIABLE)?.as_encoded_bytes());
    Some(secret.map_err(|cause| Error::Other(format!("{PASSPHRASE_VARIABLE}: {cause}"))))
}

/// Not stdin, which may be carrying the secret itself.
fn from_terminal(is_new: bool) -> Result<Secret, Error> {
    let terminal = File::options().read(true).write(true).open("/dev/tty").ok();
    // A background job would be stopped for touching it.
    let terminal =
        terminal.filter(|it| tcgetpgrp(it) == Ok(getpgrp())).ok_or(Error::NoPassphrase)?;
    let ask = |prompt| match read_hidden(&terminal, &terminal, prompt, &|| true) {
        Err(Error::Empty) => Err(Error::other("no passphrase was given")),
        answer => answer,
    };
    if !is_new {
        return ask("Vault passphrase: ");
    }
    let passphrase = ask("New vault passphrase: ")?;
    if ask("Repeat it: ")?.expose() != passphrase.expose() {
        return Err(Error::other("the two passphrases differ"));
    }
    Ok(passphrase)
}
