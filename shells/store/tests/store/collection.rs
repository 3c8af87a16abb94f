//! What collection takes back, and what it leaves.

use std::thread;
use std::time::Duration;

use flynn_tree::{Archive, ObjectId, Objects};

use crate::trees::*;
use crate::*;

#[test]
fn only_what_nothing_needs_goes_and_usage_foretells_how_much() {
    let (dir, store) = new_store();
    let mut step = with_blob(batch(run(1), "/", 0, 3), 1, &noise(1, 100_000));
    step.blobs.push(Blob { digest: [2; 32], content: noise(2, 200_000) });
    store.append(step.clone()).unwrap();
    store.append(batch(run(2), "/", 0, 1)).unwrap();
    keep(&store, run(1), &Vec::from_iter(0..2_000));
    let kept = keep(&store, run(2), &Vec::from_iter(1_400..2_100));
    deposit(&store, |deposit| {
        deposit.add(&file(9_999)).unwrap();
        deposit.set_index("/", &noise(3, 100_000)).unwrap();
    });

    let file_bytes = || data_file(dir.path()).metadata().unwrap().len();
    let (idle, usage) = (store.usage(&[]).unwrap(), store.usage(&[run(1)]).unwrap());
    assert_eq!((usage.runs, usage.file_bytes), (2, file_bytes()));
    assert!(usage.blob_bytes > 300_000 && usage.snapshot_bytes > 730_000, "{usage:?}");
    assert!((1..100_000).contains(&usage.log_bytes), "{usage:?}");
    assert!(usage.reclaimable_bytes > idle.reclaimable_bytes + 400_000);
    assert!(has_file(&store, 0) && has_file(&store, 9_999));

    store.collect(&[run(1), run(1)]).unwrap();
    let freed = usage.file_bytes - file_bytes();
    assert!(freed.abs_diff(usage.reclaimable_bytes) < freed / 5, "{freed} {usage:?}");
    assert!(is_whole(&store, kept) && !has_file(&store, 0) && !has_file(&store, 9_999));
    assert_eq!([1, 2].map(|name| store.blob(&[name; 32]).unwrap().is_some()), [true, false]);
    assert_eq!(store.entries(run(1), 1, 9).unwrap(), step.entries);
    deposit(&store, |deposit| assert_eq!(deposit.index("/").unwrap(), None));
    assert!(is_whole(&store, keep(&store, run(1), &[0])));
}

#[test]
fn a_working_run_keeps_its_snapshots_even_before_its_first_step() {
    let (_dir, store) = new_store();
    let lease = store.lease(run(1)).unwrap();
    let tree = keep(&store, run(1), &[1]);
    assert!(matches!(store.collect(&[run(1)]), Err(LogError::Busy(_))));
    store.collect(&[]).unwrap();
    assert!(is_whole(&store, tree));
    drop(lease);
    store.collect(&[]).unwrap();
    assert!(!has_file(&store, 1));
}

#[test]
fn ancestors_keep_their_snapshots_for_a_fork_that_keeps_its_own() {
    let (_dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    for (number, parent) in [(2, 1), (3, 2), (4, 1)] {
        store.append(fork(run(number), run(parent), parent)).unwrap();
    }
    let trees = [1, 2, 3, 4].map(|number| keep(&store, run(number), &[number]));
    let whole = || trees.map(|tree| is_whole(&store, tree));
    store.collect(&[1, 2, 4].map(run)).unwrap();
    assert_eq!(whole(), [true, true, true, false]);
    store.erase(run(3)).unwrap();
    store.collect(&[1, 2, 4].map(run)).unwrap();
    assert_eq!(whole(), [false; 4]);
}

#[test]
fn collection_waits_for_a_keep_and_then_refuses_a_run_that_resumed_meanwhile() {
    let (_dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    let tree = keep(&store, run(1), &[1]);
    thread::scope(|scope| {
        let mut started = None;
        deposit(&store, |_| {
            let collector = scope.spawn(|| store.collect(&[run(1)]));
            thread::sleep(Duration::from_millis(200));
            started = Some((collector, store.lease(run(1)).unwrap()));
        });
        let (collector, _lease) = started.unwrap();
        assert!(matches!(collector.join().unwrap(), Err(LogError::Busy(_))));
    });
    assert!(is_whole(&store, tree));
}

#[test]
fn erasure_takes_the_files_that_no_other_run_has() {
    let (dir, store) = new_store();
    (1..=2).for_each(|number| store.append(batch(run(number), "/", 0, 1)).unwrap());
    keep(&store, run(1), &[1, 3]);
    let other = keep(&store, run(2), &[2, 3]);
    deposit(&store, |deposit| deposit.set_index("/", &file(4)).unwrap());
    let rows = [stored(dir.path(), 1), stored(dir.path(), 2), stored(dir.path(), 3), file(4)];
    let on_disk = || rows.each_ref().map(|row| on_disk(dir.path(), row));
    assert_eq!(on_disk(), [true; 4]);
    drop(store.try_lock("/secret").unwrap());
    let _held = store.try_lock("/in use").unwrap();
    let digest = ObjectId::of(b"/secret").to_string();
    let is_named = || walk(dir.path()).iter().any(|it| it.to_str().unwrap().contains(&digest));
    assert!(is_named());

    store.erase(run(1)).unwrap();
    assert_eq!(on_disk(), [false, true, true, false]);
    assert!(is_whole(&store, other) && store.find(ObjectId::of(&file(1))).unwrap().is_none());
    assert!(!is_named() && store.try_lock("/in use").unwrap().is_none());
}
