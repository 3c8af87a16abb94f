//! A scratch project with a tracker on it, and a store that counts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use flynn_tree::{Deposit, Error, InMemory, Listing, Node, ObjectId, Objects, Result};
use flynn_workspace::Tracker;
use tempfile::TempDir;

#[derive(Default)]
pub struct Store {
    objects: InMemory<'static>,
    /// How many contents beginning with "file" were added.
    pub reads: AtomicUsize,
    pub index: Mutex<Option<Vec<u8>>>,
    pub index_writes: AtomicUsize,
    /// After so many reads it sets `stop`.
    pub stops_after: Option<usize>,
    /// After so many reads it fails.
    pub fails_after: Option<usize>,
    pub stop: AtomicBool,
}

impl Objects for Store {
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        self.objects.find(id)
    }
}

impl Deposit for Store {
    fn add(&self, content: &[u8]) -> Result<ObjectId> {
        let reads = self.reads.fetch_add(content.starts_with(b"file").into(), Relaxed);
        if self.stops_after.is_some_and(|most| reads >= most) {
            self.stop.store(true, Relaxed);
        }
        if self.fails_after.is_some_and(|most| reads >= most) {
            return Err(Error::other("the disk is full"));
        }
        self.objects.add(content)
    }

    fn index(&self, _: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.index.lock().unwrap().clone())
    }

    fn set_index(&self, _: &str, index: &[u8]) -> Result<()> {
        self.index_writes.fetch_add(1, Relaxed);
        *self.index.lock().unwrap() = Some(index.into());
        Ok(())
    }
}

pub struct Project {
    pub root: PathBuf,
    pub tracker: Tracker,
    pub store: Store,
    _scratch: TempDir,
}

impl Project {
    /// `..` is scratch space too.
    pub fn tiny() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("above/root");
        fs::create_dir_all(&root).unwrap();
        let tracker = Tracker::new(root.clone());
        Self { root, tracker, store: Store::default(), _scratch: scratch }
    }

    pub fn watched() -> Self {
        let project = Self::tiny();
        project.fill("ballast", 70);
        project
    }

    pub fn both() -> [Self; 2] {
        [Self::tiny(), Self::watched()]
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn fill(&self, folder: &str, files: usize) {
        (0..files).for_each(|n| self.write(&format!("{folder}/{n}"), format!("file {n}")));
    }

    pub fn sparse(&self, path: &str, bytes: u64) {
        self.write(path, "");
        fs::File::create(self.path(path)).unwrap().set_len(bytes).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn try_snapshot(&mut self) -> Result<ObjectId> {
        self.tracker.snapshot(&self.store, &self.store.stop)
    }

    /// How many files a snapshot reads.
    pub fn reads(&mut self) -> usize {
        self.store.reads.store(0, Relaxed);
        self.try_snapshot().unwrap();
        self.store.reads.load(Relaxed)
    }

    /// A snapshot's nodes, having checked it against a new tracker's and that the store holds it.
    #[track_caller]
    pub fn nodes(&mut self) -> BTreeMap<PathBuf, Node> {
        let id = self.try_snapshot().unwrap();
        let other = Store::default();
        let cold = Tracker::new(self.root.clone()).snapshot(&other, &other.stop).unwrap();
        let nodes = flatten(&self.store, id);
        assert_eq!(nodes, flatten(&other, cold));
        assert_eq!(id, cold);
        nodes
    }

    /// The same, for a tree that must have been seen to change.
    #[track_caller]
    pub fn changed(&mut self) -> BTreeMap<PathBuf, Node> {
        assert!(!self.tracker.is_unchanged());
        let nodes = self.nodes();
        assert!(self.tracker.is_unchanged());
        nodes
    }

    /// Checks, for each path, "covered", "private", "absent" or the reason that it is left out.
    #[track_caller]
    pub fn expect(&mut self, expected: &[(&str, &str)]) {
        let nodes = self.nodes();
        for (path, expected) in expected {
            let found = match nodes.get(Path::new(path)) {
                None => "absent".into(),
                Some(Node::File { private: true, .. } | Node::Link { private: true, .. }) => {
                    "private".into()
                }
                Some(Node::Omitted(reason)) => reason.to_string(),
                Some(_) => "covered".into(),
            };
            assert_eq!(found, *expected, "{path}");
        }
    }
}

/// Waits until the times of what was just written are trusted.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(40));
}

fn flatten(store: &Store, tree: ObjectId) -> BTreeMap<PathBuf, Node> {
    let (mut nodes, mut pending) = (BTreeMap::new(), vec![(PathBuf::new(), tree)]);
    while let Some((folder, id)) = pending.pop() {
        for (name, node) in Listing::load(store, id).unwrap().iter() {
            match node {
                Node::Folder { listing, .. } => pending.push((folder.join(name), *listing)),
                Node::File { content, .. } => _ = store.get(*content).unwrap(),
                _ => {}
            }
            nodes.insert(folder.join(name), node.clone());
        }
    }
    nodes
}
