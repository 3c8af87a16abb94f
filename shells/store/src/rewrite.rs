//! Writing the store afresh through a filter. Deleting a row would not remove it: LMDB keeps old bytes
//! in its freed pages and in the slack of live ones, and its own compaction copies whole pages.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use flynn_driver::LogError;
use heed::{Error, MdbError, PutFlags, RoTxn, RwTxn};

use crate::Store;
use crate::environment::Environment;
use crate::tables::{Handle, TABLES, Table};

/// LMDB holds a transaction's pages in memory, so the copy commits after about this much.
const COMMIT_BYTES: usize = 4 << 20;

/// Decides what the new store holds.
pub(crate) trait Filter {
    /// The row to store in the place of `row`, if any.
    fn apply<'a>(
        &self,
        table: Table,
        key: &[u8],
        row: &'a [u8],
    ) -> heed::Result<Option<Cow<'a, [u8]>>>;
}

/// Replaces the store with a filtered copy. `plan` sees exactly what is copied, and may run more than
/// once. Writers wait meanwhile; readers do not.
pub(crate) fn rewrite<F: Filter>(
    store: &Store,
    plan: impl Fn(&RoTxn<'_>, &Environment) -> heed::Result<F>,
) -> Result<(), LogError> {
    let _no_deposit = store.locks.for_rewrite().map_err(|cause| store.explain(cause))?;
    let replaced = store.lmdb.replace(|txn, old, draft| copy(txn, old, &plan(txn, old)?, draft));
    replaced.map_err(|cause| store.explain(cause))
}

fn copy(
    from: &RoTxn<'_>,
    old: &Environment,
    filter: &impl Filter,
    draft: &Path,
) -> heed::Result<()> {
    if old.env.unnamed_database_stat().entries > TABLES.len() {
        let message = "a newer version of flynn added tables, which this one would lose";
        return Err(io::Error::other(message).into());
    }
    let new = Environment::open(draft, old.map_size())?;
    let (mut txn, mut pending) = (new.env.write_txn()?, 0);
    for &(table, _) in TABLES {
        // Opening wrote the format.
        new.tables[table].clear(&mut txn)?;
        for row in old.tables[table].iter(from)? {
            let (key, row) = row?;
            let Some(row) = filter.apply(table, key, row)? else { continue };
            append(new.tables[table], &mut txn, key, &row)?;
            pending += key.len() + row.len();
            if pending >= COMMIT_BYTES {
                txn.commit()?;
                (txn, pending) = (new.env.write_txn()?, 0);
            }
        }
    }
    txn.commit()
}

/// Appending fills each page, where inserting would leave it half empty.
fn append(table: Handle, txn: &mut RwTxn<'_>, key: &[u8], row: &[u8]) -> heed::Result<()> {
    match table.put_with_flags(txn, PutFlags::APPEND, key, row) {
        // A damaged key is out of order. It is kept, but not at the cost of another row.
        Err(Error::Mdb(MdbError::KeyExist)) => match table.get_or_put(txn, key, row)? {
            Some(_) => Err(io::Error::other("the store is damaged: two rows have one key").into()),
            None => Ok(()),
        },
        appended => appended,
    }
}
