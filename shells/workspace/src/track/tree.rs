//! The last snapshot, in memory, and the changes made to it since.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_tree::{Deposit, Error, Listing, Node, ObjectId, Omission, Result};

use super::limits::{Amount, Limits};
use super::stamp::Stamp;
use crate::disk::rules::{Layer, Rules};

pub const OVER_LIMIT: Node = Node::Omitted(Omission::OverLimit);

#[derive(Default)]
pub struct Tree {
    /// By real path.
    folders: HashMap<PathBuf, Tracked>,
    unsaved: BTreeSet<PathBuf>,
    /// Not counting what is over the limit.
    pub usage: Amount,
    /// The most that was in use when something did not fit.
    usage_at_refusal: Amount,
    /// Whether a change is refused, with [`Error::Stopped`].
    pub is_frozen: bool,
}

/// A folder that the snapshot covers.
#[derive(Default)]
pub struct Tracked {
    pub rules: Rules,
    /// Its own part of `rules`.
    pub layer: Layer,
    pub is_ignored: bool,
    mode: u32,
    listing: Listing,
    files: HashMap<Box<OsStr>, Seen>,
    /// `None` while it is among the unsaved.
    id: Option<ObjectId>,
}

/// How a regular file was when it was last looked at.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Seen {
    /// `None` if it has to be read again.
    pub stamp: Option<Stamp>,
    /// Enough of its inode to tell it from the last, if it has other names.
    pub shared_inode: Option<NonZero<u32>>,
}

impl Tracked {
    pub fn listing(&self) -> &Listing {
        &self.listing
    }

    pub fn seen(&self, name: &OsStr) -> Seen {
        self.files.get(name).copied().unwrap_or_default()
    }
}

impl Tree {
    pub fn folder(&self, path: &Path) -> Option<&Tracked> {
        self.folders.get(path)
    }

    pub fn node(&self, path: &Path) -> Option<&Node> {
        self.folder(path.parent()?)?.listing.get(path.file_name()?)
    }

    /// The content of each file that has a stamp.
    pub fn stamped(&self) -> impl Iterator<Item = (Stamp, ObjectId)> {
        self.folders.values().flat_map(|folder| {
            folder.files.iter().filter_map(|(name, seen)| match folder.listing.get(name)? {
                Node::File { content, .. } => Some((seen.stamp?, *content)),
                _ => None,
            })
        })
    }

    /// Covers a folder. Its node is set when it is saved.
    pub fn cover(&mut self, path: &Path, mode: u32) -> Result<&mut Tracked> {
        if self.folder(path).is_none_or(|it| it.mode != mode) {
            self.check_thawed()?;
            self.unsaved.insert(path.into());
        }
        let folder = self.folders.entry(path.into()).or_default();
        if folder.mode != mode {
            (folder.mode, folder.id) = (mode, None);
        }
        Ok(folder)
    }

    /// Sets or removes an entry that is not a covered folder.
    pub fn set(&mut self, path: &Path, node: Option<Node>, seen: Seen) -> Result<()> {
        if self.is_frozen && self.node(path) != node.as_ref() {
            return Err(Error::Stopped);
        }
        if node == Some(OVER_LIMIT) {
            let Self { usage, usage_at_refusal: most, .. } = self;
            most.entries = most.entries.max(usage.entries);
            most.bytes = most.bytes.max(usage.bytes);
        }
        self.prune(path);
        self.put(path, node, seen);
        Ok(())
    }

    /// Whether so much has gone since something did not fit that it deserves another try.
    pub fn take_freed_room(&mut self, limits: &Limits) -> bool {
        let (now, then, margin) = (self.usage, self.usage_at_refusal, limits.reserve());
        let is_freed =
            now.entries + margin.entries < then.entries || now.bytes + margin.bytes < then.bytes;
        if is_freed {
            self.usage_at_refusal = Amount::default();
        }
        is_freed
    }

    /// Stores the listings that changed, and gives the root's.
    pub fn save(
        &mut self,
        root: &Path,
        deposit: &dyn Deposit,
        stop: &AtomicBool,
    ) -> Result<ObjectId> {
        // A folder sorts before all that it holds.
        while let Some(path) = self.unsaved.pop_last() {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::Stopped);
            }
            let Some(folder) = self.folders.get_mut(&path) else { continue };
            let (listing, mode) = (folder.listing.save(deposit)?, folder.mode);
            folder.id = Some(listing);
            self.put(&path, Some(Node::Folder { listing, mode }), Seen::default());
        }
        let id = self.folder(root).and_then(|root| root.id);
        id.ok_or_else(|| Error::other("the workspace was not scanned"))
    }

    fn check_thawed(&self) -> Result<()> {
        if self.is_frozen { Err(Error::Stopped) } else { Ok(()) }
    }

    fn put(&mut self, path: &Path, node: Option<Node>, seen: Seen) {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return };
        let Some(folder) = self.folders.get_mut(parent) else { return };
        if seen == Seen::default() {
            folder.files.remove(name);
        } else {
            folder.files.insert(name.into(), seen);
        }
        let (old, new) = (weight(folder.listing.get(name)), weight(node.as_ref()));
        self.usage.entries = self.usage.entries + new.entries - old.entries;
        self.usage.bytes = self.usage.bytes + new.bytes - old.bytes;
        if folder.listing.set(name, node) && folder.id.take().is_some() {
            self.unsaved.insert(parent.into());
        }
    }

    /// Drops the folder at `path`, if there is one, and those under it.
    fn prune(&mut self, path: &Path) {
        let mut pending = Vec::from_iter(self.folders.remove_entry(path));
        while let Some((path, folder)) = pending.pop() {
            for (name, node) in folder.listing.iter() {
                let gone = weight(Some(node));
                self.usage.entries -= gone.entries;
                self.usage.bytes -= gone.bytes;
                pending.extend(self.folders.remove_entry(&path.join(name)));
            }
        }
    }
}

/// What a node counts for against the overall limit.
pub fn weight(node: Option<&Node>) -> Amount {
    match node {
        None | Some(&OVER_LIMIT) => Amount::default(),
        Some(Node::File { size, .. }) => Amount { entries: 1, bytes: *size },
        Some(_) => Amount { entries: 1, bytes: 0 },
    }
}
