//! Keeping snapshots, and the lock on a workspace.

use std::thread;

use flynn_tree::{Archive, Error, ObjectId, Objects};

use crate::trees::*;
use crate::*;

/// The number of the last transaction, from LMDB's two header pages.
fn commits(folder: &Path) -> u64 {
    let bytes = fs::read(data_file(folder)).unwrap();
    let word = |at: usize| u64::from_ne_bytes(bytes[at..][..8].try_into().unwrap());
    let page = word(40) as u32 as usize;
    word(144).max(word(page + 144))
}

#[test]
fn a_small_keep_is_one_commit_and_a_repeat_is_none() {
    let (dir, store) = new_store();
    let before = commits(dir.path());
    let tree = keep(&store, run(1), &[1, 2]);
    assert_eq!(commits(dir.path()), before + 1);
    keep(&store, run(1), &[1, 2]);
    assert_eq!(commits(dir.path()), before + 1);
    keep(&store, run(2), &[1, 2]);
    assert_eq!(commits(dir.path()), before + 2);
    drop(store);
    assert!(is_whole(Store::open(dir.path()).unwrap().archive().unwrap(), tree));
}

#[test]
fn what_many_threads_add_can_be_read_at_once_and_is_written_in_a_few_lots() {
    let (dir, store) = new_store();
    let before = commits(dir.path());
    let content = |number: u64| format!("{number} ").repeat(400).into_bytes();
    deposit(&store, |deposit| {
        let add_from = |first| {
            for number in first..first + 3_000 {
                deposit.add(&content(number)).unwrap();
                for number in [number, first.max(number.saturating_sub(700))] {
                    assert!(deposit.get(ObjectId::of(&content(number))).is_ok());
                }
            }
        };
        thread::scope(|scope| {
            for first in [0, 2_000, 4_000] {
                scope.spawn(move || add_from(first));
            }
        });
    });
    assert!((3..=5).contains(&(commits(dir.path()) - before)));
    assert!((0..7_000).all(|number| store.get(ObjectId::of(&content(number))).is_ok()));
    assert!(data_file(dir.path()).metadata().unwrap().len() < 3 << 20);
}

#[test]
fn large_objects_are_not_held_back_and_steps_go_on_during_a_keep() {
    let (_dir, store) = new_store();
    deposit(&store, |deposit| {
        let id = deposit.add(&noise(1, 3 << 20)).unwrap();
        assert!(store.get(id).is_ok());
        store.append(batch(run(1), "/", 0, 1)).unwrap();
    });
}

#[test]
fn an_index_is_stored_only_by_a_keep_that_succeeds() {
    let (_dir, store) = new_store();
    deposit(&store, |deposit| {
        deposit.set_index("/w", b"first").unwrap();
        assert_eq!(deposit.index("/w").unwrap().unwrap(), b"first");
    });
    let stopped = store.keep(&run(1).to_string(), &mut |deposit| {
        deposit.set_index("/w", b"second")?;
        Err(Error::Stopped)
    });
    assert!(matches!(stopped, Err(Error::Stopped)));
    deposit(&store, |deposit| {
        assert_eq!(deposit.index("/w").unwrap().unwrap(), b"first");
        assert_eq!(deposit.index("/other").unwrap(), None);
    });
}

#[test]
fn damage_is_reported_in_an_object_and_voids_an_index() {
    let (dir, store) = new_store();
    keep(&store, run(1), &[1]);
    deposit(&store, |deposit| deposit.set_index("/w", &file(2)).unwrap());
    drop(store);
    [stored(dir.path(), 1), file(2)].iter().for_each(|row| damage(dir.path(), row));
    let store = Store::open(dir.path()).unwrap();
    assert!(matches!(store.get(ObjectId::of(&file(1))), Err(Error::Damaged(_))));
    deposit(&store, |deposit| assert_eq!(deposit.index("/w").unwrap(), None));
}

#[test]
fn a_keep_needs_its_trees_and_an_owner_that_can_have_them() {
    let (_dir, store) = new_store();
    let absent = store.keep(&run(1).to_string(), &mut |_| Ok(vec![ObjectId::of(b"absent")]));
    assert!(matches!(absent, Err(Error::Missing(_))));
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    store.erase(run(1)).unwrap();
    for owner in ["no run id", &run(1).to_string()] {
        assert!(store.keep(owner, &mut |deposit| Ok(vec![add_tree(deposit, &[1])?])).is_err());
    }
    assert!(!has_file(&store, 1));
}

#[test]
fn a_workspace_has_one_holder_until_the_lock_is_dropped() {
    let (_dir, store) = new_store();
    let held = store.try_lock("/w").unwrap().unwrap();
    assert!(store.try_lock("/w").unwrap().is_none());
    assert!(store.try_lock("/other").unwrap().is_some());
    drop(held);
    assert!(store.try_lock("/w").unwrap().is_some());
}
