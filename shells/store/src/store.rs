//! The [`Log`] on disk, and the ways to find a run in it.

use std::fs::{DirBuilder, File};
use std::io;
use std::ops::Bound;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use flynn_driver::{Batch, Digest, Entry, Keys, Lease, Log, LogError, RunId, Seal, Summary};
use heed::{RoTxn, RwTxn};
use sha2::{Digest as _, Sha256};

use crate::blobs::Zstd;
use crate::failure;
use crate::keys::KeyFolder;
use crate::lease::Leases;
use crate::lmdb::{Lmdb, Table};
use crate::rows::{self, Head};

const FORMAT_KEY: &[u8] = b"format";
const FORMAT: &[u8] = b"1";
/// The key, among the workspaces' keys in `latest`, of the latest run of all.
const ANYWHERE: &[u8] = b"*";

/// Runs on disk. Open a folder once in a process, and share the store.
pub struct Store {
    folder: PathBuf,
    lmdb: Lmdb,
    /// Run id to [`Head`].
    heads: Table,
    /// Run number to run id.
    order: Table,
    /// The digest of a workspace's path to the id of the run that last took a step there.
    latest: Table,
    /// Run number and `seq` to entry.
    entries: Table,
    /// Run number and a count from zero to the seal of a stop that the run went on from.
    seals: Table,
    /// Digest to compressed content.
    blobs: Table,
    zstd: Zstd,
    leases: Leases,
}

impl Store {
    /// Opens the store in `folder`, making it, readable by its owner alone, if it is not there.
    pub fn open(folder: &Path) -> Result<Self, LogError> {
        Self::try_open(folder).map_err(|cause| failure(folder, &cause))
    }

    fn try_open(folder: &Path) -> heed::Result<Self> {
        let leases = folder.join("leases");
        DirBuilder::new().recursive(true).mode(0o700).create(&leases)?;
        let names = ["meta", "heads", "order", "latest", "entries", "seals", "blobs"];
        let (lmdb, [meta, heads, order, latest, entries, seals, blobs]) =
            Lmdb::open(folder, names)?;
        match lmdb.read(|txn| Ok(meta.get(txn, FORMAT_KEY)?.map(|format| format == FORMAT)))? {
            Some(true) => {}
            Some(false) => {
                return Err(io::Error::other("a newer version of flynn wrote this store").into());
            }
            None => {
                // LMDB syncs its file, but not the folders that name it.
                for folder in folder.canonicalize()?.ancestors().take(2) {
                    File::open(folder)?.sync_all()?;
                }
                lmdb.write(|txn| meta.put(txn, FORMAT_KEY, FORMAT))?;
            }
        }
        let (folder, zstd, leases) = (folder.into(), Zstd::default(), Leases(leases));
        Ok(Self { folder, lmdb, heads, order, latest, entries, seals, blobs, zstd, leases })
    }

    /// The number of runs.
    pub fn count(&self) -> Result<u64, LogError> {
        self.read(|txn| self.order.len(txn))
    }

    /// Up to `most` runs, the newest first.
    pub fn newest(&self, most: usize) -> Result<Vec<RunId>, LogError> {
        self.read(|txn| self.order.rev_iter(txn)?.take(most).map(|row| run_id(row?.1)).collect())
    }

