//! Forks, and reading a run back from its bundle.

use std::io::Read;
use std::sync::Arc;

use flynn_core::*;
use flynn_driver::*;
use flynn_verify::{Keyring, Kind, SecretKey};

use crate::{Faulty, finished, run};

fn resume() -> Input {
    Input::Resume { message: Some("more".into()), settings: None }
}

/// Forks `of` after event `seq`, and stops the fork twice. That gives it five events of its own.
fn fork(log: &Arc<MemoryLog>, of: RunId, seq: u64) -> RunId {
    let past = Past::read(&**log, of).unwrap();
    let mut inherited = Mission::default();
    past.records[..seq as usize].iter().for_each(|record| inherited.apply(record));
    let (parent, root) = past.origin(seq).unwrap();
    let fork = Fork { parent: parent.to_string(), root, ..Fork::default() };
    let id = RunId::from_random(seq);
    let mut driver = Driver::fork(log.clone(), id, [2; 32], inherited).unwrap();
    driver.step(Time(3), Input::Fork(fork.into())).unwrap();
    // With no grant, it fails at once.
    driver.step(Time(4), resume()).unwrap();
    id
}

/// A run with a blob, its fork after event 3, and that one's fork after event 6.
fn family() -> (Arc<MemoryLog>, [RunId; 2]) {
    let log = Arc::new(MemoryLog::default());
    finished(log.clone(), &"long ".repeat(500));
    let child = fork(&log, run(), 3);
    let grandchild = fork(&log, child, 6);
    (log, [child, grandchild])
}

fn bytes(mut export: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    export.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_fork_of_a_fork_reads_each_ancestor_up_to_its_place_and_stores_none_of_them() {
    let (log, [child, grandchild]) = family();
    let mut parent = Driver::open(log.clone(), run(), [3; 32]).unwrap();
    parent.step(Time(5), resume()).unwrap();

    let past = |run| Past::read(&*log, run).unwrap();
    assert_eq!(past(grandchild).records[..3], past(run()).records[..3]);
    assert_eq!(past(grandchild).records[..6], past(child).records[..6]);
    assert_eq!(log.entries(grandchild, 1, 99).unwrap().len(), 5);
    let owners = [0, 3, 4, 6, 7, 11, 12].map(|seq| Some(past(grandchild).origin(seq)?.0));
    let [run, child, grandchild] = [run(), child, grandchild].map(Some);
    assert_eq!(owners, [None, run, child, child, grandchild, grandchild, None]);
}

#[test]
fn a_fork_is_refused_if_what_it_inherits_was_rewritten_but_not_for_a_later_event() {
    fn forge<const AT: usize>(all: &mut Vec<Entry>) {
        let stream = run().to_string();
        let record = all[AT].decode(&stream, |_| Ok(None)).unwrap();
        let forged = Entry::encode(&stream, &record, None, [0; 16], &mut Vec::new()).unwrap();
        all.splice(AT..=AT, [forged]);
    }
    let (log, forks) = family();
    let forged =
        |how| Arc::new(Faulty { log: log.clone(), on_entries: Some(how), ..Faulty::default() });
    let trusted = log.keys().unwrap().trusted;
    for fork in forks {
        let log = forged(forge::<1>);
        assert!(matches!(Past::read(&*log, fork), Err(LogError::Unsealed { .. })));
        assert!(matches!(Driver::open(log.clone(), fork, [3; 32]), Err(LogError::Unsealed { .. })));
        let report = Spine::of(&*log, fork).unwrap().verify(&trusted).unwrap();
        assert_eq!(report.failure().unwrap().seq, Some(4));
        Driver::open(forged(forge::<3>), fork, [3; 32]).unwrap();
    }
}

#[test]
fn only_a_new_stream_can_be_a_fork_and_it_must_say_so_first() {
    let (log, [child, _]) = family();
    let fork = Input::Fork(Fork { parent: run().to_string(), ..Fork::default() }.into());
    for of in [run(), child] {
        let mut own = Driver::open(log.clone(), of, [3; 32]).unwrap();
        let id = RunId::from_random(99);
        let mut new = Driver::fork(log.clone(), id, [4; 32], own.mission().clone()).unwrap();
        assert!(matches!(new.step(Time(5), resume()), Err(LogError::Conflict(_))));
        assert!(matches!(own.step(Time(5), fork.clone()), Err(LogError::Conflict(_))));
    }
}

#[test]
fn a_fork_proves_its_own_events_and_no_others() {
    let (log, [_, fork]) = family();
    let (spine, trusted) = (Spine::of(&*log, fork).unwrap(), log.keys().unwrap().trusted);
    let holds = |proof: Option<Vec<u8>>| {
        proof.map(|it| flynn_verify::verify(&it[..], &trusted).unwrap().failure().is_none())
    };
    for seq in 0..14 {
        let is_own = (7..=11).contains(&seq);
        assert_eq!(holds(spine.prove_event(seq).unwrap()), is_own.then_some(true), "{seq}");
    }
    assert_eq!(holds(spine.prove_extends(&spine.earlier()[0]).unwrap()), Some(true));
}

#[test]
fn a_bundle_imports_under_its_own_key_or_a_trusted_one_and_no_other() {
    let (log, [_, fork]) = family();
    let bundle = bytes(Spine::of(&*log, fork).unwrap().bundle().unwrap());
    for keyring in [None, Some(&log.keys().unwrap().trusted)] {
        let Imported { run, records, .. } = import(&bundle, keyring).unwrap();
        assert_eq!((run, records), (fork, Past::read(&*log, fork).unwrap().records));
    }
    let stranger = Keyring(vec![SecretKey::from_bytes(&[9; 32]).public().into()]);
    assert!(matches!(import(&bundle, Some(&stranger)), Err(ImportError::Refused(_))));
}

#[test]
fn a_damaged_bundle_and_a_plain_record_are_not_imported() {
    let (log, [_, fork]) = family();
    let spine = Spine::of(&*log, fork).unwrap();
    let record = bytes(spine.record());
    assert!(matches!(import(&record, None), Err(ImportError::NoContent(Kind::Record))));

    let bundle = bytes(spine.bundle().unwrap());
    for at in (0..bundle.len()).step_by(97) {
        let mut changed = bundle.clone();
        changed[at] ^= 1;
        for damaged in [&changed, &bundle[..at]] {
            assert!(matches!(import(damaged, None), Err(ImportError::Refused(_))), "{at}");
        }
    }
}
