//! What is read and stored, and what is assumed to be stored already.

use std::fs::OpenOptions;
use std::sync::atomic::Ordering::Relaxed;

use flynn_tree::Error;
use flynn_workspace::Tracker;

use crate::project::{Project, Store, settle};

fn next_run(it: &mut Project) -> usize {
    it.tracker = Tracker::new(it.root.clone());
    it.reads()
}

#[test]
fn only_what_changed_is_read() {
    for mut it in Project::both() {
        it.fill("a", 5);
        settle();
        it.reads();
        assert_eq!(it.reads(), 0);
        it.write("a/0", "file x");
        assert_eq!(it.reads(), 1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_notified_file_is_read_whatever_its_times_say() {
    let mut it = Project::watched();
    settle();
    it.reads();
    // All that shows of a write through a mapping.
    drop(OpenOptions::new().write(true).open(it.path("ballast/0")).unwrap());
    assert_eq!(it.reads(), 1);
}

#[test]
fn the_next_run_reads_only_what_changed() {
    let mut it = Project::watched();
    settle();
    assert_eq!(it.reads(), 70);
    assert_eq!(next_run(&mut it), 0);
    it.write("ballast/0", "file x");
    settle();
    assert_eq!(next_run(&mut it), 1);
    it.nodes();
    assert_eq!(it.store.index_writes.load(Relaxed), 1);
}

#[test]
fn a_damaged_index_is_replaced() {
    let mut it = Project::watched();
    settle();
    it.reads();
    it.store.index.lock().unwrap().as_mut().unwrap()[30] ^= 1;
    assert_eq!([next_run(&mut it), next_run(&mut it)], [70, 0]);
    it.store.index.lock().unwrap().as_mut().unwrap().clear();
    assert_eq!(next_run(&mut it), 70);
}

#[test]
fn a_tiny_tree_has_no_index() {
    let mut it = Project::tiny();
    it.fill("a", 40);
    settle();
    it.reads();
    assert_eq!(it.store.index_writes.load(Relaxed), 0);
}

#[test]
fn after_forget_nothing_is_taken_to_be_stored() {
    let mut it = Project::watched();
    settle();
    it.reads();
    it.tracker.forget();
    assert!(!it.tracker.is_unchanged());
    assert_eq!(it.reads(), 70);
}

#[test]
fn what_went_into_a_failed_deposit_is_added_again() {
    for mut it in Project::both() {
        it.nodes();
        it.fill("new", 10);
        settle();
        let mut failing = Store::default();
        failing.fails_after = Some(10);
        assert!(matches!(it.tracker.snapshot(&failing, &failing.stop), Err(Error::Other(_))));
        it.changed();
    }
}

#[test]
fn a_scan_ends_soon_after_it_is_told_to() {
    let mut it = Project::tiny();
    it.fill("a", 400);
    it.store.stops_after = Some(10);
    assert!(matches!(it.try_snapshot(), Err(Error::Stopped)));
    assert!(it.store.reads.load(Relaxed) < 30);
    it.store = Store::default();
    assert_eq!(it.changed().len(), 401);
}
