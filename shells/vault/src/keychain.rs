//! The system's keychain.

#[cfg_attr(target_os = "macos", path = "keychain/macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "keychain/secret_service.rs")]
mod system;

use std::time::Duration;

pub(crate) use system::System;

use crate::{Error, Secret};

/// Marks flynn's items.
const SERVICE: &str = "flynn";

/// Whether the keychain may put up a dialog, as to be unlocked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialog {
    Allowed,
    Never,
}

impl Dialog {
    fn patience(self) -> Duration {
        Duration::from_secs(if self == Self::Allowed { 60 } else { 2 })
    }
}

/// Every call ends in bounded time.
pub(crate) trait Keychain: Send + Sync {
    /// One answer for each account. They come together because connecting is most of the cost.
    fn get(&self, accounts: &[String], dialog: Dialog) -> Result<Vec<Option<Secret>>, Error>;

    fn put(&self, account: &str, secret: &Secret, dialog: Dialog) -> Result<(), Error>;

    /// It is no error if there is no such item.
    fn delete(&self, account: &str, dialog: Dialog) -> Result<(), Error>;
}

fn silent() -> Error {
    Error::Keychain("it did not answer in time".into())
}