    /// Up to `most` runs whose id starts with `prefix`.
    pub fn starting_with(&self, prefix: &str, most: usize) -> Result<Vec<RunId>, LogError> {
        if !(1..=RunId::DIGITS).contains(&prefix.len()) {
            return Ok(Vec::new());
        }
        self.read(|txn| {
            self.heads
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
        self.read(|txn| self.latest.get(txn, key)?.map(run_id).transpose())
    }

    /// Where its keys are kept.
    pub fn key_folder(&self) -> KeyFolder {
        KeyFolder(self.folder.join("keys"))
    }

    /// Whether a process holds the run's lease.
    pub fn is_leased(&self, run: RunId) -> bool {
        self.leases.is_held(run)
    }

    fn read<T>(&self, work: impl Fn(&RoTxn<'_>) -> heed::Result<T>) -> Result<T, LogError> {
        self.lmdb.read(work).map_err(|cause| failure(&self.folder, &cause))
    }

    fn head(&self, txn: &RoTxn<'_>, run: RunId) -> heed::Result<Option<Head>> {
        let row = self.heads.get(txn, run.to_string().as_bytes())?;
        let damaged = || io::Error::other(format!("the summary of run {run} is damaged")).into();
        row.map(|row| Head::from_row(row).ok_or_else(damaged)).transpose()
    }

    /// Returns false, having written nothing, if the stream does not end where `batch` expects.
    fn put(&self, txn: &mut RwTxn<'_>, batch: &Batch, packed: &[Vec<u8>]) -> heed::Result<bool> {
        let summary = batch.summary.clone();
        let id = summary.run.to_string().into_bytes();
        let earlier = self.head(txn, summary.run)?;
        if earlier.as_ref().map_or(0, |head| head.summary.seq) != batch.after {
            return Ok(false);
        }
        let (number, earlier_seals) = match earlier {
            Some(head) if head.summary.status.is_some() => {
                let (number, place) = (head.number, head.earlier_seals);
                let row = rows::seal_to_row(&head.into_seal());
                self.seals.put(txn, &rows::key(number, place), &row)?;
                (number, place + 1)
            }
            Some(head) => (head.number, head.earlier_seals),
            None => {
                let number = self.order.len(txn)?;
                self.order.put(txn, &number.to_be_bytes(), &id)?;
                (number, 0)
            }
        };
        for key in [ANYWHERE, &Sha256::digest(&summary.workspace)] {
            put_if_different(self.latest, txn, key, &id)?;
        }
        for (blob, packed) in batch.blobs.iter().zip(packed) {
            put_if_different(self.blobs, txn, &blob.digest, packed)?;
        }
        for (seq, entry) in (batch.after + 1..).zip(&batch.entries) {
            self.entries.put(txn, &rows::key(number, seq), &rows::entry_to_row(entry))?;
        }
        let head = Head { number, earlier_seals, summary, checkpoint: batch.checkpoint.clone() };
        self.heads.put(txn, &id, &head.to_row()?)?;
        Ok(true)
    }
}

impl Log for Store {
    fn lease(&self, run: RunId) -> Result<Lease, LogError> {
        let lease = self.leases.take(run)?;
        // A writer that dies at the very end of a commit leaves it hidden from readers until the next
        // write transaction begins. The new owner must see it.
        self.lmdb.write(|_| Ok(())).map_err(|cause| failure(&self.folder, &cause))?;
        Ok(lease)
    }

    fn append(&self, batch: Batch) -> Result<(), LogError> {
        // Compressed first, because every process waits for the one write transaction.
        let packed: io::Result<Vec<_>> =
            batch.blobs.iter().map(|blob| self.zstd.pack(&blob.content)).collect();
        let packed = packed.map_err(LogError::storage)?;
        match self.lmdb.write(|txn| self.put(txn, &batch, &packed)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(LogError::Conflict(batch.summary.run)),
            Err(cause) => Err(failure(&self.folder, &cause)),
        }
    }

    fn keys(&self) -> Result<Keys, LogError> {
        self.key_folder().load()
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        self.read(|txn| Ok(self.head(txn, run)?.map(|head| head.summary)))
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        let entries: Vec<Option<Entry>> = self.read(|txn| {
            let Some(Head { number, .. }) = self.head(txn, run)? else { return Ok(Vec::new()) };
            let (first, last) = (rows::key(number, from), rows::key(number, u64::MAX));
            let range = (Bound::Included(&first[..]), Bound::Included(&last[..]));
            self.entries
                .range(txn, &range)?
                .take(most)
                .map(|row| Ok(rows::entry_from_row(row?.1)))
                .collect()
        })?;
        let damaged =
            |seq| LogError::Damaged { run, seq, why: "it does not match its checksum".into() };
        (from..).zip(entries).map(|(seq, entry)| entry.ok_or_else(|| damaged(seq))).collect()
    }

    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError> {
        let damaged = || io::Error::other(format!("a seal of run {run} is damaged"));
        self.read(|txn| {
            let Some(head) = self.head(txn, run)? else { return Ok(Vec::new()) };
            let mut seals = Vec::new();
            for place in 0..head.earlier_seals {
                let row = self.seals.get(txn, &rows::key(head.number, place))?;
                seals.push(row.and_then(rows::seal_from_row).ok_or_else(damaged)?);
            }
            seals.push(head.into_seal());
            Ok(seals)
        })
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        self.read(|txn| {
            Ok(self.blobs.get(txn, digest)?.map(|packed| self.zstd.unpack(packed)).transpose()?)
        })
    }
}

/// Spares the commit a page that would not change.
fn put_if_different(
    table: Table,
    txn: &mut RwTxn<'_>,
    key: &[u8],
    value: &[u8],
) -> heed::Result<()> {
    if table.get(txn, key)? == Some(value) { Ok(()) } else { table.put(txn, key, value) }
}

fn run_id(bytes: &[u8]) -> heed::Result<RunId> {
    let id = String::from_utf8_lossy(bytes).parse();
    id.map_err(|_| io::Error::other("the index of runs is damaged").into())
}
