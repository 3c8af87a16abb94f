//! The paths that may have changed. They stay marked until a scan of them has succeeded.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;
use std::path::{Path, PathBuf};

use super::names::MARKERS;
use super::root::{ignore_files, reach};
use super::tree::Tree;
use crate::disk::folder::Folder;

#[derive(Default)]
pub struct Marks {
    /// Each stands for all that is under it too.
    stale: BTreeSet<PathBuf>,
    notified: HashSet<PathBuf>,
}

impl Marks {
    /// Has a path looked at again.
    pub fn doubt(&mut self, path: &Path) {
        self.stale.insert(path.into());
    }

    /// Has a path looked at and, if it is a file, read again whatever its stamp says.
    pub fn notify(&mut self, path: PathBuf) {
        if !self.notified.contains(&path) {
            self.doubt(&path);
            self.notified.insert(path);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stale.is_empty()
    }

    pub fn is_stale(&self, path: &Path) -> bool {
        self.stale.contains(path)
    }

    pub fn is_notified(&self, path: &Path) -> bool {
        !self.notified.is_empty() && self.notified.contains(path)
    }

    pub fn stale(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.stale.iter().map(PathBuf::as_path)
    }

    /// Replaces each stale path by the one whose verdict it may change. Then none is under another,
    /// and each is the root or is in a folder of `tree`.
    pub fn widen(&mut self, root: &Path, top: &Folder, tree: &Tree) {
        if self.is_stale(root) {
            self.stale = [root.into()].into();
            return;
        }
        let stale = take(&mut self.stale);
        let widened: BTreeSet<_> = stale.iter().map(|it| affected(it, root, top, tree)).collect();
        for path in widened {
            if self.stale.last().is_none_or(|last| !path.starts_with(last)) {
                self.doubt(path);
            }
        }
    }
}

fn affected<'a>(mut path: &'a Path, root: &'a Path, top: &Folder, tree: &Tree) -> &'a Path {
    while let Some((parent, name)) = path.parent().zip(path.file_name()) {
        let Ok(relative) = parent.strip_prefix(root) else { break };
        // A folder that is ignored or left out is judged as a whole.
        if let Some(tracked) = tree.folder(parent).filter(|it| !it.is_ignored) {
            let is_marker = parent != root && MARKERS.iter().any(|(marker, _)| name == *marker);
            let has_new_rules = (name == ".git" || name == ".gitignore")
                && !reach(top, relative).is_ok_and(|it| ignore_files(&it) == tracked.layer.files);
            return if is_marker || has_new_rules { parent } else { path };
        }
        path = parent;
    }
    root
}
