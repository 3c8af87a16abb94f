//! Snapshots of a workspace, at a cost that grows with what changed.
//!
//! The last snapshot stays in memory ([`tree`]). Notifications ([`watches`]) say which paths are
//! stale; a path that cannot be watched is always stale. A scan then has three stages: [`survey`]
//! lists and judges what is at and under those paths, [`files`] reads what it must, and the listings
//! that changed are saved.

mod files;
mod git;
mod index;
#[cfg_attr(not(target_os = "linux"), path = "no_inotify.rs")]
mod inotify;
mod limits;
mod marks;
mod names;
mod root;
mod scan;
mod stamp;
mod survey;
#[cfg(test)]
#[cfg(not(flynn_loom))]
mod tests;
mod tree;
mod verdict;
mod watches;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_tree::{Deposit, Error, Listing, ObjectId, Result};

use self::files::Reads;
use self::index::Index;
use self::limits::Limits;
use self::marks::Marks;
use self::root::Root;
use self::scan::Scan;
use self::survey::survey;
use self::tree::Tree;
use self::watches::Watches;
use crate::Denied;
use crate::disk::folder::Folder;

/// A tree with fewer entries is rescanned: closing an inotify descriptor takes milliseconds.
const TINY_ENTRIES: usize = 64;

/// The most events, and the most entries, that [`Tracker::is_unchanged`] looks at.
const GLANCE: usize = 256;

/// Takes snapshots of one folder.
pub struct Tracker {
    root: Root,
    limits: Limits,
    left_out: Vec<PathBuf>,
    denied: Denied,
    tree: Tree,
    watches: Watches,
    marks: Marks,
    last: Option<ObjectId>,
    trusts_index: bool,
}

impl Tracker {
    /// For the folder at the real path `root`. It does no I/O.
    pub fn new(root: PathBuf) -> Self {
        Self::with_limits(root, Limits::default())
    }

    fn with_limits(root: PathBuf, limits: Limits) -> Self {
        Self {
            root: Root::new(root),
            left_out: Vec::new(),
            denied: Denied::default(),
            tree: Tree::default(),
            watches: Watches::new(limits.watches),
            marks: Marks::default(),
            last: None,
            trusts_index: true,
            limits,
        }
    }

    /// Never looks into the folder at this real path. For the store, should the workspace hold it.
    #[must_use]
    pub fn leaving_out(mut self, folder: PathBuf) -> Self {
        self.left_out.push(folder);
        self
    }

    /// Leaves these out of every snapshot from now on, unread.
    #[must_use]
    pub fn denying(mut self, denied: Denied) -> Self {
        (self.denied, self.last) = (denied, None);
        self
    }

    /// True only if a snapshot would certainly equal the last one. It answers false rather than take long.
    pub fn is_unchanged(&mut self) -> bool {
        if self.last.is_none() || !self.watches.drain(&mut self.marks, &self.root.path, GLANCE) {
            return false;
        }
        let is_same = match self.root.open(&mut self.marks) {
            Ok(Some(root)) => self.scan(&root, None, &AtomicBool::new(false)).is_ok(),
            Ok(None) => true,
            Err(_) => false,
        };
        is_same && self.marks.is_empty()
    }

    /// The tree as it is now. The caller must keep it, or call [`forget`](Self::forget): later
    /// snapshots rely on its objects.
    ///
    /// It fails with [`Error::Stopped`] soon after `stop` is set. No failure harms the next call.
    pub fn snapshot(&mut self, deposit: &dyn Deposit, stop: &AtomicBool) -> Result<ObjectId> {
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Stopped);
        }
        let taken = self.take(deposit, stop);
        self.last = taken.as_ref().ok().copied();
        if taken.is_err() {
            // It may name objects that went down with the deposit.
            self.tree = Tree::default();
        }
        taken
    }

    /// For when the store failed to keep the last snapshot: the next one assumes nothing is stored.
    pub fn forget(&mut self) {
        (self.tree, self.last, self.trusts_index) = (Tree::default(), None, false);
    }

    fn take(&mut self, deposit: &dyn Deposit, stop: &AtomicBool) -> Result<ObjectId> {
        let is_drained = self.watches.drain(&mut self.marks, &self.root.path, self.limits.events);
        if !is_drained || self.last.is_none() {
            self.marks.doubt(&self.root.path);
        }
        let Some(root) = self.root.open(&mut self.marks)? else {
            (self.tree, self.marks) = Default::default();
            self.watches.release(&self.root.path);
            self.watches.sweep();
            return Listing::default().save(deposit);
        };
        let reads = self.scan(&root, Some(deposit), stop)?;
        if !self.marks.is_empty() {
            self.scan(&root, Some(deposit), stop)?;
        }
        let id = self.tree.save(&self.root.path, deposit, stop)?;
        let entries = self.tree.usage.entries;
        if entries >= TINY_ENTRIES as u64 && reads.are_worth_indexing(entries) {
            // A deposit that fails here may yet have kept an index of objects that it lost.
            let trusted = std::mem::replace(&mut self.trusts_index, false);
            Index::save(&self.tree, &self.root.path, deposit)?;
            self.trusts_index = trusted;
        }
        Ok(id)
    }

    /// Brings the tree up to date, and gives what a full scan had to read. With no deposit it only
    /// glances: it fails at the first change. It leaves a mark if it finds cause for another scan.
    fn scan(
        &mut self,
        root: &Folder,
        deposit: Option<&dyn Deposit>,
        stop: &AtomicBool,
    ) -> Result<Reads> {
        let Self { tree, watches, marks, limits, .. } = self;
        watches.polled().for_each(|path| marks.doubt(path));
        if marks.is_empty() {
            return Ok(Reads::default());
        }
        marks.widen(&self.root.path, root, tree);
        let is_full = marks.is_stale(&self.root.path);
        let scan = Scan {
            root: &self.root,
            top: root,
            limits,
            left_out: &self.left_out,
            denied: &self.denied,
            marks,
            deposit,
            stop,
            is_first: self.last.is_none(),
        };
        tree.is_frozen = deposit.is_none();
        let batches = match deposit {
            None => survey(&scan, tree, watches, GLANCE),
            Some(_) if watches.is_started() => survey(&scan, tree, watches, usize::MAX),
            Some(_) => survey(&scan, tree, watches, TINY_ENTRIES - 1).or_else(|_| {
                scan.check_stop()?;
                watches.start();
                survey(&scan, tree, watches, usize::MAX)
            }),
        }?;
        let wants_index = scan.is_first && self.trusts_index;
        let index = deposit.filter(|_| wants_index && tree.usage.entries >= TINY_ENTRIES as u64);
        let index = index.and_then(|deposit| Index::load(&self.root.path, deposit));
        let reads = files::update(&scan, batches, &index.unwrap_or_default(), tree, watches)?;
        watches.sweep();

        *marks = Marks::default();
        // Nothing tells of a file's other names, nor of what would now fit within the limits.
        if (reads.has_new_hard_link && !is_full) || tree.take_freed_room(limits) {
            marks.doubt(&self.root.path);
        }
        Ok(if is_full { reads } else { Reads::default() })
    }
}
