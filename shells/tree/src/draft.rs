//! A tree that is read and changed by path, and saved once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::partial::Partial;
use crate::{Deposit, Error, Node, ObjectId, Objects, Result};

pub struct Draft<'a> {
    objects: &'a dyn Objects,
    tree: ObjectId,
    /// The folders looked into so far. Their parents' entries catch up when the draft is saved.
    open: BTreeMap<PathBuf, Partial>,
}

/// Where the way to a path ends.
pub enum Found<'p> {
    /// At the path, in a folder that exists.
    At(Option<Node>),
    /// At this path above it, which is no folder.
    Above(&'p Path, Option<Node>),
}

impl<'a> Draft<'a> {
    pub fn new(objects: &'a dyn Objects, tree: ObjectId) -> Self {
        Self { objects, tree, open: BTreeMap::new() }
    }

    pub fn find<'p>(&mut self, path: &'p Path) -> Result<Found<'p>> {
        if self.open.is_empty() {
            self.open.insert(PathBuf::new(), Partial::open(self.objects, self.tree)?);
        }
        let closed: Vec<_> =
            path.ancestors().skip(1).take_while(|it| !self.open.contains_key(*it)).collect();
        for folder in closed.into_iter().rev() {
            match self.entry(folder)? {
                Some(Node::Folder { listing, .. }) => {
                    self.open.insert(folder.into(), Partial::open(self.objects, listing)?);
                }
                other => return Ok(Found::Above(folder, other)),
            }
        }
        self.entry(path).map(Found::At)
    }

    /// What is at a path. All that is below an omission counts as omitted.
    pub fn get(&mut self, path: &Path) -> Result<Option<Node>> {
        Ok(match self.find(path)? {
            Found::At(node) | Found::Above(_, node @ Some(Node::Omitted(_))) => node,
            Found::Above(..) => None,
        })
    }

    /// Whether the folder at `path`, which was found with this `listing`, is empty by now.
    pub fn is_empty(&self, path: &Path, listing: ObjectId) -> Result<bool> {
        match self.open.get(path) {
            Some(folder) => Ok(folder.is_empty()),
            None => Ok(Partial::open(self.objects, listing)?.is_empty()),
        }
    }

    /// Sets a path that was just found. A folder keeps what it holds, and a new one is empty.
    pub fn set(&mut self, path: &Path, mut node: Option<Node>) -> Result<()> {
        match (self.entry(path)?.and_then(|old| old.listing()), &mut node) {
            (Some(held), Some(Node::Folder { listing, .. })) => *listing = held,
            (None, Some(Node::Folder { .. })) => {
                let mut empty = Partial::default();
                empty.is_changed = true;
                self.open.insert(path.into(), empty);
            }
            _ => _ = self.open.remove(path),
        }
        self.put(path, node)
    }

    pub fn save(mut self, deposit: &dyn Deposit) -> Result<ObjectId> {
        // A folder sorts before all that is in it.
        while let Some((path, folder)) = self.open.pop_last() {
            if !folder.is_changed {
                continue;
            }
            let listing = folder.save(deposit)?;
            if path.as_os_str().is_empty() {
                return Ok(listing);
            }
            if let Some(Node::Folder { mode, .. }) = self.entry(&path)? {
                self.put(&path, Some(Node::Folder { listing, mode }))?;
            }
        }
        Ok(self.tree)
    }

    fn entry(&mut self, path: &Path) -> Result<Option<Node>> {
        let objects = self.objects;
        let name = path.file_name().unwrap_or_default();
        Ok(self.holder(path)?.get(objects, name)?.cloned())
    }

    fn put(&mut self, path: &Path, node: Option<Node>) -> Result<()> {
        let objects = self.objects;
        self.holder(path)?.set(objects, path.file_name().unwrap_or_default(), node)
    }

    fn holder(&mut self, path: &Path) -> Result<&mut Partial> {
        let holder = path.parent().and_then(|parent| self.open.get_mut(parent));
        holder.ok_or_else(|| Error::other(format!("{path:?} is not a path in a snapshot")))
    }
}
