//! What one folder holds, and how that is stored.
//!
//! A large folder is stored in shards, by a hash of each name, so that a change to one of its entries
//! stores and compares a small part of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Range;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use crate::{Deposit, Error, Node, ObjectId, Objects, Result};

/// A folder with more entries than this is sharded.
pub(crate) const MOST_UNSHARDED: usize = 512;

/// A listing or a shard, in CBOR. Equal folders have equal encodings.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stored {
    Entries(Vec<(ByteBuf, Node)>),
    Shards(BTreeMap<u8, ObjectId>),
}

impl Stored {
    pub(crate) fn load(objects: &dyn Objects, id: ObjectId) -> Result<Self> {
        minicbor_serde::from_slice(&objects.get(id)?).map_err(|_| Error::Damaged(id))
    }

    fn save(&self, deposit: &dyn Deposit) -> Result<ObjectId> {
        deposit.add(&minicbor_serde::to_vec(self).map_err(Error::other)?)
    }
}

/// The entries of a folder. Each name is one that a file can have: not empty, `.` or `..`, and with no `/`.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    entries: BTreeMap<(u8, OsString), Node>,
    /// The shards that have not changed since they were loaded or saved.
    pub(crate) saved: BTreeMap<u8, ObjectId>,
}

impl Listing {
    /// Reads a whole listing.
    pub fn load(objects: &dyn Objects, id: ObjectId) -> Result<Self> {
        let mut listing = Self::default();
        match Stored::load(objects, id)? {
            Stored::Entries(entries) => listing.extend(id, entries)?,
            Stored::Shards(shards) => {
                shards.values().try_for_each(|shard| listing.load_shard(objects, *shard))?;
                listing.saved = shards;
            }
        }
        Ok(listing)
    }

    /// Stores it. Of a large one, only the shards that changed are encoded again.
    pub fn save(&mut self, deposit: &dyn Deposit) -> Result<ObjectId> {
        if self.entries.len() <= MOST_UNSHARDED {
            self.saved.clear();
            return stored(self.entries.range(..)).save(deposit);
        }
        for shard in 0..=u8::MAX {
            let members = self.entries.range((shard, OsString::new())..);
            let is_used = members.clone().next().is_some_and(|((it, _), _)| *it == shard);
            if is_used && !self.saved.contains_key(&shard) {
                let members = match shard.checked_add(1) {
                    Some(next) => {
                        self.entries.range((shard, OsString::new())..(next, OsString::new()))
                    }
                    None => members,
                };
                self.saved.insert(shard, stored(members).save(deposit)?);
            }
        }
        Stored::Shards(self.saved.clone()).save(deposit)
    }

    /// The entry of this name.
    pub fn get(&self, name: &OsStr) -> Option<&Node> {
        self.entries.get(&key(name.into()))
    }

    /// Sets or removes an entry. Returns whether that changed anything.
    pub fn set(&mut self, name: &OsStr, node: Option<Node>) -> bool {
        let key = key(name.into());
        if self.entries.get(&key) == node.as_ref() {
            return false;
        }
        self.saved.remove(&key.0);
        match node {
            Some(node) => self.entries.insert(key, node),
            None => self.entries.remove(&key),
        };
        true
    }

    /// The entries, in no useful order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&OsStr, &Node)> {
        self.entries.iter().map(|((_, name), node)| (&**name, node))
    }

    pub(crate) fn load_shard(&mut self, objects: &dyn Objects, id: ObjectId) -> Result<()> {
        match Stored::load(objects, id)? {
            Stored::Entries(entries) => self.extend(id, entries),
            Stored::Shards(_) => Err(Error::Damaged(id)),
        }
    }

    /// A name that could lead out of its folder is damage.
    pub(crate) fn extend(&mut self, id: ObjectId, entries: Vec<(ByteBuf, Node)>) -> Result<()> {
        for (name, node) in entries {
            if matches!(&name[..], b"" | b"." | b"..") || name.contains(&b'/') || name.contains(&0)
            {
                return Err(Error::Damaged(id));
            }
            self.entries.insert(key(OsString::from_vec(name.into_vec())), node);
        }
        Ok(())
    }
}

fn key(name: OsString) -> (u8, OsString) {
    (shard_of(&name), name)
}

pub(crate) fn shard_of(name: &OsStr) -> u8 {
    Sha256::digest(name.as_bytes())[0]
}

fn stored(entries: Range<'_, (u8, OsString), Node>) -> Stored {
    Stored::Entries(
        entries.map(|((_, name), node)| (ByteBuf::from(name.as_bytes()), node.clone())).collect(),
    )
}
