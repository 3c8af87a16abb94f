//! One step's changes, named by the trees on either side of it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use crate::draft::Draft;
use crate::{Change, Error, ObjectId, Objects, Result, changes};

/// The difference from one tree to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The tree before it.
    pub from: ObjectId,
    /// The tree after it.
    pub to: ObjectId,
    /// If given, just the difference at these paths and the folders above them.
    pub only: Option<Vec<PathBuf>>,
}

impl Edit {
    /// As [`changes`]. A path in `only` that is omitted, or below an omission, is always listed:
    /// it was written, and the trees cannot show how.
    pub fn changes(&self, objects: &dyn Objects) -> Result<Vec<Change>> {
        let Some(only) = &self.only else {
            return changes(objects, self.from, self.to);
        };
        let is_plain = |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_)));
        if let Some(path) = only.iter().find(|path| !is_plain(path)) {
            return Err(Error::other(format!("{path:?} is not a path in a snapshot")));
        }
        let named: BTreeSet<&Path> = only.iter().map(PathBuf::as_path).collect();
        let mut paths: BTreeSet<&Path> = only.iter().flat_map(|path| path.ancestors()).collect();
        paths.remove(Path::new(""));

        let (mut from, mut to) = (Draft::new(objects, self.from), Draft::new(objects, self.to));
        let mut found = Vec::new();
        for path in paths {
            let change =
                Change { path: path.into(), before: from.get(path)?, after: to.get(path)? };
            let counts = if change.is_covered() { !change.is_void() } else { named.contains(path) };
            if counts {
                found.push(change);
            }
        }
        Ok(found)
    }
}

/// Every path that one of the edits changes: all that [`merge`](crate::merge) needs of `onto`.
pub fn touched(objects: &dyn Objects, edits: &[Edit]) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for edit in edits {
        paths.extend(edit.changes(objects)?.into_iter().map(|change| change.path));
    }
    Ok(paths)
}
