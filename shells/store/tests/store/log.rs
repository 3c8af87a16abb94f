//! Appending, reading and finding runs.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::*;

#[test]
fn interleaved_runs_come_back_apart_after_reopening() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("new/store");
    let (a, b) = (id("ab0000000001"), id("aa0000000002"));
    let store = Store::open(&folder).unwrap();
    for batch in [batch(a, "/a", 0, 2), batch(b, "/b", 0, 1), batch(a, "/a", 2, 1)] {
        store.append(batch).unwrap();
    }
    drop(store);

    let store = Store::open(&folder).unwrap();
    assert_eq!(store.entries(a, 2, 99).unwrap(), [entry(2), entry(3)]);
    assert_eq!(store.entries(a, 1, 1).unwrap(), [entry(1)]);
    assert_eq!(store.entries(b, 1, 99).unwrap(), [entry(1)]);
    assert_eq!(store.newest(9).unwrap(), [b, a]);
    assert_eq!(store.starting_with("a", 9).unwrap(), [b, a]);
    assert_eq!(store.starting_with("ab", 9).unwrap(), [a]);
    assert_eq!(store.starting_with(&"a".repeat(999), 9).unwrap(), []);
    assert_eq!(
        [None, Some("/b"), Some("/c")].map(|at| store.latest(at).unwrap()),
        [Some(a), Some(b), None]
    );
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn an_append_at_the_wrong_seq_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (store, run) = (Store::open(dir.path()).unwrap(), id("000000000001"));
    assert!(matches!(store.append(batch(run, "/", 1, 1)), Err(LogError::Conflict(_))));
    assert_eq!(store.count().unwrap(), 0);
    store.append(batch(run, "/", 0, 2)).unwrap();
    assert!(matches!(store.append(batch(run, "/", 1, 5)), Err(LogError::Conflict(_))));
    assert_eq!(store.entries(run, 1, 99).unwrap().len(), 2);
}

#[test]
fn a_lease_has_one_holder_until_it_is_dropped() {
    let dir = tempfile::tempdir().unwrap();
    let (store, run) = (Store::open(dir.path()).unwrap(), id("000000000001"));
    assert!(!store.is_leased(run));
    let lease = store.lease(run).unwrap();
    assert!(store.is_leased(run));
    assert!(matches!(store.lease(run), Err(LogError::Busy(_))));
    store.lease(id("000000000002")).unwrap();
    drop(lease);
    store.lease(run).unwrap();
}

#[test]
fn the_map_grows_and_a_blob_is_stored_once() {
    let dir = tempfile::tempdir().unwrap();
    let (store, run) = (Store::open(dir.path()).unwrap(), id("000000000001"));
    let noise = noise(1, 1 << 20);
    let blobs: Vec<Blob> =
        (0..70).map(|name| Blob { digest: [name; 32], content: noise.clone() }).collect();
    store.append(Batch { blobs: blobs.clone(), ..batch(run, "/", 0, 1) }).unwrap();
    let size = fs::metadata(data_file(dir.path())).unwrap().len();
    assert!(size > 64 << 20);

    store.append(Batch { blobs: blobs[..3].into(), ..batch(run, "/", 1, 1) }).unwrap();
    assert!(fs::metadata(data_file(dir.path())).unwrap().len() < size + (1 << 20));
    assert!(store.blob(&[69; 32]).unwrap() == Some(noise));
    assert_eq!(store.blob(&[70; 32]).unwrap(), None);
}

#[test]
fn a_changed_byte_and_a_cut_file_are_reported() {
    let dir = tempfile::tempdir().unwrap();
    let run = id("000000000001");
    Store::open(dir.path()).unwrap().append(batch(run, "/", 0, 2_000)).unwrap();
    damage(dir.path(), b"envelope 1234");
    let error = Store::open(dir.path()).unwrap().entries(run, 1_000, 512).unwrap_err();
    assert!(matches!(error, LogError::Damaged { seq: 1234, .. }), "{error}");

    let bytes = fs::read(data_file(dir.path())).unwrap();
    fs::write(data_file(dir.path()), &bytes[..bytes.len() / 2]).unwrap();
    let error = Store::open(dir.path()).err().unwrap().to_string();
    assert!(error.contains("data.mdb is damaged"), "{error}");
}

#[test]
fn a_new_store_reserves_the_space_that_lmdb_cannot_do_without() {
    let dir = tempfile::tempdir().unwrap();
    let _store = Store::open(dir.path()).unwrap();
    let lock = data_file(dir.path()).with_file_name("lock.mdb").metadata().unwrap();
    assert!(data_file(dir.path()).metadata().unwrap().blocks() * 512 >= 64 << 10);
    assert!(lock.blocks() * 512 >= lock.len() && lock.len() > 0);
}
