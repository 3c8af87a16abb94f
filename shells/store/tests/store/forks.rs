//! Runs that begin in the middle of another.

use crate::*;

#[test]
fn a_fork_stores_only_its_own_entries_and_keeps_its_parent() {
    let (_dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 5)).unwrap();
    store.append(fork(run(2), run(1), 3)).unwrap();
    let mut next = batch(run(2), "/", 4, 1);
    assert!(matches!(store.append(next.clone()), Err(LogError::Conflict(_))));
    next.summary.parent = Some((run(1), 3));
    store.append(next).unwrap();
    for from in [1, 4] {
        assert_eq!(store.entries(run(2), from, 9).unwrap(), [entry(4), entry(5)]);
    }
    assert_eq!(store.entries(run(2), 5, 9).unwrap(), [entry(5)]);
}

#[test]
fn a_fork_needs_the_history_that_it_inherits() {
    let (_dir, store) = new_store();
    let refused = |batch| store.append(batch).unwrap_err();
    assert!(matches!(refused(fork(run(2), run(1), 3)), LogError::NotFound(it) if it == run(1)));
    store.append(batch(run(1), "/", 0, 3)).unwrap();
    assert!(matches!(refused(fork(run(2), run(1), 4)), LogError::Conflict(_)));
    assert!(matches!(
        refused(Batch { after: 0, ..fork(run(2), run(1), 3) }),
        LogError::Conflict(_)
    ));
    store.erase(run(1)).unwrap();
    assert!(matches!(refused(fork(run(2), run(1), 3)), LogError::Erased(it) if it == run(1)));
    assert_eq!(store.count().unwrap(), 1);
}

#[test]
fn forks_are_erased_before_their_parents() {
    let (dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 3)).unwrap();
    store.append(fork(run(2), run(1), 3)).unwrap();
    store.append(fork(run(3), run(2), 4)).unwrap();
    for parent in [1, 2] {
        let error = store.erase(run(parent)).unwrap_err();
        let expected = (run(parent), run(parent + 1));
        assert!(matches!(error, LogError::Forked { run, fork } if (run, fork) == expected));
    }
    assert_eq!(data_folders(dir.path()), ["data-1"]);
    [3, 2, 1].into_iter().for_each(|number| store.erase(run(number)).unwrap());
}
