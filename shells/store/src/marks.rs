//! The blobs and objects that are still needed. Erasure and collection both leave out the rest.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;

use flynn_driver::Digest;
use flynn_tree::{Error, ObjectId, Objects, Reached};
use heed::{RoTxn, WithoutTls};

use crate::blobs::Zstd;
use crate::cipher::LazyCipher;
use crate::environment::Environment;
use crate::rewrite::Filter;
use crate::tables::{Table, Tables};
use crate::{lock, objects};

/// How a body begins to name a blob: CBOR for a string of 32 bytes.
const DIGEST_HEAD: [u8; 2] = [0x58, 32];

pub(crate) struct Marks {
    /// The ids of the runs that lose their pins.
    unpinned: BTreeSet<Vec<u8>>,
    objects: Reached,
    blobs: BTreeSet<Digest>,
}

impl Marks {
    /// Marks what is needed without the pins of `unpinned`, and without the entries of the run whose
    /// number is `erased`.
    pub(crate) fn new(
        txn: &RoTxn<'_>,
        environment: &Environment,
        cipher: &LazyCipher,
        unpinned: BTreeSet<Vec<u8>>,
        erased: Option<&[u8]>,
    ) -> heed::Result<Self> {
        let tables = &environment.tables;
        let own_txn = Mutex::new(environment.env.read_txn()?);
        let stored = Stored { txn: own_txn, tables, cipher, zstd: Zstd::default() };
        let mut objects = Reached::default();
        for row in tables[Table::Pins].iter(txn)? {
            if let Some((owner, tree)) = objects::split_key(row?.0)
                && !unpinned.contains(owner)
            {
                objects.add(&stored, tree).map_err(io::Error::other)?;
            }
        }
        Ok(Self { unpinned, objects, blobs: named_blobs(txn, tables, erased)? })
    }
}

impl Filter for Marks {
    fn apply<'a>(
        &self,
        table: Table,
        key: &[u8],
        row: &'a [u8],
    ) -> heed::Result<Option<Cow<'a, [u8]>>> {
        let is_needed = match table {
            Table::Blobs => self.blobs.contains(key),
            Table::Objects | Table::Lots => {
                objects::split_key(key).is_some_and(|(_, id)| self.objects.contains(id))
            }
            Table::Pins => {
                objects::split_key(key).is_some_and(|(owner, _)| !self.unpinned.contains(owner))
            }
            // They name files, and objects that may be gone.
            Table::Indexes => false,
            _ => true,
        };
        Ok(is_needed.then_some(row.into()))
    }
}

/// Looks at bytes and not at CBOR, which errs on the side of keeping and works on damaged rows too.
fn named_blobs(
    txn: &RoTxn<'_>,
    tables: &Tables,
    erased: Option<&[u8]>,
) -> heed::Result<BTreeSet<Digest>> {
    let mut named = BTreeSet::new();
    for row in tables[Table::Entries].iter(txn)? {
        let (key, row) = row?;
        if erased.is_some_and(|number| key.starts_with(number)) {
            continue;
        }
        for window in row.array_windows::<34>() {
            let [first, second, digest @ ..] = window;
            // Every envelope has a digest too. Keeping those would take memory for each entry.
            if [*first, *second] == DIGEST_HEAD && tables.has(txn, Table::Blobs, digest)? {
                named.insert(*digest);
            }
        }
    }
    Ok(named)
}

/// An environment's objects. [`Objects`] must be `Sync`, so this has a transaction of its own. That
/// sees all that an earlier one does, since an environment never loses an object.
struct Stored<'a> {
    txn: Mutex<RoTxn<'a, WithoutTls>>,
    tables: &'a Tables,
    cipher: &'a LazyCipher,
    zstd: Zstd,
}

impl Objects for Stored<'_> {
    fn find(&self, id: ObjectId) -> flynn_tree::Result<Option<Vec<u8>>> {
        let txn = lock(&self.txn);
        let found = objects::find(&txn, self.tables, &self.zstd, self.cipher, id);
        found.map_err(Error::other)?.transpose()
    }
}
