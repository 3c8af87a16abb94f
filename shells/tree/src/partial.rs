//! A listing whose shards are loaded only when they are needed.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use crate::listing::{MOST_UNSHARDED, Stored, shard_of};
use crate::{Deposit, Listing, Node, ObjectId, Objects, Result};

#[derive(Default)]
pub struct Partial {
    loaded: Listing,
    unloaded: BTreeMap<u8, ObjectId>,
    pub is_changed: bool,
}

impl Partial {
    pub fn open(objects: &dyn Objects, id: ObjectId) -> Result<Self> {
        let mut partial = Self::default();
        match Stored::load(objects, id)? {
            Stored::Entries(entries) => partial.loaded.extend(id, entries)?,
            Stored::Shards(shards) => {
                partial.loaded.saved = shards.clone();
                partial.unloaded = shards;
            }
        }
        Ok(partial)
    }

    /// The entries of both, less the shards that they share.
    pub fn unshared(objects: &dyn Objects, one: Self, other: Self) -> Result<(Listing, Listing)> {
        let load = |mut loaded: Listing, own: &BTreeMap<_, _>, others: &BTreeMap<_, _>| {
            own.iter()
                .filter(|(shard, id)| others.get(*shard) != Some(*id))
                .try_for_each(|(_, id)| loaded.load_shard(objects, *id))
                .map(|()| loaded)
        };
        Ok((
            load(one.loaded, &one.unloaded, &other.unloaded)?,
            load(other.loaded, &other.unloaded, &one.unloaded)?,
        ))
    }

    pub fn get(&mut self, objects: &dyn Objects, name: &OsStr) -> Result<Option<&Node>> {
        if let Some(shard) = self.unloaded.remove(&shard_of(name)) {
            self.loaded.load_shard(objects, shard)?;
        }
        Ok(self.loaded.get(name))
    }

    pub fn set(&mut self, objects: &dyn Objects, name: &OsStr, node: Option<Node>) -> Result<()> {
        self.get(objects, name)?;
        self.is_changed |= self.loaded.set(name, node);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.loaded.iter().len() == 0 && self.unloaded.is_empty()
    }

    pub fn save(mut self, deposit: &dyn Deposit) -> Result<ObjectId> {
        // Only a count of its entries tells whether it is still large enough to be sharded.
        while self.loaded.iter().len() <= MOST_UNSHARDED
            && let Some((_, shard)) = self.unloaded.pop_first()
        {
            self.loaded.load_shard(deposit, shard)?;
        }
        self.loaded.save(deposit)
    }
}
