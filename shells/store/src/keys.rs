//! The key that seals a store's runs, the public keys whose seals it believes, and its snapshots' key.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use flynn_driver::{Keys, LogError};
use flynn_verify::{PublicKey, SecretKey};
use zeroize::Zeroizing;

use crate::failure;

/// The signing key, in hexadecimal.
const SECRET: &str = "secret";
/// The key that encrypts snapshots, in hexadecimal.
const SNAPSHOTS: &str = "snapshots";
/// Has an empty file named after each other trusted key.
const TRUSTED: &str = "trusted";

type KeyBytes = Zeroizing<[u8; 32]>;

/// A store's keys, in a folder that only its owner can read.
#[derive(Clone, Debug)]
pub struct KeyFolder(PathBuf);

impl KeyFolder {
    pub(crate) fn of(store: &Path) -> Self {
        Self(store.join("keys"))
    }

    /// The keys. The signing key is made if there is none.
    pub fn load(&self) -> Result<Keys, LogError> {
        self.try_load().map_err(|cause| failure(&self.0, &cause))
    }

    /// Destroys the signing key and makes another. The old one's seals are still believed.
    pub fn rotate(&self) -> Result<(), LogError> {
        self.change(|| {
            self.secret()?.map(|old| self.add_trusted(old.public())).transpose()?;
            self.make_secret().map(drop)
        })
    }

    /// Believes the seals of `key`, as for runs that came from another machine.
    pub fn trust(&self, key: PublicKey) -> Result<(), LogError> {
        self.change(|| self.add_trusted(key))
    }

    /// Stops believing the seals of a key other than the signing one. Returns whether they were.
    pub fn distrust(&self, key: PublicKey) -> Result<bool, LogError> {
        let folder = self.0.join(TRUSTED);
        self.change(|| {
            let removed = if_found(fs::remove_file(folder.join(key.to_string())))?;
            removed.map(|()| sync(&folder)).transpose().map(|removed| removed.is_some())
        })
    }

    /// The snapshots' key, if there is one.
    pub(crate) fn snapshot_key(&self) -> io::Result<Option<KeyBytes>> {
        self.read(SNAPSHOTS, "restore it, or remove it if the snapshots can be given up")
    }

    /// The snapshots' key, which is made if there is none.
    pub(crate) fn ensure_snapshot_key(&self) -> io::Result<KeyBytes> {
        // Locked even to read, since a key that has just appeared may not be durable yet.
        self.locked(|| self.snapshot_key()?.map_or_else(|| self.make(SNAPSHOTS), Ok))
    }

    fn try_load(&self) -> io::Result<Keys> {
        let secret = match self.secret()? {
            Some(secret) => secret,
            None => self.locked(|| self.secret()?.map_or_else(|| self.make_secret(), Ok))?,
        };
        let mut others = Vec::new();
        for file in if_found(fs::read_dir(self.0.join(TRUSTED)))?.into_iter().flatten() {
            others
                .extend(file?.file_name().to_str().and_then(|name| name.parse::<PublicKey>().ok()));
        }
        others.retain(|key| *key != secret.public());
        others.sort_by_key(PublicKey::to_string);
        let mut keys = Keys::from(secret);
        keys.trusted.0.extend(others.into_iter().map(Into::into));
        Ok(keys)
    }

    fn secret(&self) -> io::Result<Option<SecretKey>> {
        let secret = self.read(SECRET, "restore it, or remove it to get a new key")?;
        Ok(secret.map(|secret| SecretKey::from_bytes(&secret)))
    }

    fn make_secret(&self) -> io::Result<SecretKey> {
        self.make(SECRET).map(|secret| SecretKey::from_bytes(&secret))
    }

    fn read(&self, name: &str, advice: &str) -> io::Result<Option<KeyBytes>> {
        let Some(text) = if_found(fs::read(self.0.join(name)))?.map(Zeroizing::new) else {
            return Ok(None);
        };
        let mut key = Zeroizing::new([0; 32]);
        hex::decode_to_slice(text.trim_ascii(), &mut *key).map_err(|_| {
            io::Error::other(format!("`{name}` is not 64 hexadecimal digits; {advice}"))
        })?;
        Ok(Some(key))
    }

    /// The key is durable before it is used.
    fn make(&self, name: &str) -> io::Result<KeyBytes> {
        let mut key = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *key).map_err(|cause| io::Error::other(cause.to_string()))?;
        let staged = self.0.join(format!("{name}.new"));
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&staged)?;
        writeln!(file, "{}", *Zeroizing::new(hex::encode(*key)))?;
        file.sync_all()?;
        fs::rename(staged, self.0.join(name))?;
        self.0.ancestors().take(2).try_for_each(sync)?;
        Ok(key)
    }

    fn add_trusted(&self, key: PublicKey) -> io::Result<()> {
        let folder = self.0.join(TRUSTED);
        fs::create_dir_all(&folder)?;
        File::create(folder.join(key.to_string()))?;
        folder.ancestors().take(2).try_for_each(sync)
    }

    fn change<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, LogError> {
        self.locked(work).map_err(|cause| failure(&self.0, &cause))
    }

    /// Of two keys made at once, one would be lost after it had signed.
    fn locked<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = File::open(&self.0)?;
        folder.lock()?;
        // Not left to the close: a process forked meanwhile would hold the lock on.
        let result = work();
        folder.unlock()?;
        result
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
