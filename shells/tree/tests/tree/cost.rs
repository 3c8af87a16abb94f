//! Work grows with what changed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flynn_tree::{Deposit, InMemory, ObjectId, Objects, Result, changes, merge, patch, preview};

use crate::model::*;

#[derive(Default)]
struct Counting {
    store: InMemory<'static>,
    reads: AtomicUsize,
    writes: AtomicUsize,
}

impl Counting {
    fn take(&self) -> (usize, usize) {
        (self.reads.swap(0, Relaxed), self.writes.swap(0, Relaxed))
    }
}

impl Objects for Counting {
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        self.reads.fetch_add(1, Relaxed);
        self.store.find(id)
    }
}

impl Deposit for Counting {
    fn add(&self, content: &[u8]) -> Result<ObjectId> {
        self.writes.fetch_add(1, Relaxed);
        self.store.add(content)
    }
}

#[test]
fn one_change_in_a_large_tree_reads_little_and_many_edits_save_once() {
    let counting = &Counting::default();
    let store = &counting.store;
    let wide = (0..10_000).map(|n| (format!("wide/{n}"), file("")));
    let mut files = model(wide.chain((0..100).map(|n| (format!("{n}/a"), file("")))));
    let a = save(store, &files);
    files.insert("wide/7".into(), file("new"));
    let b = save(store, &files);

    assert_eq!(changes(counting, a, b).unwrap().len(), 1);
    assert_eq!(counting.take(), (6, 0));
    assert_eq!(merge(counting, a, &[whole(a, b)]).unwrap().tree, b);
    let (reads, writes) = counting.take();
    assert!(reads < 30 && writes == 3, "{reads} reads, {writes} writes");
    let edits: Vec<_> =
        (0..201).map(|n| if n % 2 == 0 { whole(a, b) } else { whole(b, a) }).collect();
    assert_eq!(merge(counting, a, &edits).unwrap().tree, b);
    assert_eq!(counting.take().1, 3);
}

#[test]
fn a_preview_reads_a_bounded_amount() {
    let counting = &Counting::default();
    let long = "x".repeat(200_000);
    let [a, b] = ["1", "2"].map(|last| {
        let files = (0..50).map(|n| (format!("{n}"), file(format!("{long}\n\n\n\n\n{last}"))));
        save(counting, &model(files))
    });
    let changes = changes(&counting.store, a, b).unwrap();
    assert!(
        preview(counting, &changes, usize::MAX).unwrap().ends_with("[39 more files left out]\n")
    );
    assert_eq!(counting.take().0, 22);
}

#[test]
fn a_large_file_that_is_wholly_rewritten_is_one_hunk() {
    let (store, rng) = (&InMemory::default(), &mut fastrand::Rng::with_seed(1));
    let [a, b] = ["old\n", "new\n"].map(|edge| {
        let lines: String = (0..300_000).map(|_| format!("{}\n", rng.u8(..))).collect();
        save(store, &model([("a", file([edge, &lines, edge].concat()))]))
    });
    let patch = String::from_utf8(patch(store, &changes(store, a, b).unwrap()).unwrap()).unwrap();
    assert_eq!(patch.matches("\n@@").count(), 1);
}
