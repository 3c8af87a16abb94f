//! The objects that a tree needs.

use std::collections::BTreeSet;

use crate::listing::Stored;
use crate::{Error, Node, ObjectId, Objects, Result};

/// The objects of some trees. Parts that they share are visited once.
#[derive(Debug, Default)]
pub struct Reached {
    listings: BTreeSet<ObjectId>,
    /// Apart from the listings, since a file can have a listing's bytes.
    contents: BTreeSet<ObjectId>,
}

impl Reached {
    /// Adds a tree. Nothing can be reached through a listing that is missing or damaged.
    pub fn add(&mut self, objects: &dyn Objects, tree: ObjectId) -> Result<()> {
        let mut pending = vec![tree];
        while let Some(id) = pending.pop() {
            if !self.listings.insert(id) {
                continue;
            }
            match Stored::load(objects, id) {
                Ok(Stored::Shards(shards)) => pending.extend(shards.into_values()),
                Ok(Stored::Entries(entries)) => {
                    entries.into_iter().for_each(|(_, node)| match node {
                        Node::File { content, .. } => _ = self.contents.insert(content),
                        Node::Folder { listing, .. } => pending.push(listing),
                        Node::Link { .. } | Node::Omitted(_) => {}
                    })
                }
                Err(Error::Missing(_) | Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Whether one of the trees needs this object.
    pub fn contains(&self, id: ObjectId) -> bool {
        self.listings.contains(&id) || self.contents.contains(&id)
    }
}
