//! Which keeper has each secret.

#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use crate::file::{Contents, Entry, Folder};
use crate::keychain::{Dialog, Keychain, System};
use crate::passphrase::Passphrase;
use crate::seal::{Header, Key, Sealed};
use crate::{Error, Secret, check_name};

/// Where a secret's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeper {
    /// The Secret Service, or the macOS Keychain.
    Keychain,
    /// The vault's file, under a passphrase.
    SealedFile,
    /// The vault's file, as it is. Only its owner can read it.
    PlainFile,
}

impl Keeper {
    /// All of them, the safest first.
    pub const ALL: [Self; 3] = [Self::Keychain, Self::SealedFile, Self::PlainFile];

    /// What the user calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keychain => "keychain",
            Self::SealedFile => "sealed-file",
            Self::PlainFile => "plain-file",
        }
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Keeper {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let keeper = Self::ALL.into_iter().find(|keeper| keeper.name() == name);
        keeper.ok_or_else(|| Error::other("expected keychain, sealed-file or plain-file"))
    }
}

/// Secrets by name. Its calls block, and many threads and processes can share one folder.
pub struct Vault {
    folder: Folder,
    keychain: Box<dyn Keychain>,
    passphrase: Passphrase,
    /// The last key that was derived, which is slow on purpose.
    key: Mutex<Option<Key>>,
}

impl Vault {
    /// The vault in `vault` under flynn's data folder. This does no I/O.
    pub fn at(folder: PathBuf) -> Self {
        Self {
            folder: Folder(folder.join("vault")),
            keychain: Box::new(System),
            passphrase: Passphrase::default(),
            key: Mutex::default(),
        }
    }

    /// Takes the passphrase from `source`, and not from the environment or the terminal. It is asked at
    /// most once, only for a sealed secret, and is told whether the passphrase is a new one. With nobody
    /// to ask it should give [`Error::NoPassphrase`].
    pub fn passphrase(
        self,
        source: impl Fn(bool) -> Result<Secret, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { passphrase: Passphrase::from(Box::new(source)), ..self }
    }

    /// The names in order. It needs neither the passphrase nor the keychain.
    pub fn list(&self) -> Result<Vec<(String, Keeper)>, Error> {
        let secrets = self.folder.read()?.secrets;
        Ok(secrets.into_iter().map(|(name, entry)| (name, entry.keeper())).collect())
    }

    /// The secret. Only its own keeper is asked, and none for a name that is not listed.
    pub fn get(&self, name: &str) -> Result<Option<Secret>, Error> {
        let (name, contents) = (check_name(name)?, self.folder.read()?);
        match contents.secrets.get(&name) {
            None => Ok(None),
            Some(Entry::Plain(text)) => {
                Secret::new(text.as_str()).map(Some).map_err(|_| self.damaged(&name))
            }
            Some(Entry::Sealed(sealed)) => {
                let header = contents.seal.as_ref().ok_or_else(|| self.damaged(&name))?;
                self.unseal(&self.key(Some(header))?, &name, sealed).map(Some)
            }
            Some(Entry::Keychain) => {
                let mut found =
                    self.keychain.get(&[self.folder.account(&name)?], Dialog::Allowed)?;
                let lost =
                    || Error::Other(format!("`{name}` is not in the keychain; set it again"));
                found.pop().flatten().ok_or_else(lost).map(Some)
            }
        }
    }

    /// Keeps the secret, in the place of any by that name. With no `keeper`, takes the first that can be
    /// had: an unlocked keychain, the sealed file, the plain file.
    pub fn set(
        &self,
        name: &str,
        secret: &Secret,
        keeper: Option<Keeper>,
    ) -> Result<Keeper, Error> {
        let name = check_name(name)?;
        let put = |keeper, dialog| self.put(&name, secret, keeper, dialog).map(|()| keeper);
        if let Some(keeper) = keeper {
            return put(keeper, Dialog::Allowed);
        }
        match put(Keeper::Keychain, Dialog::Never) {
            Err(Error::Keychain(_)) => match put(Keeper::SealedFile, Dialog::Never) {
                Err(Error::NoPassphrase) => put(Keeper::PlainFile, Dialog::Never),
                sealed => sealed,
            },
            kept => kept,
        }
    }

