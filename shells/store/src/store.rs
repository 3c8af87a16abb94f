//! The [`Log`] on disk, and the ways to find a run in it.

use std::fs::DirBuilder;
use std::io;
use std::ops::Bound;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use flynn_driver::{Batch, Digest, Entry, Inbox, Keys, Lease, Log, LogError, RunId, Seal, Summary};
use flynn_tree::Archive;
use heed::{RoTxn, RwTxn};
use sha2::{Digest as _, Sha256};

use crate::append::put;
use crate::blobs::Zstd;
use crate::cipher::LazyCipher;
use crate::erasure::Erasure;
use crate::keys::KeyFolder;
use crate::lease::Leases;
use crate::lmdb::Lmdb;
use crate::locks::Locks;
use crate::rewrite::rewrite;
use crate::rows::{self, run_id};
use crate::tables::{ANYWHERE, Table, Tables};
use crate::{explain, failure, refusal};

/// Runs on disk. Open a folder once in a process, and share the store.
pub struct Store {
    folder: PathBuf,
    pub(crate) lmdb: Lmdb,
    pub(crate) zstd: Zstd,
    pub(crate) cipher: LazyCipher,
    pub(crate) leases: Leases,
    pub(crate) locks: Locks,
}

impl Store {
    /// Opens the store in `folder`, making it, readable by its owner alone, if it is not there.
    pub fn open(folder: &Path) -> Result<Self, LogError> {
        Self::try_open(folder).map_err(|cause| failure(folder, &cause))
    }

    fn try_open(folder: &Path) -> heed::Result<Self> {
        let (leases, locks) = (Leases(folder.join("leases")), Locks(folder.join("locks")));
        for folder in [&leases.0, &locks.0] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let lmdb = Lmdb::open(folder)?;
        let cipher = LazyCipher::new(KeyFolder::of(folder));
        Ok(Self { folder: folder.into(), lmdb, zstd: Zstd::default(), cipher, leases, locks })
    }

    /// The number of runs.
    pub fn count(&self) -> Result<u64, LogError> {
        self.read(|txn, tables| tables[Table::Order].len(txn))
    }

    /// Up to `most` runs, the newest first.
    pub fn newest(&self, most: usize) -> Result<Vec<RunId>, LogError> {
        self.read(|txn, tables| {
            tables[Table::Order].rev_iter(txn)?.take(most).map(|row| run_id(row?.1)).collect()
        })
    }

    /// Up to `most` runs whose id starts with `prefix`.
    pub fn starting_with(&self, prefix: &str, most: usize) -> Result<Vec<RunId>, LogError> {
        if !(1..=RunId::DIGITS).contains(&prefix.len()) {
            return Ok(Vec::new());
        }
        self.read(|txn, tables| {
            tables[Table::Heads]
                .prefix_iter(txn, prefix.as_bytes())?
                .take(most)
                .map(|row| run_id(row?.0))
                .collect()
        })
    }

    /// The run that last took a step in `workspace`, or anywhere.
    pub fn latest(&self, workspace: Option<&str>) -> Result<Option<RunId>, LogError> {
        let key = workspace.map(Sha256::digest);
        let key = key.as_ref().map_or(ANYWHERE, |key| key);
        self.read(|txn, tables| tables[Table::Latest].get(txn, key)?.map(run_id).transpose())
    }

    /// Where its keys are kept.
    pub fn key_folder(&self) -> KeyFolder {
        KeyFolder::of(&self.folder)
    }

    /// Whether a process holds the run's lease.
    pub fn is_leased(&self, run: RunId) -> bool {
        self.leases.is_held(run)
    }

