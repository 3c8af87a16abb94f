//! A snapshot of some paths only.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use flynn_tree::{Deposit, Listing, Node, ObjectId, Omission, Result};

use super::look::look;
use super::root::{Root, failed_at, out_of_bounds};
use crate::Denied;

/// A sparse tree of just these paths as they are now, with the folders above them.
///
/// The other entries of a path that is a folder are `NotLookedAt`. Files over 32 MiB, special and
/// unreadable ones and any `.git` are omitted. It reads no ignore rules, so nothing is `private`.
pub fn capture(root: &Path, paths: &BTreeSet<PathBuf>, deposit: &dyn Deposit) -> Result<ObjectId> {
    capture_except(root, paths, &Denied::default(), deposit)
}

/// As [`capture`], but what is denied is omitted even if it is absent, so that no merge makes it.
pub fn capture_except(
    root: &Path,
    paths: &BTreeSet<PathBuf>,
    denied: &Denied,
    deposit: &dyn Deposit,
) -> Result<ObjectId> {
    let is_denied = |path: &Path| denied.covers(&root.join(path));
    let is_plain = |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_)));
    if let Some(path) = paths.iter().find(|path| !is_plain(path)) {
        return Err(failed_at(path, out_of_bounds()));
    }
    let mut root = Root::open(root).map_err(|error| failed_at(root, error))?;
    let mut top = Listing::default();
    let mut folders = BTreeMap::new();
    for path in paths.iter().flat_map(|path| path.ancestors()).collect::<BTreeSet<_>>() {
        let (Some(holder), Some(name)) = (holder(&mut top, &mut folders, path), path.file_name())
        else {
            continue;
        };
        if is_denied(path) {
            holder.set(name, Some(Node::Omitted(Omission::Denied)));
            continue;
        }
        let mut listing = Listing::default();
        let others = paths.contains(path).then_some(&mut listing);
        let found = examine(&mut root, path, others)
            .unwrap_or(Some((Node::Omitted(Omission::Unreadable), Vec::new())));
        holder.set(name, found.as_ref().map(|(node, _)| node.clone()));
        match found {
            Some((Node::File { .. }, content)) => _ = deposit.add(&content)?,
            Some((Node::Folder { mode, .. }, _)) => _ = folders.insert(path, (listing, mode)),
            _ => {}
        }
    }
    // A folder sorts before all that is in it.
    while let Some((path, (mut listing, mode))) = folders.pop_last() {
        let node = Node::Folder { listing: listing.save(deposit)?, mode };
        if let Some((holder, name)) = holder(&mut top, &mut folders, path).zip(path.file_name()) {
            holder.set(name, Some(node));
        }
    }
    top.save(deposit)
}

/// The listing that a path belongs in; `None` if what is above it is no folder.
fn holder<'a>(
    top: &'a mut Listing,
    folders: &'a mut BTreeMap<&Path, (Listing, u32)>,
    path: &Path,
) -> Option<&'a mut Listing> {
    match path.parent()? {
        parent if parent.as_os_str().is_empty() => Some(top),
        parent => folders.get_mut(parent).map(|(listing, _)| listing),
    }
}

/// If it is a folder, its names go in `others`.
fn examine(
    root: &mut Root,
    path: &Path,
    others: Option<&mut Listing>,
) -> io::Result<Option<(Node, Vec<u8>)>> {
    let (holder, name) = root.holding(path)?;
    let found = look(&holder, name)?;
    if let (Some((Node::Folder { .. }, _)), Some(others)) = (&found, others) {
        for entry in root.folder(path)?.list()? {
            others.set(&entry.name, Some(Node::Omitted(Omission::NotLookedAt)));
        }
    }
    Ok(found)
}
