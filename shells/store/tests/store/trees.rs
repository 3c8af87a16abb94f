//! Snapshots for the tests to keep.

use flynn_tree::{Archive, Deposit, Listing, Node, ObjectId, Objects};

use crate::*;

/// A file that does not compress.
pub(crate) fn file(seed: u64) -> Vec<u8> {
    noise(seed, 300)
}

/// How the stored row of a file begins. It follows the lot's number and the id.
pub(crate) fn stored(folder: &Path, seed: u64) -> Vec<u8> {
    let (bytes, id) = (fs::read(data_file(folder)).unwrap(), ObjectId::of(&file(seed)).0);
    let is_row = |it: &&[u8]| it[..2] == 40u16.to_ne_bytes() && it[10..42] == id;
    bytes.windows(74).find(is_row).unwrap()[42..].into()
}

/// Adds a tree that has a file for each seed, in a folder.
pub(crate) fn add_tree(deposit: &dyn Deposit, seeds: &[u64]) -> flynn_tree::Result<ObjectId> {
    let (mut top, mut folder) = (Listing::default(), Listing::default());
    for seed in seeds {
        let content = deposit.add(&file(*seed))?;
        let node = Node::File { content, size: 300, mode: 0o644, private: false };
        folder.set(seed.to_string().as_ref(), Some(node));
    }
    top.set("folder".as_ref(), Some(Node::Folder { listing: folder.save(deposit)?, mode: 0o755 }));
    top.save(deposit)
}

pub(crate) fn keep(store: &Store, owner: RunId, seeds: &[u64]) -> ObjectId {
    let mut trees = Vec::new();
    let mut work = |deposit: &dyn Deposit| {
        trees.push(add_tree(deposit, seeds)?);
        Ok(trees.clone())
    };
    store.keep(&owner.to_string(), &mut work).unwrap();
    trees[0]
}

/// Runs `work` in a `keep` that pins nothing.
pub(crate) fn deposit(store: &Store, mut work: impl FnMut(&dyn Deposit)) {
    let mut work = |deposit: &dyn Deposit| {
        work(deposit);
        Ok(Vec::new())
    };
    store.keep(&run(0).to_string(), &mut work).unwrap();
}

pub(crate) fn is_whole(objects: &dyn Objects, tree: ObjectId) -> bool {
    Listing::load(objects, tree).is_ok_and(|listing| {
        listing.iter().all(|(_, node)| match node {
            Node::File { content, .. } => objects.get(*content).is_ok(),
            Node::Folder { listing, .. } => is_whole(objects, *listing),
            _ => true,
        })
    })
}

pub(crate) fn has_file(objects: &dyn Objects, seed: u64) -> bool {
    objects.find(ObjectId::of(&file(seed))).unwrap().is_some()
}
