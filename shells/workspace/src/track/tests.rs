//! What takes smaller limits to show. The rest is in `tests/track`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use flynn_tree::{InMemory, Node};
use tempfile::TempDir;

use super::limits::Amount;
use super::tree::OVER_LIMIT;
use super::*;

struct Setup {
    root: PathBuf,
    tracker: Tracker,
    store: InMemory<'static>,
    _scratch: TempDir,
}

impl Setup {
    fn new(limits: Limits) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let tracker = Tracker::with_limits(root.clone(), limits);
        Self { root, tracker, store: InMemory::default(), _scratch: scratch }
    }

    fn with_overall(entries: u64, bytes: u64) -> Self {
        Self::new(Limits { overall: Amount { entries, bytes }, ..Limits::default() })
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// With files of ten bytes.
    fn fill(&self, folder: &str, files: usize) {
        (0..files).for_each(|n| self.write(&format!("{folder}/{n:03}"), "0123456789"));
    }

    fn snapshot(&mut self) -> ObjectId {
        self.tracker.snapshot(&self.store, &AtomicBool::new(false)).unwrap()
    }

    fn top(&mut self) -> BTreeMap<String, Node> {
        let id = self.snapshot();
        let listing = Listing::load(&self.store, id).unwrap();
        listing.iter().map(|(name, node)| (name.display().to_string(), node.clone())).collect()
    }

    fn left_out(&mut self) -> Vec<String> {
        self.top().into_iter().filter(|(_, it)| *it == OVER_LIMIT).map(|(name, _)| name).collect()
    }

    #[track_caller]
    fn assert_current(&mut self) {
        let cold = Tracker::new(self.root.clone()).snapshot(&self.store, &AtomicBool::new(false));
        assert_eq!(self.snapshot(), cold.unwrap());
    }
}

#[test]
fn folders_that_get_no_watch_are_rescanned() {
    for watches in [0, 2] {
        let mut it = Setup::new(Limits { watches, ..Limits::default() });
        ["a", "b/c", "d"].iter().for_each(|folder| it.fill(folder, 30));
        it.snapshot();
        assert!(it.tracker.watches.polled().count() > 0);
        for path in ["a/000", "b/c/000", "b/new/file", "b/new/file2", "d/000", "top"] {
            assert!(it.tracker.is_unchanged());
            it.write(path, "9876543210");
            assert!(!it.tracker.is_unchanged());
            it.assert_current();
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn watching_starts_once_the_tree_is_not_tiny() {
    let mut it = Setup::new(Limits::default());
    it.fill("a", TINY_ENTRIES - 2);
    it.snapshot();
    assert!(!it.tracker.watches.is_started());
    it.write("one more", "");
    it.snapshot();
    assert!(it.tracker.watches.is_started());
    assert_eq!(it.tracker.watches.polled().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_leaves_gives_up_its_watch() {
    let mut it = Setup::new(Limits { watches: 2, ..Limits::default() });
    it.fill("a", 70);
    it.snapshot();
    let elsewhere = tempfile::tempdir().unwrap();
    fs::rename(it.root.join("a"), elsewhere.path().join("a")).unwrap();
    it.snapshot();
    it.fill("b", 1);
    it.snapshot();
    assert_eq!(it.tracker.watches.polled().collect::<Vec<_>>(), Vec::<&Path>::new());
}

#[test]
fn more_events_than_are_drained_cause_a_rescan() {
    let mut it = Setup::new(Limits { events: 1, ..Limits::default() });
    it.fill("a", 400);
    it.snapshot();
    (0..400).for_each(|n| it.write(&format!("a/{n:03}"), "changed"));
    it.assert_current();
}

#[test]
fn a_folder_that_does_not_fit_is_one_omission_until_there_is_room() {
    let mut it = Setup::with_overall(100, 1 << 20);
    it.fill("a", 70);
    it.fill("b", 70);
    it.fill("c", 5);
    it.write("z", "");
    assert_eq!(it.left_out(), ["b"]);
    fs::remove_dir_all(it.root.join("a")).unwrap();
    it.assert_current();
}

#[test]
fn past_the_limit_what_is_covered_stays_so_and_what_changes_gets_the_reserve() {
    for (entries, bytes) in [(100, 1 << 20), (1000, 1000)] {
        let mut it = Setup::with_overall(entries, bytes);
        it.fill(".", 120);
        let mut left_out = it.left_out();
        assert_eq!(left_out, (100..120).map(|n| n.to_string()).collect::<Vec<_>>());

        it.write("!new", "first");
        it.write("050", "longer than it was");
        it.write(&left_out.pop().unwrap(), "changed");
        assert_eq!(it.left_out(), left_out);
        it.tracker.marks.doubt(&it.root);
        assert_eq!(it.left_out(), left_out);

        (0..20).for_each(|n| it.write(&format!("more{n}"), "0123456789"));
        assert!(it.left_out().len() > left_out.len(), "the reserve has an end");
    }
}

#[test]
fn moving_most_of_a_full_tree_loses_nothing() {
    let mut it = Setup::with_overall(100, 1000);
    it.fill("deep/er/a", 90);
    it.snapshot();
    fs::rename(it.root.join("deep/er/a"), it.root.join("a")).unwrap();
    // A rescan meets the new place before it finds the old one empty.
    it.tracker.marks.doubt(&it.root);
    it.assert_current();
}
