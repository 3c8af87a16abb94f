//! What an earlier run read, so that this one's first scan need not.

use std::path::Path;

use flynn_tree::{Deposit, Error, ObjectId, Result};

use super::stamp::Stamp;
use super::tree::Tree;

/// Sorted. It is stored in postcard, followed by the digest of that.
#[derive(Default)]
pub struct Index(Vec<(Stamp, ObjectId)>);

impl Index {
    /// `None` if there is none, or it is damaged.
    pub fn load(root: &Path, deposit: &dyn Deposit) -> Option<Self> {
        let stored = deposit.index(&root.to_string_lossy()).ok()??;
        let (encoded, digest) = stored.split_last_chunk()?;
        let is_whole = ObjectId::of(encoded) == ObjectId(*digest);
        is_whole.then(|| postcard::from_bytes(encoded).ok().map(Self))?
    }

    pub fn save(tree: &Tree, root: &Path, deposit: &dyn Deposit) -> Result<()> {
        let mut files = Vec::with_capacity(tree.usage.entries as usize);
        files.extend(tree.stamped());
        files.sort_unstable();
        let mut stored = postcard::to_allocvec(&files).map_err(Error::other)?;
        stored.extend(ObjectId::of(&stored).0);
        deposit.set_index(&root.to_string_lossy(), &stored)
    }

    pub fn content(&self, stamp: Stamp) -> Option<ObjectId> {
        let at = self.0.binary_search_by_key(&stamp, |(stamp, _)| *stamp).ok()?;
        self.0.get(at).map(|(_, content)| *content)
    }
}
