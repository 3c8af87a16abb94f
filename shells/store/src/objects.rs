//! How snapshots lie in the tables.
//!
//! Ids are random. Keyed by id alone, each object of a transaction would dirty a page of its own and
//! leave it half empty. So objects are appended in lots, and a table of small rows says which lot.

use std::collections::BTreeMap;

use flynn_driver::RunId;
use flynn_tree::{Error, ObjectId};
use heed::{PutFlags, RoTxn, RwTxn};

use crate::blobs::Zstd;
use crate::cipher::{Cipher, LazyCipher};
use crate::tables::{Table, Tables};

/// Packed objects, in the order in which they are written.
pub(crate) type Lot = BTreeMap<ObjectId, Vec<u8>>;

/// Stores those that are not there yet.
pub(crate) fn put(
    txn: &mut RwTxn<'_>,
    tables: &Tables,
    cipher: &Cipher,
    lot: &Lot,
) -> heed::Result<()> {
    cipher.claim(txn, tables)?;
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

/// The object, if it is there. The outer error is the store's or its key's, and the inner one is damage.
pub(crate) fn find(
    txn: &RoTxn<'_>,
    tables: &Tables,
    zstd: &Zstd,
    cipher: &LazyCipher,
    id: ObjectId,
) -> heed::Result<Option<flynn_tree::Result<Vec<u8>>>> {
    let Some(number) = tables[Table::Lots].get(txn, &id.0)? else { return Ok(None) };
    let packed = tables[Table::Objects].get(txn, &[number, &id.0].concat())?;
    packed.map(|packed| Ok(unpack(zstd, cipher.get(txn, tables)?, id, packed.into()))).transpose()
}

pub(crate) fn pack(
    zstd: &Zstd,
    cipher: &Cipher,
    id: ObjectId,
    content: &[u8],
) -> flynn_tree::Result<Vec<u8>> {
    zstd.pack(content).and_then(|bytes| cipher.encrypt(id, bytes)).map_err(Error::other)
}

pub(crate) fn unpack(
    zstd: &Zstd,
    cipher: &Cipher,
    id: ObjectId,
    mut packed: Vec<u8>,
) -> flynn_tree::Result<Vec<u8>> {
    let content = cipher.decrypt(id, &mut packed).and_then(|bytes| zstd.unpack(bytes).ok());
    content.ok_or(Error::Damaged(id))
}

/// The key that pins `tree` to `owner`.
pub(crate) fn pin(owner: RunId, tree: ObjectId) -> Vec<u8> {
    [owner.to_string().as_bytes(), &tree.0].concat()
}

/// The key of a pin, an object or its lot: what comes before the id at its end, and that id.
pub(crate) fn split_key(key: &[u8]) -> Option<(&[u8], ObjectId)> {
    key.split_last_chunk().map(|(before, id)| (before, ObjectId(*id)))
}
