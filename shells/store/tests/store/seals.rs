//! The checkpoints that a run keeps.

use flynn_core::Status;

use crate::*;

/// One step for each of `stops`, which says whether the run stopped there.
fn steps(log: &dyn Log, run: RunId, stops: &[bool]) {
    for (after, stops) in (0..).zip(stops) {
        let mut batch = batch(run, "/", after, 1);
        batch.summary.status = stops.then_some(Status::Failed);
        log.append(batch).unwrap();
    }
}

#[test]
fn each_stop_and_the_latest_step_keep_their_seals() {
    let dir = tempfile::tempdir().unwrap();
    let (a, b) = (id("00000000000a"), id("00000000000b"));
    let seal = |seq| Seal { seq, checkpoint: format!("checkpoint {seq}").into() };
    for log in [&Store::open(dir.path()).unwrap() as &dyn Log, &MemoryLog::default()] {
        assert_eq!(log.seals(a).unwrap(), []);
        steps(log, a, &[false, true, true, false, false]);
        steps(log, b, &[true, false, true]);
        assert_eq!(log.seals(a).unwrap(), [2, 3, 5].map(seal));
        assert_eq!(log.seals(b).unwrap(), [1, 3].map(seal));
    }
}

#[test]
fn a_changed_or_missing_seal_is_an_error() {
    for wanted in [b"checkpoint 1", &b"checkpoint 3"[..], &key(0, 1)] {
        let (dir, run) = (tempfile::tempdir().unwrap(), id("00000000000a"));
        steps(&Store::open(dir.path()).unwrap(), run, &[true, true, false]);
        damage(dir.path(), wanted);
        let error = Store::open(dir.path()).unwrap().seals(run).unwrap_err();
        assert!(error.to_string().contains("is damaged"), "{error}");
    }
}
