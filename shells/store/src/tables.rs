//! The store's tables.

use std::ops::Index;

use heed::Database;
use heed::types::Bytes;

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
    /// The store's format.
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
}

/// The key, among the workspaces' keys in [`Table::Latest`], of the latest run of all.
pub(crate) const ANYWHERE: &[u8] = b"*";

pub(crate) type Handle = Database<'static, Bytes, Bytes>;

/// A handle for each table. They are good only in the environment that opened them.
pub(crate) struct Tables(pub(crate) [Handle; TABLES.len()]);

impl Index<Table> for Tables {
    type Output = Handle;

    fn index(&self, table: Table) -> &Handle {
        &self.0[table as usize]
    }
}
