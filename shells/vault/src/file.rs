//! The vault's file. The index and the values that are not in the keychain share it, so that one rename
//! changes them together.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::seal::{Header, Sealed};
use crate::{Error, Keeper};

const VERSION: u32 = 1;
const NAME: &str = "secrets.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Contents {
    version: u32,
    /// Present while a secret is sealed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seal: Option<Header>,
    pub(crate) secrets: BTreeMap<String, Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Keychain,
    Sealed(Sealed),
    Plain(Zeroizing<String>),
}

impl Entry {
    pub(crate) fn keeper(&self) -> Keeper {
        match self {
            Self::Keychain => Keeper::Keychain,
            Self::Sealed(_) => Keeper::SealedFile,
            Self::Plain(_) => Keeper::PlainFile,
        }
    }
}

/// The folder that holds the file.
pub(crate) struct Folder(pub(crate) PathBuf);

impl Folder {
    /// Needs no lock, since the file is only ever replaced whole.
    pub(crate) fn read(&self) -> Result<Contents, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = match fs::read(self.0.join(NAME)) {
            Ok(bytes) => Zeroizing::new(bytes),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return Ok(Contents { version: VERSION, seal: None, secrets: BTreeMap::new() });
            }
            Err(cause) => return Err(self.error(cause)),
        };
        // The parser's own message can quote a value.
        let damaged = |cause: serde_json::Error| {
            self.error(format!("it is damaged at line {}; repair or remove it", cause.line()))
        };
        match serde_json::from_slice(&bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(&bytes).map_err(damaged),
            _ => Err(self.error("another version of flynn wrote it")),
        }
    }

    /// Runs `work` while no other thread or process changes the vault.
    pub(crate) fn locked<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let lock = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let folder = File::open(&self.0)?;
            folder.lock().map(|()| folder)
        };
        let folder = lock().map_err(|cause| self.error(cause))?;
        let result = work();
        // Not left to the close: a process forked meanwhile would hold the lock on.
        _ = folder.unlock();
        result
    }

    /// Only inside [`locked`](Self::locked).
    pub(crate) fn write(&self, mut contents: Contents) -> Result<(), Error> {
        // With the last sealed secret goes the passphrase, so a forgotten one can be replaced.
        if !contents.secrets.values().any(|entry| matches!(entry, Entry::Sealed(_))) {
            contents.seal = None;
        }
        let bytes = Zeroizing::new(serde_json::to_vec_pretty(&contents).map_err(Error::other)?);
        replace(&self.0.join(NAME), &bytes).map_err(|cause| self.error(cause))
    }

    /// What the keychain calls a secret of this vault, which must exist.
    pub(crate) fn account(&self, name: &str) -> Result<String, Error> {
        let folder = self.0.canonicalize().map_err(|cause| self.error(cause))?;
        // Escaped, since a lossy path could be another folder's too.
        Ok(format!("{name} in {}", folder.as_os_str().as_encoded_bytes().escape_ascii()))
    }

    pub(crate) fn error(&self, why: impl ToString) -> Error {
        Error::File { path: self.0.join(NAME), why: why.to_string() }
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_extension("new");
    // A leftover would keep its own mode.
    _ = fs::remove_file(&staged);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&staged)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written
        .and_then(|()| fs::rename(&staged, path))
        .inspect_err(|_| _ = fs::remove_file(&staged))?;
    // The vault's folder may be new too.
    path.canonicalize()?.ancestors().skip(1).take(2).try_for_each(|it| File::open(it)?.sync_all())
}
