//! The store's tables.

use std::collections::BTreeMap;
use std::io;
use std::ops::Index;

use flynn_driver::{LogError, RunId, Summary};
use heed::types::Bytes;
use heed::{Database, RoTxn, RwTxn};

use crate::refusal;
use crate::rows::Head;

/// Declares [`Table`] and its list together, so that a rewrite cannot miss a table.
macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Table {
            $($(#[$doc])* $table,)*
        }

        /// Every table and its name in the file, in the order of [`Table`].
        pub(crate) const TABLES: &[(Table, &str)] = &[$((Table::$table, $name),)*];
    };
}

tables! {
    /// The store's format, the fingerprint of the snapshots' key, and the number of the latest letter.
    Meta = "meta",
    /// Run id to head.
    Heads = "heads",
    /// Run number to run id.
    Order = "order",
    /// The digest of a workspace's path to the id of the run that last took a step there.
    Latest = "latest",
    /// Run number and `seq` to entry.
    Entries = "entries",
    /// Run number and a count from zero to the seal of a stop that the run went on from.
    Seals = "seals",
    /// Digest to compressed content.
    Blobs = "blobs",
    /// Lot number and object id to compressed and encrypted content.
    Objects = "objects",
    /// Object id to lot number.
    Lots = "lots",
    /// Run id and the id of a tree that is kept for it, to nothing.
    Pins = "pins",
    /// The digest of a folder's path to the compressed cache of its last scan.
    Indexes = "indexes",
    /// Run id to label.
    Labels = "labels",
    /// The digest of a label to run id.
    Labelled = "labelled",
    /// Run id and number to a letter that the run has not read.
    Inbox = "inbox",
}

/// The key, among the workspaces' keys in [`Table::Latest`], of the latest run of all.
pub(crate) const ANYWHERE: &[u8] = b"*";

pub(crate) type Handle = Database<'static, Bytes, Bytes>;

/// A handle for each table. They are good only in the environment that opened them.
pub(crate) struct Tables(pub(crate) [Handle; TABLES.len()]);

impl Tables {
    pub(crate) fn has(&self, txn: &RoTxn<'_>, table: Table, key: &[u8]) -> heed::Result<bool> {
        Ok(self[table].get(txn, key)?.is_some())
    }

    /// Spares the commit a page that would not change.
    pub(crate) fn put_if_different(
        &self,
        txn: &mut RwTxn<'_>,
        table: Table,
        key: &[u8],
        row: &[u8],
    ) -> heed::Result<()> {
        if self[table].get(txn, key)? == Some(row) {
            Ok(())
        } else {
            self[table].put(txn, key, row)
        }
    }

    pub(crate) fn head(&self, txn: &RoTxn<'_>, run: RunId) -> heed::Result<Option<Head>> {
        let row = self[Table::Heads].get(txn, run.to_string().as_bytes())?;
        let damaged = || io::Error::other(format!("the summary of run {run} is damaged")).into();
        row.map(|row| Head::from_row(row).ok_or_else(damaged)).transpose()
    }

    /// Refuses a run that is absent or erased.
    pub(crate) fn living(&self, txn: &RoTxn<'_>, run: RunId) -> heed::Result<Summary> {
        match self.head(txn, run)? {
            None => Err(refusal(LogError::NotFound(run))),
            Some(head) if head.summary.erased => Err(refusal(LogError::Erased(run))),
            Some(head) => Ok(head.summary),
        }
    }

    /// Each fork that is not erased, and its parent. One whose head is damaged cannot be known.
    pub(crate) fn parents(&self, txn: &RoTxn<'_>) -> heed::Result<BTreeMap<RunId, RunId>> {
        let mut parents = BTreeMap::new();
        for row in self[Table::Heads].iter(txn)? {
            if let Some(Head { summary, .. }) = Head::from_row(row?.1)
                && let Some((parent, _)) = summary.parent
                && !summary.erased
            {
                parents.insert(summary.run, parent);
            }
        }
        Ok(parents)
    }
}

impl Index<Table> for Tables {
    type Output = Handle;

    fn index(&self, table: Table) -> &Handle {
        &self.0[table as usize]
    }
}
