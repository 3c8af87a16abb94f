//! What erasing a run removes, and what it keeps.

use flynn_core::{Status, Time};

use crate::*;

fn runs() -> [RunId; 4] {
    [0xa, 0xb, 0xc, 0xd].map(RunId::from_random)
}

#[test]
fn the_content_is_in_no_file_and_everything_else_is_as_it_was() {
    let (dir, [erased, other, ..]) = (tempfile::tempdir().unwrap(), runs());
    let store = Store::open(dir.path()).unwrap();
    let (own, shared) = (noise(1, 20_000), noise(2, 20_000));
    for after in 0..20 {
        let mut step = batch(erased, "/secret-folder", after, 1);
        step.entries[0].body = b"secret body".into();
        step.entries[0].salt = *b"sixteen of salt!";
        step.summary.model = "secret model".into();
        step.summary.objective = format!("secret objective {after}.");
        step.summary.status = (after % 5 == 0).then_some(Status::Parked);
        store.append(with_blob(batch(other, "/", after, 1), 2, &shared)).unwrap();
        store.append(with_blob(with_blob(step, 1, &own), 2, &shared)).unwrap();
    }
    let whole = |run| {
        let summary = store.summary(run).unwrap().unwrap();
        (summary, store.entries(run, 1, 99).unwrap(), store.seals(run).unwrap())
    };
    let ((summary, entries, seals), others) = (whole(erased), whole(other));
    // The last but one objective is only in a page that has been freed.
    let secrets =
        [&b"secret"[..], b"objective 18.", b"sixteen of salt!", &own[9_000..9_032], &[1; 32]];
    assert_eq!(secrets.map(|secret| on_disk(dir.path(), secret)), [true; 5]);

    for _ in 0..2 {
        store.erase(erased).unwrap();
        assert_eq!(secrets.map(|secret| on_disk(dir.path(), secret)), [false; 5]);
        let entries = entries.iter().cloned().map(Entry::into_erased).collect();
        assert_eq!(whole(erased), (summary.clone().into_erased(), entries, seals.clone()));
        assert_eq!(whole(other), others);
        assert_eq!(store.blob(&[1; 32]).unwrap(), None);
        assert!(store.blob(&[2; 32]).unwrap().unwrap() == shared);
        assert_eq!(store.newest(9).unwrap(), [erased, other]);
        assert_eq!(store.starting_with("0", 9).unwrap(), [erased, other]);
    }
    store.erase(other).unwrap();
    assert!(!on_disk(dir.path(), &shared[9_000..9_032]));
}

#[test]
fn an_absent_or_working_run_is_not_erased_and_an_erased_one_does_not_go_on() {
    let (dir, [run, ..]) = (tempfile::tempdir().unwrap(), runs());
    let store = Store::open(dir.path()).unwrap();
    assert!(matches!(store.erase(run), Err(LogError::NotFound(_))));
    store.append(batch(run, "/", 0, 1)).unwrap();
    let lease = store.lease(run).unwrap();
    assert!(matches!(store.erase(run), Err(LogError::Busy(_))));
    drop(lease);
    store.erase(run).unwrap();
    for after in [0, 1] {
        assert!(matches!(store.append(batch(run, "/", after, 1)), Err(LogError::Erased(_))));
    }
}

#[test]
fn a_workspace_falls_back_to_its_most_recent_other_run() {
    let (dir, [a, b, c, d]) = (tempfile::tempdir().unwrap(), runs());
    let store = Store::open(dir.path()).unwrap();
    for (run, workspace, after, time) in
        [(a, "/w", 0, 1), (b, "/w", 0, 3), (c, "/w", 0, 2), (d, "/w", 0, 4), (d, "/moved", 1, 5)]
    {
        let mut step = batch(run, workspace, after, 1);
        step.summary.updated = Time(time);
        store.append(step).unwrap();
    }
    for (erased, left) in [(d, Some(b)), (c, Some(b)), (b, Some(a)), (a, None)] {
        store.erase(erased).unwrap();
        assert_eq!(["/w", "/moved"].map(|at| store.latest(Some(at)).unwrap()), [left, None]);
    }
}

#[test]
fn damaged_rows_lose_their_content_only_in_the_erased_run() {
    let (dir, [erased, other, ..]) = (tempfile::tempdir().unwrap(), runs());
    let store = Store::open(dir.path()).unwrap();
    for (run, name, text) in [(other, 1, "kept"), (erased, 2, "secret")] {
        let mut step = batch(run, "/", 0, 2);
        step.entries[0].body = format!("{text} and whole").into();
        step.entries[1].body = format!("{text} body, to damage").into();
        step.summary.objective = format!("{text} objective, to damage");
        store.append(with_blob(step, name, b"blob")).unwrap();
    }
    drop(store);
    damage(dir.path(), b"to damage");

    let store = Store::open(dir.path()).unwrap();
    store.erase(erased).unwrap();
    assert!(!on_disk(dir.path(), b"secret"));
    assert!(on_disk(dir.path(), b"kept body, to damagd"));
    assert!(on_disk(dir.path(), b"kept objective, to damagd"));
    assert_eq!([1, 2].map(|name| store.blob(&[name; 32]).unwrap().is_some()), [true, false]);
    assert!(store.summary(erased).is_err() && store.summary(other).is_err());
    assert_eq!(store.newest(9).unwrap(), [erased, other]);
}

#[test]
fn a_key_that_damage_put_out_of_order_is_kept_and_overwrites_nothing() {
    // The third entry's key becomes one that is free, or the first entry's.
    for (seq, collides) in [(0, false), (1, true)] {
        let (dir, [erased, other, ..]) = (tempfile::tempdir().unwrap(), runs());
        let store = Store::open(dir.path()).unwrap();
        store.append(batch(erased, "/", 0, 1)).unwrap();
        store.append(batch(other, "/", 0, 3)).unwrap();
        drop(store);
        overwrite(dir.path(), &key(1, 3), &key(1, seq));

        let store = Store::open(dir.path()).unwrap();
        assert_eq!(store.erase(erased).is_err(), collides);
        assert!(on_disk(dir.path(), b"body 3"));
        assert_eq!(store.entries(other, 1, 2).unwrap(), [entry(1), entry(2)]);
    }
}