    /// Returns whether there was such a secret. It needs no passphrase. If the keychain cannot be
    /// reached, the name is forgotten all the same, and the error says what is left.
    pub fn remove(&self, name: &str) -> Result<bool, Error> {
        let name = check_name(name)?;
        // Locking would make the folder.
        if !self.folder.read()?.secrets.contains_key(&name) {
            return Ok(false);
        }
        self.folder.locked(|| {
            let mut contents = self.folder.read()?;
            let Some(entry) = contents.secrets.remove(&name) else { return Ok(false) };
            let deleted = match entry {
                Entry::Keychain => {
                    self.keychain.delete(&self.folder.account(&name)?, Dialog::Allowed)
                }
                _ => Ok(()),
            };
            self.folder.write(contents)?;
            deleted.map(|()| true).map_err(|cause| {
                Error::Other(format!("`{name}` is forgotten, but still in the keychain ({cause})"))
            })
        })
    }

    /// All that can be had without asking anyone: plain secrets, those of an unlocked keychain, and
    /// sealed ones if the passphrase is in the environment or was given earlier.
    pub fn at_hand(&self) -> Vec<(String, Secret)> {
        let Ok(Contents { seal, secrets, .. }) = self.folder.read() else { return Vec::new() };
        let seal = seal.filter(|_| self.passphrase.is_at_hand());
        let key = seal.and_then(|header| self.key(Some(&header)).ok());
        let (mut found, mut names, mut accounts) = (Vec::new(), Vec::new(), Vec::new());
        for (name, entry) in secrets {
            match entry {
                Entry::Plain(text) => found.push((Secret::new(text.as_str()).ok(), name)),
                Entry::Sealed(sealed) => {
                    let secret = key.as_ref().and_then(|key| self.unseal(key, &name, &sealed).ok());
                    found.push((secret, name));
                }
                Entry::Keychain => {
                    let Ok(account) = self.folder.account(&name) else { continue };
                    accounts.push(account);
                    names.push(name);
                }
            }
        }
        if !accounts.is_empty() {
            let secrets = self.keychain.get(&accounts, Dialog::Never).unwrap_or_default();
            found.extend(secrets.into_iter().zip(names));
        }
        found.into_iter().filter_map(|(secret, name)| Some((name, secret?))).collect()
    }

    fn put(
        &self,
        name: &str,
        secret: &Secret,
        keeper: Keeper,
        dialog: Dialog,
    ) -> Result<(), Error> {
        if keeper == Keeper::SealedFile {
            // Before the lock, so that nobody waits for the typing.
            self.passphrase.get(self.folder.read()?.seal.is_none())?;
        }
        self.folder.locked(|| {
            let (mut contents, account) = (self.folder.read()?, self.folder.account(name)?);
            let entry = match keeper {
                Keeper::Keychain => {
                    self.keychain.put(&account, secret, dialog)?;
                    Entry::Keychain
                }
                Keeper::SealedFile => {
                    let key = self.key(contents.seal.as_ref())?;
                    contents.seal = Some(key.header()?);
                    Entry::Sealed(key.seal(name, secret.expose())?)
                }
                Keeper::PlainFile => Entry::Plain(secret.expose().to_owned().into()),
            };
            let old = contents.secrets.insert(name.into(), entry);
            self.folder.write(contents)?;
            if matches!(old, Some(Entry::Keychain)) && keeper != Keeper::Keychain {
                // An absent keychain is the usual reason for the move, and must not prevent it.
                _ = self.keychain.delete(&account, dialog);
            }
            Ok(())
        })
    }

    /// The key of `header`, or a new one.
    fn key(&self, header: Option<&Header>) -> Result<Key, Error> {
        let Some(header) = header else { return Key::new(&self.passphrase.get(true)?) };
        if !header.is_usable() {
            return Err(self
                .folder
                .error("its header is damaged, or from another version of flynn"));
        }
        let passphrase = self.passphrase.get(false)?;
        let mut last = self.key.lock().unwrap_or_else(PoisonError::into_inner);
        if !last.as_ref().is_some_and(|key| key.fits(header)) {
            *last = Some(Key::of(header, &passphrase)?);
        }
        last.clone().filter(|key| key.fits(header)).ok_or(Error::WrongPassphrase)
    }

    fn unseal(&self, key: &Key, name: &str, sealed: &Sealed) -> Result<Secret, Error> {
        let secret = key.open(name, sealed).and_then(|bytes| Secret::from_bytes(&bytes).ok());
        secret.ok_or_else(|| self.damaged(name))
    }

    fn damaged(&self, name: &str) -> Error {
        self.folder.error(format!("`{name}` is damaged; set it again"))
    }
}
