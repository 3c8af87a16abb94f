//! The store's folder across rewrites.

use std::os::unix::fs::PermissionsExt;

use heed::types::Bytes;
use heed::{CommitOrAbort, EnvOpenOptions};

use crate::*;

#[test]
fn leftovers_go_at_the_next_open_or_erase_and_nothing_else_does() {
    let (dir, run) = (tempfile::tempdir().unwrap(), id("000000000001"));
    let plant = |name: &str| {
        fs::create_dir(dir.path().join(name)).unwrap();
        fs::write(dir.path().join(name).join("data.mdb"), "left over").unwrap();
    };
    let store = Store::open(dir.path()).unwrap();
    store.append(batch(run, "/", 0, 1)).unwrap();
    ["draft", "keys", "data-07"].into_iter().for_each(plant);
    store.erase(run).unwrap();
    assert_eq!(data_folders(dir.path()), ["data-07", "data-2", "keys"]);
    drop(store);

    ["draft", "data-1"].into_iter().for_each(plant);
    assert_eq!(Store::open(dir.path()).unwrap().newest(9).unwrap(), [run]);
    assert_eq!(data_folders(dir.path()), ["data-07", "data-2", "keys"]);
}

#[test]
fn only_the_owner_can_read_and_the_eraser_lets_go_of_the_old_file() {
    let (dir, run) = (tempfile::tempdir().unwrap(), id("000000000001"));
    let folder = dir.path().join("store");
    let store = Store::open(&folder).unwrap();
    store.append(batch(run, "/", 0, 1)).unwrap();
    for _ in 0..2 {
        for path in walk(&folder) {
            let mode = path.metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        }
        let old = data_file(&folder).display().to_string();
        store.erase(run).unwrap();
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(&old));
    }
}

#[test]
fn a_store_larger_than_the_first_map_is_rewritten_and_grows_on() {
    let dir = tempfile::tempdir().unwrap();
    let (store, noise) = (Store::open(dir.path()).unwrap(), noise(1, 1 << 20));
    let (erased, other) = (id("000000000001"), id("000000000002"));
    let step = |after, names: std::ops::Range<u8>| {
        names.fold(batch(other, "/", after, 1), |step, name| with_blob(step, name, &noise))
    };
    store.append(batch(erased, "/", 0, 1)).unwrap();
    store.append(step(0, 0..70)).unwrap();
    store.erase(erased).unwrap();
    store.append(step(1, 70..130)).unwrap();
    assert!((0..130).all(|name| store.blob(&[name; 32]).unwrap().unwrap() == noise));
}

#[test]
fn the_copy_is_densely_packed() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    let (erased, other) = (id("000000000001"), id("000000000002"));
    store.append(batch(erased, "/", 0, 1)).unwrap();
    let mut step = batch(other, "/", 0, 1_000);
    step.entries.iter_mut().for_each(|entry| entry.body = vec![0; 930]);
    store.append(step).unwrap();
    store.erase(erased).unwrap();
    let size = data_file(dir.path()).metadata().unwrap().len();
    assert!(size < 1_200_000, "{size}");
}

#[test]
#[expect(unsafe_code, reason = "LMDB maps its files")]
fn a_table_of_a_newer_version_is_not_lost() {
    let (dir, run) = (tempfile::tempdir().unwrap(), id("000000000001"));
    Store::open(dir.path()).unwrap().append(batch(run, "/", 0, 1)).unwrap();
    // SAFETY: nothing else has the files open.
    let env = unsafe { EnvOpenOptions::new().max_dbs(1).open(dir.path().join("data-1")) }.unwrap();
    env.create_databases_and_commit(env.write_txn().unwrap(), |opener, txn| {
        opener
            .create_database::<Bytes, Bytes>(txn, Some("newer"))
            .map(CommitOrAbort::<_, ()>::Commit)
    })
    .unwrap();
    drop(env);
    let error = Store::open(dir.path()).unwrap().erase(run).unwrap_err();
    assert!(error.to_string().contains("a newer version"), "{error}");
}
