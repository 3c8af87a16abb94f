//! How snapshots lie in the tables.
//!
//! Ids are random. Keyed by id alone, each object of a transaction would dirty a page of its own and
//! leave it half empty. So objects are appended in lots, and a table of small rows says which lot.

use std::collections::BTreeMap;

use flynn_driver::RunId;
use flynn_tree::{Error, ObjectId};
use heed::{PutFlags, RoTxn, RwTxn};

use crate::blobs::Zstd;
use crate::tables::{Table, Tables};

/// Compressed objects, in the order in which they are written.
pub(crate) type Lot = BTreeMap<ObjectId, Vec<u8>>;

/// Stores those that are not there yet.
pub(crate) fn put(txn: &mut RwTxn<'_>, tables: &Tables, lot: &Lot) -> heed::Result<()> {
    let last = tables[Table::Objects].last(txn)?.and_then(|(key, _)| key.first_chunk().copied());
    let number = last.map_or(0, |last| u64::from_be_bytes(last).wrapping_add(1)).to_be_bytes();
    for (ObjectId(id), packed) in lot {
        if tables[Table::Lots].get_or_put(txn, id, &number)?.is_none() {
            let key = [&number[..], id].concat();
            tables[Table::Objects].put_with_flags(txn, PutFlags::APPEND, &key, packed)?;
        }
    }
    Ok(())
}

/// The object, compressed.
pub(crate) fn packed<'a>(
    txn: &'a RoTxn<'_>,
    tables: &Tables,
    ObjectId(id): ObjectId,
) -> heed::Result<Option<&'a [u8]>> {
    let Some(number) = tables[Table::Lots].get(txn, &id)? else { return Ok(None) };
    tables[Table::Objects].get(txn, &[number, &id].concat())
}

pub(crate) fn unpack(zstd: &Zstd, id: ObjectId, packed: &[u8]) -> flynn_tree::Result<Vec<u8>> {
    zstd.unpack(packed).map_err(|_| Error::Damaged(id))
}

/// The key that pins `tree` to `owner`.
pub(crate) fn pin(owner: RunId, tree: ObjectId) -> Vec<u8> {
    [owner.to_string().as_bytes(), &tree.0].concat()
}

/// The key of a pin, an object or its lot: what comes before the id at its end, and that id.
pub(crate) fn split_key(key: &[u8]) -> Option<(&[u8], ObjectId)> {
    key.split_last_chunk().map(|(before, id)| (before, ObjectId(*id)))
}
