//! Where a user's config and runs are kept.

use std::path::PathBuf;

use flynn_store::Store;
use flynn_vault::Vault;

use crate::{Config, Error};

/// flynn's own folders. Commands and file tools cannot reach them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// Holds `config.toml`, `AGENTS.md` and `prompts/`, all optional.
    pub config: PathBuf,
    /// Holds the store.
    pub data: PathBuf,
}

impl Home {
    /// Everything in one folder.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self { config: folder.clone(), data: folder }
    }

    /// The folder in `FLYNN_HOME`, or else the platform's usual ones.
    pub fn locate() -> Result<Self, Error> {
        Self::from_variable()
            .or_else(Self::usual)
            .ok_or_else(|| Error::config("there is no home folder; set FLYNN_HOME"))
    }

    pub(crate) fn from_variable() -> Option<Self> {
        std::env::var_os("FLYNN_HOME").filter(|folder| !folder.is_empty()).map(Self::at)
    }

    pub(crate) fn usual() -> Option<Self> {
        Some(Self {
            config: dirs::config_dir()?.join("flynn"),
            data: dirs::data_dir()?.join("flynn"),
        })
    }

    /// The contents of `config.toml`, or the defaults if there is none.
    pub fn load_config(&self) -> Result<Config, Error> {
        let name = "config.toml";
        let Some(text) = self.read(name)? else { return Ok(Config::default()) };
        text.parse().map_err(|cause| {
            Error::Config(format!("{}: {cause}", self.config.join(name).display()))
        })
    }

    /// Where its secrets are kept.
    pub fn vault(&self) -> Vault {
        Vault::at(self.data.clone())
    }

    /// The folder in which flynn's listening sockets are listed.
    pub fn listeners(&self) -> PathBuf {
        self.data.join("listeners")
    }

    /// Opens the store, making it if need be.
    pub fn open_store(&self) -> Result<Store, Error> {
        Ok(Store::open(&self.data.join("store"))?)
    }

    /// An optional file of the config folder. A broken link is an error, not an absence: it must
    /// not drop the user to looser defaults.
    pub(crate) fn read(&self, name: &str) -> Result<Option<String>, Error> {
        let path = self.config.join(name);
        match path.symlink_metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            _ => flynn_workspace::read_text(&path).map(Some).map_err(Error::config),
        }
    }
}
