//! Snapshots at rest, and their key.

use std::os::unix::fs::PermissionsExt;
use std::thread;

use flynn_tree::{Archive, ObjectId, Objects};

use crate::trees::*;
use crate::*;

fn key_file(folder: &Path) -> PathBuf {
    folder.join("keys/snapshots")
}

#[test]
fn no_file_is_on_disk_as_it_is_and_rotation_leaves_the_key() {
    let (dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    assert!(!key_file(dir.path()).exists());
    deposit(&store, |deposit| _ = deposit.add(b"TOKEN=hunter2").unwrap());
    let tree = keep(&store, run(1), &[1]);
    assert!(!on_disk(dir.path(), b"hunter2") && !on_disk(dir.path(), &file(1)[100..116]));
    assert_eq!(key_file(dir.path()).metadata().unwrap().permissions().mode() & 0o077, 0);
    store.key_folder().rotate().unwrap();
    store.collect(&[]).unwrap();
    drop(store);
    assert!(is_whole(&Store::open(dir.path()).unwrap(), tree));
}

#[test]
fn first_snapshots_at_once_agree_on_the_key() {
    let (dir, store) = new_store();
    let trees = thread::scope(|scope| {
        let store = &store;
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || keep(store, run(seed), &[seed])));
        threads.map(|thread| thread.join().unwrap())
    });
    drop(store);
    let store = Store::open(dir.path()).unwrap();
    assert!(trees.into_iter().all(|tree| is_whole(&store, tree)));
}

#[test]
fn without_the_right_key_nothing_is_read_written_or_dropped() {
    let (dir, store) = new_store();
    (1..=2).for_each(|number| store.append(batch(run(number), "/", 0, 1)).unwrap());
    let (tree, path) = (keep(&store, run(1), &[1]), key_file(dir.path()));
    drop(store);
    let right = fs::read(&path).unwrap();
    for (key, why) in [
        (None, "is missing"),
        (Some("0".repeat(64)), "another store"),
        (Some("0".into()), "64 hex"),
    ] {
        key.as_ref().map_or_else(|| fs::remove_file(&path), |key| fs::write(&path, key)).unwrap();
        let store = Store::open(dir.path()).unwrap();
        for error in [
            store.get(tree).unwrap_err().to_string(),
            store.keep(&run(2).to_string(), &mut |_| Ok(vec![tree])).unwrap_err().to_string(),
            store.collect(&[]).unwrap_err().to_string(),
            store.erase(run(2)).unwrap_err().to_string(),
        ] {
            assert!(error.contains(why), "{error}");
        }
        assert_eq!(fs::read_to_string(&path).ok(), key);
    }
    fs::write(&path, right).unwrap();
    assert!(is_whole(&Store::open(dir.path()).unwrap(), tree));
}

#[test]
fn a_lost_key_is_replaced_once_the_snapshots_are_dropped() {
    let (dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    keep(&store, run(1), &[1]);
    drop(store);
    fs::remove_file(key_file(dir.path())).unwrap();
    let store = Store::open(dir.path()).unwrap();
    store.usage(&[run(1)]).unwrap();
    store.collect(&[run(1)]).unwrap();
    assert!(store.find(ObjectId::of(&file(1))).unwrap().is_none());
    assert!(is_whole(&store, keep(&store, run(1), &[1])));
}
