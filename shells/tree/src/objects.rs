//! Content named by its digest, and what a store must offer to keep it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The SHA-256 of a file's content or of an encoded listing. It is written in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl ObjectId {
    /// The id of `content`.
    pub fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for ObjectId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut id = [0; 32];
        hex::decode_to_slice(text, &mut id)
            .map_err(|_| Error::other("a snapshot's id is not valid"))?;
        Ok(Self(id))
    }
}

/// Why a snapshot could not be read, written or restored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store does not have it.
    #[error("the snapshot is not in the store (object {0} is missing)")]
    Missing(ObjectId),
    /// Its bytes do not match its id, or are no listing.
    #[error("the snapshot is damaged (object {0})")]
    Damaged(ObjectId),
    /// The caller asked for the work to end.
    #[error("it was stopped")]
    Stopped,
    /// The store or the file system failed.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// See [`Error::Other`].
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

/// With this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Somewhere to read objects.
pub trait Objects: Send + Sync {
    /// The stored bytes, unchecked.
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>>;

    /// The object, checked against its id.
    fn get(&self, id: ObjectId) -> Result<Vec<u8>> {
        let content = self.find(id)?.ok_or(Error::Missing(id))?;
        if ObjectId::of(&content) == id { Ok(content) } else { Err(Error::Damaged(id)) }
    }
}

/// Somewhere to add objects, from many threads at once. What was added can be read back at once.
pub trait Deposit: Objects {
    /// Adds `content`, unless it is there already.
    fn add(&self, content: &[u8]) -> Result<ObjectId>;

    /// What [`set_index`](Self::set_index) last stored for this folder, if the store has kept it.
    fn index(&self, _folder: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Stores a cache for the next scan of `folder`. It may name only objects of the trees that this
    /// deposit keeps, and is dropped whenever objects are collected.
    fn set_index(&self, _folder: &str, _index: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// The right to change one folder. Dropping it, or dying, gives the right up.
pub type WorkspaceLock = Box<dyn Any + Send + Sync>;

/// A store of snapshots that many processes share.
pub trait Archive: Objects {
    /// Runs `work` once, while nothing is collected. The trees that it returns are then durable, and
    /// are kept for as long as the run `owner` keeps its snapshots. Other objects may be collected.
    fn keep(
        &self,
        owner: &str,
        work: &mut dyn FnMut(&dyn Deposit) -> Result<Vec<ObjectId>>,
    ) -> Result<()>;

    /// Takes the lock on `folder`; `None` if someone else has it.
    fn try_lock(&self, folder: &str) -> Result<Option<WorkspaceLock>>;
}

impl dyn Archive + '_ {
    /// [`keep`](Archive::keep), for work that has a result besides its trees.
    pub fn keeping<T>(
        &self,
        owner: &str,
        mut work: impl FnMut(&dyn Deposit) -> Result<(T, Vec<ObjectId>)>,
    ) -> Result<T> {
        let mut result = None;
        self.keep(owner, &mut |deposit| {
            let (value, trees) = work(deposit)?;
            result = Some(value);
            Ok(trees)
        })?;
        result.ok_or_else(|| Error::other("the store did no work"))
    }
}

/// Objects in memory, perhaps over others that it can read but never changes.
#[derive(Default)]
pub struct InMemory<'a> {
    below: Option<&'a dyn Objects>,
    added: Mutex<BTreeMap<ObjectId, Vec<u8>>>,
}

impl<'a> InMemory<'a> {
    /// For working out trees that need not be kept.
    pub fn over(below: &'a dyn Objects) -> Self {
        Self { below: Some(below), added: Mutex::default() }
    }

    fn added(&self) -> MutexGuard<'_, BTreeMap<ObjectId, Vec<u8>>> {
        self.added.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Objects for InMemory<'_> {
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        let added = self.added().get(&id).cloned();
        match (added, self.below) {
            (None, Some(below)) => below.find(id),
            (added, _) => Ok(added),
        }
    }
}

impl Deposit for InMemory<'_> {
    fn add(&self, content: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(content);
        self.added().entry(id).or_insert_with(|| content.into());
        Ok(id)
    }
}
