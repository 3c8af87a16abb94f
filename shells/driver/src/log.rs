//! What the driver needs of storage.

use std::any::Any;
use std::error::Error;
use std::path::Path;

use flynn_tree::Archive;
use flynn_verify::{Failure, Keyring, SecretKey};

use crate::{Blob, Digest, Entry, Inbox, RunId, Summary};

/// Append-only streams of entries, one for each run, and the blobs that they name.
///
/// An implementation stores bytes and need not understand them. The driver checks bodies and blobs
/// against their digests on every read, and envelopes against the seal before it adds to a run.
pub trait Log: Send + Sync {
    /// Makes the caller the run's only writer, or fails with [`LogError::Busy`]. The run need not
    /// exist. A lease must free itself when its holder dies.
    fn lease(&self, run: RunId) -> Result<Lease, LogError>;

    /// Stores the whole batch durably, or none of it. Fails with [`LogError::Conflict`] unless the
    /// stream ends at [`Batch::after`].
    fn append(&self, batch: Batch) -> Result<(), LogError>;

    /// The summary from the run's latest batch.
    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError>;

    /// Up to `most` of the run's own entries, from the one whose `seq` is `from`.
    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError>;

    /// The seal of the run's latest batch, after those of the earlier batches at which it had
    /// stopped, which are the ones whose summary has a status.
    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError>;

    /// The content of a blob.
    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError>;

    /// The keys of this log's seals. They must last as long as its runs do.
    fn keys(&self) -> Result<Keys, LogError>;

    /// Where snapshots of a run's files are kept. With none, no snapshots are taken.
    fn archive(&self) -> Option<&dyn Archive> {
        None
    }

    /// Where other processes leave letters for a run. With none, a run is reached only in its own process.
    fn inbox(&self) -> Option<&dyn Inbox> {
        None
    }

    /// The folder that holds the log, if any. It is hidden from commands and file tools.
    fn folder(&self) -> Option<&Path> {
        None
    }
}

/// The key that seals new steps, and those whose seals are believed.
#[derive(Clone, Debug)]
pub struct Keys {
    /// Signs.
    pub secret: SecretKey,
    /// Has that key's public half, and those of the keys that came before it.
    pub trusted: Keyring,
}

impl From<SecretKey> for Keys {
    fn from(secret: SecretKey) -> Self {
        Self { trusted: Keyring(vec![secret.public().into()]), secret }
    }
}

/// The right to write one run. Dropping it gives the right up.
pub type Lease = Box<dyn Any + Send + Sync>;

/// One step, ready to store.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The `seq` at which the stream must end. For a new run, it is [`Summary::inherited`].
    pub after: u64,
    /// The entries that follow it.
    pub entries: Vec<Entry>,
    /// The blobs that they name. The log may have some already.
    pub blobs: Vec<Blob>,
    /// The run, as it is after this step.
    pub summary: Summary,
    /// The signed checkpoint of the stream, as it is after this step.
    pub checkpoint: Vec<u8>,
    /// The letter that it records, which leaves the inbox with it.
    pub letter: Option<u64>,
}

/// A signed statement of what a run's first events are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seal {
    /// The last event that it covers.
    pub seq: u64,
    /// A Provetrail checkpoint.
    pub checkpoint: Vec<u8>,
}

/// Why a log could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// Someone else holds the run's lease.
    #[error("run {0} is in use by another process")]
    Busy(RunId),
    /// The log has no such run.
    #[error("there is no run {0}")]
    NotFound(RunId),
    /// The run's content is gone, so it cannot be read or continued.
    #[error("run {0} was erased; only its sealed record is left")]
    Erased(RunId),
    /// The run cannot be erased, because a fork reads its history.
    #[error("run {run} has a fork, {fork}, which needs its content; erase that first")]
    Forked {
        /// The run.
        run: RunId,
        /// One of its forks.
        fork: RunId,
    },
    /// The stream does not end where the batch expects.
    #[error("run {0} was changed by another writer")]
    Conflict(RunId),
    /// Stored bytes are not what was written.
    #[error("run {run} is damaged at event {seq}: {why}")]
    Damaged {
        /// The run.
        run: RunId,
        /// The first event that cannot be read.
        seq: u64,
        /// What is wrong with it.
        why: String,
    },
    /// The run's events are not those that a trusted key sealed.
    #[error("run {run} does not match its seal: {failure}")]
    Unsealed {
        /// The run.
        run: RunId,
        /// What is wrong.
        failure: Failure,
    },
    /// The storage failed, for instance because the disk is full.
    #[error("the log failed: {0}")]
    Storage(Box<dyn Error + Send + Sync>),
}

impl LogError {
    /// A failure of the storage itself.
    pub fn storage(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Storage(cause.into())
    }
}
