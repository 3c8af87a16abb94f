//! How two trees differ, and what one leaves out.

use std::path::PathBuf;

use crate::partial::Partial;
use crate::{Listing, Node, ObjectId, Objects, Omission, Result};

/// A path at which two trees differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the top of the tree.
    pub path: PathBuf,
    /// `None` if it was added.
    pub before: Option<Node>,
    /// `None` if it was removed.
    pub after: Option<Node>,
}

impl Change {
    /// Whether neither side is omitted.
    pub fn is_covered(&self) -> bool {
        !self.sides().any(|node| matches!(node, Node::Omitted(_)))
    }

    pub(crate) fn sides(&self) -> impl Iterator<Item = &Node> {
        self.before.iter().chain(&self.after)
    }

    pub(crate) fn is_void(&self) -> bool {
        Node::alike(self.before.as_ref(), self.after.as_ref())
    }
}

/// The differences, sorted by path, parents first.
///
/// An added or removed folder is listed, and so is all in it; a folder on both sides only if its
/// mode differs. A flip of `private` alone is no change. A change to or from an omission is one entry.
pub fn changes(objects: &dyn Objects, before: ObjectId, after: ObjectId) -> Result<Vec<Change>> {
    let open = |id: Option<_>| id.map_or(Ok(Partial::default()), |id| Partial::open(objects, id));
    let mut found = Vec::new();
    let mut pending = vec![(PathBuf::new(), Some(before), Some(after))];
    while let Some((folder, before, after)) = pending.pop() {
        if before == after {
            continue;
        }
        let (before, after) = Partial::unshared(objects, open(before)?, open(after)?)?;
        let old = before.iter().map(|(name, node)| (name, Some(node), after.get(name)));
        let new = after.iter().filter(|(name, _)| before.get(name).is_none());
        let pairs = old.chain(new.map(|(name, node)| (name, None, Some(node))));
        for (name, before, after) in pairs.filter(|(_, before, after)| before != after) {
            let path = folder.join(name);
            let change = Change { path, before: before.cloned(), after: after.cloned() };
            let (before, after) = (before.and_then(Node::listing), after.and_then(Node::listing));
            if before != after && change.is_covered() {
                pending.push((change.path.clone(), before, after));
            }
            if !change.is_void() {
                found.push(change);
            }
        }
    }
    found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// All that a tree leaves out, sorted by path. It reads every listing.
pub fn omissions(objects: &dyn Objects, tree: ObjectId) -> Result<Vec<(PathBuf, Omission)>> {
    let mut found = Vec::new();
    each_entry(objects, tree, |path, node| {
        if let Node::Omitted(why) = node {
            found.push((path(), why.clone()));
        }
    })?;
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Visits all of a tree, in no order. A path is made only if it is asked for.
pub(crate) fn each_entry(
    objects: &dyn Objects,
    tree: ObjectId,
    mut visit: impl FnMut(&dyn Fn() -> PathBuf, &Node),
) -> Result<()> {
    let mut pending = vec![(PathBuf::new(), tree)];
    while let Some((folder, id)) = pending.pop() {
        for (name, node) in Listing::load(objects, id)?.iter() {
            pending.extend(node.listing().map(|listing| (folder.join(name), listing)));
            visit(&|| folder.join(name), node);
        }
    }
    Ok(())
}
