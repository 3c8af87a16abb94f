//! What can go wrong.

use std::path::PathBuf;

use crate::secret::MOST_NAME_BYTES;
use crate::{PASSPHRASE_VARIABLE, Secret};

/// Why a secret could not be read or kept. None holds a secret, nor a refused name, which may be one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// See [`check_name`](crate::check_name).
    #[error("a secret's name is 1 to {MOST_NAME_BYTES} letters, digits, `-`, `_` or `.`")]
    BadName,
    /// Nothing was given but white space.
    #[error("the secret is empty")]
    Empty,
    /// See [`Secret::MOST_BYTES`].
    #[error("the secret is longer than {} bytes", Secret::MOST_BYTES)]
    TooLong,
    /// It is not UTF-8, or holds a NUL.
    #[error("the secret is not UTF-8 text")]
    NotText,
    /// The user pressed Ctrl-C at a prompt.
    #[error("interrupted")]
    Interrupted,
    /// There is nobody to ask. Only this lets [`Vault::set`](crate::Vault::set) go on to a plain file.
    #[error("the vault needs its passphrase: set {PASSPHRASE_VARIABLE}, or run this in a terminal")]
    NoPassphrase,
    /// The two cannot be told apart.
    #[error("the vault's passphrase is wrong, or its header is damaged")]
    WrongPassphrase,
    /// The vault's file cannot be used, and is left as it is.
    #[error("{}: {why}", path.display())]
    File {
        /// Which file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The keychain is absent, locked or silent, or it refused.
    #[error("the keychain cannot be used: {0}")]
    Keychain(String),
    /// Anything else, in words for the user.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}
