//! Measuring the store, and taking back the space that nothing needs.

use std::collections::BTreeSet;

use flynn_driver::{LogError, RunId};
use heed::RoTxn;

use crate::environment::Environment;
use crate::marks::Marks;
use crate::rewrite::{Filter, rewrite};
use crate::tables::{TABLES, Table, Tables};
use crate::{Store, objects, refusal, rows};

/// Where a store's space goes. The log, the blobs and the snapshots are counted in whole pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of runs, erased ones included.
    pub runs: u64,
    /// The size of the data file.
    pub file_bytes: u64,
    /// Events, seals, summaries and labels.
    pub log_bytes: u64,
    /// The long texts of events.
    pub blob_bytes: u64,
    /// Objects, pins and indexes.
    pub snapshot_bytes: u64,
    /// An estimate of what [`Store::collect`] would free: unreachable objects and blobs, indexes, and
    /// free pages.
    pub reclaimable_bytes: u64,
}

impl Store {
    /// Measures the store, and what [`collect`](Self::collect) would free. It changes nothing.
    pub fn usage(&self, dropping: &[RunId]) -> Result<Usage, LogError> {
        let usage = self.lmdb.inspect(|txn, environment| {
            measure(txn, environment, &self.mark(txn, environment, dropping)?)
        });
        usage.map_err(|cause| self.explain(cause))
    }

    /// Drops the snapshots of the runs in `dropping` and of those that never started, then whatever
    /// nothing needs, and packs the file. No run or event is removed. A run keeps its snapshots while a
    /// fork that keeps its own descends from it. Fails with [`LogError::Busy`] if one of `dropping` is
    /// working.
    ///
    /// This writes the whole store afresh, so it needs room for a copy, and writers wait for it.
    pub fn collect(&self, dropping: &[RunId]) -> Result<(), LogError> {
        // Holding the leases could take more descriptors than a process has. Finding them free inside
        // the rewrite is as good, since `lease` does not return before it has had the write lock.
        let check_idle = || dropping.iter().try_for_each(|run| self.leases.take(*run).map(drop));
        // Also beforehand, so that a refusal does not wait for a scan.
        check_idle()?;
        rewrite(self, |txn, environment| {
            check_idle().map_err(refusal)?;
            self.mark(txn, environment, dropping)
        })
    }

    fn mark(
        &self,
        txn: &RoTxn<'_>,
        environment: &Environment,
        dropping: &[RunId],
    ) -> heed::Result<Marks> {
        let tables = &environment.tables;
        let dropping = dropping.iter().copied().collect();
        let inherited = ancestors_of_others(txn, tables, &dropping)?;
        let mut unpinned = BTreeSet::new();
        for owner in owners(txn, tables)? {
            let keeps_pins = match rows::run_id(owner) {
                Ok(run) if dropping.contains(&run) => inherited.contains(&run),
                Ok(run) => tables.has(txn, Table::Heads, owner)? || self.leases.is_held(run),
                Err(_) => false,
            };
            if !keeps_pins {
                unpinned.insert(owner.to_vec());
            }
        }
        Marks::new(txn, environment, &self.cipher, unpinned, None)
    }
}

/// The ids of the runs that have pins.
fn owners<'a>(txn: &'a RoTxn<'_>, tables: &Tables) -> heed::Result<BTreeSet<&'a [u8]>> {
    let mut owners = BTreeSet::new();
    for row in tables[Table::Pins].iter(txn)? {
        owners.extend(objects::split_key(row?.0).map(|(owner, _)| owner));
    }
    Ok(owners)
}

/// The runs whose snapshots are named in the history of a fork that is not in `dropping`.
fn ancestors_of_others(
    txn: &RoTxn<'_>,
    tables: &Tables,
    dropping: &BTreeSet<RunId>,
) -> heed::Result<BTreeSet<RunId>> {
    let parents = tables.parents(txn)?;
    let mut ancestors = BTreeSet::new();
    for mut run in parents.keys().filter(|fork| !dropping.contains(fork)) {
        while let Some(parent) = parents.get(run)
            && ancestors.insert(*parent)
        {
            run = parent;
        }
    }
    Ok(ancestors)
}

fn measure(txn: &RoTxn<'_>, environment: &Environment, marks: &Marks) -> heed::Result<Usage> {
    let Environment { env, tables } = environment;
    let (runs, file_bytes) = (tables[Table::Order].len(txn)?, env.real_disk_size()?);
    let mut usage = Usage { runs, file_bytes, reclaimable_bytes: file_bytes, ..Usage::default() };
    for &(table, _) in TABLES {
        let stat = tables[table].stat(txn)?;
        let pages = stat.branch_pages + stat.leaf_pages + stat.overflow_pages;
        let bytes = pages as u64 * u64::from(stat.page_size);
        *match table {
            Table::Blobs => &mut usage.blob_bytes,
            Table::Objects | Table::Lots | Table::Pins | Table::Indexes => {
                &mut usage.snapshot_bytes
            }
            _ => &mut usage.log_bytes,
        } += bytes;
        let kept = bytes as f64 * share_kept(txn, tables, table, marks)?;
        usage.reclaimable_bytes = usage.reclaimable_bytes.saturating_sub(kept as u64);
    }
    Ok(usage)
}

/// By the size of the rows.
fn share_kept(txn: &RoTxn<'_>, tables: &Tables, table: Table, marks: &Marks) -> heed::Result<f64> {
    let (mut kept, mut all) = (0, 0);
    for row in tables[table].iter(txn)? {
        let (key, row) = row?;
        all += key.len() + row.len();
        kept += marks.apply(table, key, row)?.map_or(0, |row| key.len() + row.len());
    }
    Ok(kept as f64 / all.max(1) as f64)
}