    /// Removes the run's content from the store's files: its bodies, its salts, the texts of its summary,
    /// its label, and every blob and snapshot object that no other run needs. Its envelopes and seals
    /// stay, and it still lists.
    /// It fails with [`LogError::Forked`] until the run's forks are erased.
    ///
    /// This writes the whole store afresh, so it needs room for a copy, and writers wait for it.
    pub fn erase(&self, run: RunId) -> Result<(), LogError> {
        let _lease = self.lease(run)?;
        // The head is not decoded, since a damaged run can be erased too.
        let id = run.to_string().into_bytes();
        if self.read(|txn, tables| Ok(tables[Table::Heads].get(txn, &id)?.is_none()))? {
            return Err(LogError::NotFound(run));
        }
        rewrite(self, |txn, environment| Erasure::plan(txn, environment, &self.cipher, run))?;
        self.locks.remove_idle_workspaces().map_err(|cause| self.explain(cause))
    }

    pub(crate) fn read<T>(
        &self,
        work: impl Fn(&RoTxn<'_>, &Tables) -> heed::Result<T>,
    ) -> Result<T, LogError> {
        self.lmdb.read(work).map_err(|cause| self.explain(cause))
    }

    pub(crate) fn write(
        &self,
        work: impl Fn(&mut RwTxn<'_>, &Tables) -> heed::Result<()>,
    ) -> Result<(), LogError> {
        self.lmdb.write(work).map_err(|cause| self.explain(cause))
    }

    pub(crate) fn explain(&self, cause: impl Into<heed::Error>) -> LogError {
        explain(&self.folder, cause.into())
    }
}

impl Log for Store {
    fn lease(&self, run: RunId) -> Result<Lease, LogError> {
        let lease = self.leases.take(run)?;
        // A writer that dies at the very end of a commit leaves it hidden from readers until the next
        // write transaction begins. The new owner must see it.
        self.write(|_, _| Ok(()))?;
        Ok(lease)
    }

    fn append(&self, batch: Batch) -> Result<(), LogError> {
        // Compressed first, because every process waits for the one write transaction.
        let packed: io::Result<Vec<_>> =
            batch.blobs.iter().map(|blob| self.zstd.pack(&blob.content)).collect();
        let packed = packed.map_err(LogError::storage)?;
        self.write(|txn, tables| put(txn, tables, &batch, &packed))
    }

    fn keys(&self) -> Result<Keys, LogError> {
        self.key_folder().load()
    }

    fn archive(&self) -> Option<&dyn Archive> {
        Some(self)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        self.read(|txn, tables| Ok(tables.head(txn, run)?.map(|head| head.summary)))
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        let damaged = |seq| {
            refusal(LogError::Damaged { run, seq, why: "it does not match its checksum".into() })
        };
        self.read(|txn, tables| {
            let Some(head) = tables.head(txn, run)? else { return Ok(Vec::new()) };
            // What a fork inherits is stored with its ancestors.
            let from = from.max(head.summary.inherited() + 1);
            let (first, last) = (rows::key(head.number, from), rows::key(head.number, u64::MAX));
            let range = (Bound::Included(&first[..]), Bound::Included(&last[..]));
            (from..=u64::MAX)
                .zip(tables[Table::Entries].range(txn, &range)?.take(most))
                .map(|(seq, row)| rows::entry_from_row(row?.1).ok_or_else(|| damaged(seq)))
                .collect()
        })
    }

    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError> {
        let damaged = || io::Error::other(format!("a seal of run {run} is damaged"));
        self.read(|txn, tables| {
            let Some(head) = tables.head(txn, run)? else { return Ok(Vec::new()) };
            let mut seals = Vec::new();
            for place in 0..head.earlier_seals {
                let row = tables[Table::Seals].get(txn, &rows::key(head.number, place))?;
                seals.push(row.and_then(rows::seal_from_row).ok_or_else(damaged)?);
            }
            seals.push(head.into_seal());
            Ok(seals)
        })
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        let found = self.lmdb.find(|txn, tables| {
            Ok(tables[Table::Blobs]
                .get(txn, digest)?
                .map(|packed| self.zstd.unpack(packed))
                .transpose()?)
        });
        found.map_err(|cause| self.explain(cause))
    }
}
