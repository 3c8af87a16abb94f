//! Secrets by name: kept in the keychain or a file, read without echo, and masked in text.

mod error;
mod file;
mod input;
mod keychain;
mod masker;
mod passphrase;
mod seal;
mod secret;
mod vault;

pub use error::Error;
pub use input::read_secret;
pub use masker::Masker;
pub use passphrase::PASSPHRASE_VARIABLE;
pub use secret::{Secret, check_name};
pub use vault::{Keeper, Vault};
