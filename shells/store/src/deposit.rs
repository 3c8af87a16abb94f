//! The objects of one snapshot, on their way into the store.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;

use flynn_driver::{Digest, LogError, RunId};
use flynn_tree::{Deposit, Error, ObjectId, Objects, Result};
use heed::RoTxn;
use sha2::{Digest as _, Sha256};

use crate::cipher::Cipher;
use crate::locks::Held;
use crate::objects::{self, Lot};
use crate::tables::{Table, Tables};
use crate::{Store, lock, rows};

/// With [`LOT_OBJECTS`], bounds a transaction's memory and the time that other writers wait for it.
const LOT_BYTES: usize = 2 << 20;
/// Each object can dirty a page of [`Table::Lots`].
const LOT_OBJECTS: usize = 2048;

/// One lot fills while the one before it is written. `writing` is locked before `filling`.
pub(crate) struct OpenDeposit<'a> {
    store: &'a Store,
    cipher: &'a Cipher,
    owner: RunId,
    filling: Mutex<Filling>,
    /// Locked during the write. A failed one leaves its objects here, since `add` has promised them.
    writing: Mutex<Lot>,
    /// Rows for [`Table::Indexes`].
    indexes: Mutex<BTreeMap<Digest, Vec<u8>>>,
    _no_rewrite: Held,
}

#[derive(Default)]
struct Filling {
    lot: Lot,
    bytes: usize,
}

impl Filling {
    fn is_full(&self) -> bool {
        self.bytes >= LOT_BYTES || self.lot.len() >= LOT_OBJECTS
    }
}

impl<'a> OpenDeposit<'a> {
    pub(crate) fn new(store: &'a Store, owner: RunId) -> Result<Self> {
        let _no_rewrite = store.locks.for_deposit().map_err(|cause| store.tree_error(cause))?;
        // This read also brings the open environment up to date, which `peek` relies on.
        let head = store.read(|txn, tables| tables.head(txn, owner)).map_err(Error::other)?;
        if head.is_some_and(|head| head.summary.erased) {
            return Err(Error::other(LogError::Erased(owner)));
        }
        // Even if nothing is added: a snapshot that cannot be read back must not pass for kept.
        let cipher =
            store.read(|txn, tables| store.cipher.get(txn, tables)).map_err(Error::other)?;
        let (filling, writing, indexes) = Default::default();
        Ok(Self { store, cipher, owner, filling, writing, indexes, _no_rewrite })
    }

    /// Writes the last lot, the pins and the indexes in one transaction, if any of that is new.
    pub(crate) fn finish(self, trees: &[ObjectId]) -> Result<()> {
        let mut pins = Vec::new();
        for &tree in trees {
            let pin = objects::pin(self.owner, tree);
            if !self.peek(|txn, tables| tables.has(txn, Table::Pins, &pin))? {
                pins.push(pin);
            }
        }
        let (mut lot, indexes) = (lock(&self.writing), lock(&self.indexes));
        lot.append(&mut lock(&self.filling).lot);
        for &tree in trees {
            // The caller may remember a tree that has been collected since.
            if !lot.contains_key(&tree) && !self.is_stored(tree)? {
                return Err(Error::Missing(tree));
            }
        }
        if lot.is_empty() && pins.is_empty() && indexes.is_empty() {
            return Ok(());
        }
        let written = self.store.write(|txn, tables| {
            objects::put(txn, tables, self.cipher, &lot)?;
            for (key, row) in &*indexes {
                tables.put_if_different(txn, Table::Indexes, key, row)?;
            }
            pins.iter().try_for_each(|pin| tables[Table::Pins].put(txn, pin, &[]))
        });
        written.map_err(Error::other)
    }

    /// Threads that outrun the disk wait here.
    fn write_if_full(&self) -> Result<()> {
        if !lock(&self.filling).is_full() {
            return Ok(());
        }
        let mut writing = lock(&self.writing);
        let mut filling = lock(&self.filling);
        if !filling.is_full() {
            return Ok(());
        }
        writing.append(&mut mem::take(&mut *filling).lot);
        drop(filling);
        self.store
            .write(|txn, tables| objects::put(txn, tables, self.cipher, &writing))
            .map_err(Error::other)?;
        writing.clear();
        Ok(())
    }

    fn is_stored(&self, id: ObjectId) -> Result<bool> {
        self.peek(|txn, tables| tables.has(txn, Table::Lots, &id.0))
    }

    fn peek<T>(&self, work: impl Fn(&RoTxn<'_>, &Tables) -> heed::Result<T>) -> Result<T> {
        self.store.lmdb.peek(work).map_err(|cause| self.store.tree_error(cause))
    }
}

impl Objects for OpenDeposit<'_> {
    /// Looks in the order in which objects move, so that one on the move is not missed.
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        let filling = lock(&self.filling).lot.get(&id).cloned();
        match filling.or_else(|| lock(&self.writing).get(&id).cloned()) {
            Some(packed) => objects::unpack(&self.store.zstd, self.cipher, id, packed).map(Some),
            None => self.store.find(id),
        }
    }
}

impl Deposit for OpenDeposit<'_> {
    fn add(&self, content: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(content);
        if lock(&self.filling).lot.contains_key(&id) || self.is_stored(id)? {
            return Ok(id);
        }
        let packed = objects::pack(&self.store.zstd, self.cipher, id, content)?;
        let mut filling = lock(&self.filling);
        filling.bytes += packed.len();
        filling.lot.insert(id, packed);
        drop(filling);
        self.write_if_full()?;
        Ok(id)
    }

    /// A damaged index is as good as none.
    fn index(&self, folder: &str) -> Result<Option<Vec<u8>>> {
        let key: Digest = Sha256::digest(folder).into();
        let unpack = |row: &[u8]| self.store.zstd.unpack(rows::checked(row)?).ok();
        if let Some(row) = lock(&self.indexes).get(&key) {
            return Ok(unpack(row));
        }
        self.peek(|txn, tables| Ok(tables[Table::Indexes].get(txn, &key)?.and_then(unpack)))
    }

    fn set_index(&self, folder: &str, index: &[u8]) -> Result<()> {
        let row = rows::with_checksum(&[&self.store.zstd.pack(index).map_err(Error::other)?]);
        lock(&self.indexes).insert(Sha256::digest(folder).into(), row);
        Ok(())
    }
}
