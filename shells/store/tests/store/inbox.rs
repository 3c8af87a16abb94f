//! Letters that wait for a run's writer.

use std::sync::Arc;

use flynn_core::{Capability, Consent, Event, Grant, Input, ModelSpec, Settings, Time};

use crate::*;

fn with_runs() -> (tempfile::TempDir, Store) {
    let (dir, store) = new_store();
    (1..=2).for_each(|number| store.append(batch(run(number), "/", 0, 1)).unwrap());
    (dir, store)
}

/// Empties a run's inbox.
fn drain(store: &Store, run: RunId) -> Vec<Vec<u8>> {
    let take = || {
        let (number, letter) = store.oldest(run).unwrap()?;
        store.remove(run, number).unwrap();
        Some(letter)
    };
    std::iter::from_fn(take).collect()
}

#[test]
fn each_run_has_its_own_letters_in_order_and_a_number_is_never_used_again() {
    let (dir, store) = with_runs();
    // Enough that a number outgrows its last byte.
    let letters: Vec<Vec<u8>> = (0..130).map(|at| vec![255 - at]).collect();
    let mut last = 0;
    for letter in &letters {
        store.add(run(2), b"other").unwrap();
        last = store.add(run(1), letter).unwrap();
    }
    drop(store);

    let store = Store::open(dir.path()).unwrap();
    assert_eq!(drain(&store, run(1)), letters);
    assert_eq!(store.oldest(run(2)).unwrap(), Some((1, b"other".into())));
    assert!(store.add(run(1), b"").unwrap() > last);
    assert!(matches!(store.add(run(3), b""), Err(LogError::NotFound(_))));
}

#[test]
fn a_letter_leaves_with_its_batch_or_not_at_all() {
    let (_dir, store) = with_runs();
    let [first, second] = [b"1", b"2"].map(|letter| store.add(run(1), letter).unwrap());
    let inbox = store.inbox().unwrap();
    let waiting = || [first, second].map(|number| inbox.holds(run(1), number).unwrap());
    let recording = |run, after| Batch { letter: Some(first), ..batch(run, "/", after, 1) };

    assert!(store.append(recording(run(1), 5)).is_err());
    store.append(recording(run(2), 1)).unwrap();
    assert_eq!(waiting(), [true, true]);
    store.append(recording(run(1), 1)).unwrap();
    assert_eq!(waiting(), [false, true]);
}

#[test]
fn erasing_a_run_erases_its_letters_and_no_others() {
    let (dir, store) = with_runs();
    let read = store.add(run(1), b"secret, read").unwrap();
    store.add(run(1), b"secret, unread").unwrap();
    let kept = store.add(run(2), b"kept").unwrap();
    store.remove(run(1), read).unwrap();
    assert!(on_disk(dir.path(), b"secret"));

    store.erase(run(1)).unwrap();
    assert!(!on_disk(dir.path(), b"secret"));
    assert_eq!(store.oldest(run(1)).unwrap(), None);
    assert!(matches!(store.add(run(1), b"late"), Err(LogError::Erased(_))));
    assert!(store.add(run(2), b"next").unwrap() > kept);
    assert_eq!(drain(&store, run(2)), [b"kept", b"next"]);
}

#[test]
fn letters_from_two_threads_are_each_recorded_once_while_the_run_reads_them() {
    const EACH: usize = 10;
    let (_dir, store) = new_store();
    let store = Arc::new(store);
    let model = ModelSpec { max_output: 100, ..ModelSpec::default() };
    let grant = Grant(vec![Capability::Model(model.id())]);
    let settings = Settings { model, grant, ..Settings::default() }.into();
    let mut driver = Driver::create(store.clone(), run(1), [1; 32]).unwrap();
    driver.step(Time(1), Input::Start { objective: "goal".into(), settings, seed: 1 }).unwrap();

    let said = |sender| (0..EACH).map(move |at| format!("{sender}{at}"));
    let send = |sender| {
        for text in said(sender) {
            let inbox = store.inbox().unwrap();
            let stale = Letter::Answer { request: 1, digest: "".into(), consent: Consent::Once };
            inbox.post(run(1), &stale).unwrap();
            inbox.post(run(1), &Letter::Steer(text.into())).unwrap();
        }
    };
    std::thread::scope(|scope| {
        let senders = ['a', 'b'].map(|sender| scope.spawn(move || send(sender)));
        loop {
            let all_sent = senders.iter().all(|sender| sender.is_finished());
            match driver.read_letter(Time(2), |input| input).unwrap() {
                None if all_sent => break,
                _ => std::thread::yield_now(),
            }
        }
    });

    let records = Past::read(&*store, run(1)).unwrap().records;
    let mut heard: Vec<_> = records
        .iter()
        .filter_map(|record| match &record.event {
            Event::RunSteered { message } => Some(message.to_string()),
            _ => None,
        })
        .collect();
    heard.sort_by_key(|text| text.starts_with('b'));
    assert_eq!(heard, said('a').chain(said('b')).collect::<Vec<_>>());
}
