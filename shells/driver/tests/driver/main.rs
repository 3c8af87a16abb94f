//! The driver over a log in memory, and over one that misbehaves.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod forks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_core::*;
use flynn_driver::*;
use minicbor::Decoder;

const SECRET: &str = "a private objective";

fn run() -> RunId {
    RunId::from_random(0xabc)
}

fn start(objective: &str) -> Input {
    let model = ModelSpec {
        provider: "test".into(),
        name: "model".into(),
        max_output: 100,
        ..ModelSpec::default()
    };
    let grant = Grant(vec![Capability::Model(model.id())]);
    Input::Start {
        objective: objective.into(),
        settings: Settings { model, grant, ..Settings::default() }.into(),
        seed: 1,
    }
}

fn answer(text: &str) -> Input {
    let billing = Billing::Final(Usage { input: 7, output: 3, ..Usage::default() });
    let response =
        Response { parts: vec![Part::Text(text.into())], finish: Finish::Complete, billing };
    Input::Done(1, Outcome::Model { response, assessments: Vec::new() })
}

fn finished(log: Arc<dyn Log>, text: &str) -> Driver {
    let mut driver = Driver::create(log, run(), [1; 32]).unwrap();
    driver.step(Time(1), start(text)).unwrap();
    driver.step(Time(2), answer(text)).unwrap();
    driver
}

/// A log in memory that can fail its appends, and alter what it reads of blobs and of [`run`].
#[derive(Default)]
struct Faulty {
    log: Arc<MemoryLog>,
    full: AtomicBool,
    on_entries: Option<fn(&mut Vec<Entry>)>,
    on_blob: Option<fn(&mut Option<Vec<u8>>)>,
}

impl Log for Faulty {
    fn lease(&self, run: RunId) -> Result<Lease, LogError> {
        self.log.lease(run)
    }

    fn append(&self, batch: Batch) -> Result<(), LogError> {
        if self.full.load(Ordering::Relaxed) {
            Err(LogError::storage("disk full"))
        } else {
            self.log.append(batch)
        }
    }

    fn summary(&self, run: RunId) -> Result<Option<Summary>, LogError> {
        self.log.summary(run)
    }

    fn entries(&self, run: RunId, from: u64, most: usize) -> Result<Vec<Entry>, LogError> {
        if run != crate::run() {
            return self.log.entries(run, from, most);
        }
        let mut entries = self.log.entries(run, 1, usize::MAX)?;
        self.on_entries.inspect(|alter| alter(&mut entries));
        Ok(entries.into_iter().skip(from as usize - 1).take(most).collect())
    }

    fn keys(&self) -> Result<Keys, LogError> {
        self.log.keys()
    }

    fn seals(&self, run: RunId) -> Result<Vec<Seal>, LogError> {
        self.log.seals(run)
    }

    fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>, LogError> {
        let mut blob = self.log.blob(digest)?;
        self.on_blob.inspect(|alter| alter(&mut blob));
        Ok(blob)
    }
}

#[test]
fn the_log_folds_to_the_live_state_and_long_text_is_in_no_entry() {
    for text in [SECRET.into(), "日本語".repeat(5_000)] {
        let log = Arc::new(MemoryLog::default());
        let driver = finished(log.clone(), &text);
        assert_eq!(fold(&*log, run()).unwrap(), *driver.mission());
        assert_eq!(driver.mission().answer(), text);
        assert!(log.entries(run(), 1, 99).unwrap().iter().all(|entry| entry.body.len() < 1_000));
    }
}

#[test]
fn a_failed_append_releases_nothing_and_the_run_resumes_from_the_log() {
    let log = Arc::new(Faulty::default());
    let mut driver = Driver::create(log.clone(), run(), [1; 32]).unwrap();
    assert_eq!(driver.step(Time(1), start("goal")).unwrap().effects.len(), 1);
    log.full.store(true, Ordering::Relaxed);
    assert_eq!(
        driver.step(Time(2), answer("done")).unwrap_err().to_string(),
        "the log failed: disk full"
    );
    log.full.store(false, Ordering::Relaxed);
    assert!(driver.step(Time(3), Input::Cancel).is_err(), "its state is ahead of the log");

    assert!(matches!(Driver::open(log.clone(), run(), [2; 32]), Err(LogError::Busy(_))));
    drop(driver);
    let mut driver = Driver::open(log, run(), [2; 32]).unwrap();
    let step = driver.step(Time(4), Input::Resume { message: None, settings: None }).unwrap();
    assert!(matches!(step.effects[..], [Effect::Model(_)]));
}

#[test]
fn a_second_start_of_one_id_conflicts() {
    let log = Arc::new(MemoryLog::default());
    drop(finished(log.clone(), "goal"));
    let mut second = Driver::create(log, run(), [1; 32]).unwrap();
    assert!(matches!(second.step(Time(1), start("other")), Err(LogError::Conflict(_))));
}

#[test]
fn damage_is_named_and_never_read_past() {
    let log = Arc::new(MemoryLog::default());
    finished(log.clone(), &"long ".repeat(500));
    let entries = |alter| Faulty { log: log.clone(), on_entries: Some(alter), ..Faulty::default() };
    let blobs = |alter| Faulty { log: log.clone(), on_blob: Some(alter), ..Faulty::default() };
    let cases = [
        (entries(|all| all[1].body[9] ^= 1), "event 2: its body does not match its digest"),
        (entries(|all| all[2].salt[0] ^= 1), "event 3: its body does not match its digest"),
        (entries(|all| all.swap(1, 2)), "event 2: it is missing or out of order"),
        (entries(|all| drop(all.pop())), "event 4: it is missing"),
        (
            entries(|all| *all[0].envelope.last_mut().unwrap() = 2),
            "event 1: its schema version is 2, so it needs a newer version of flynn",
        ),
        (blobs(|blob| *blob = None), "event 1: a blob that it names is missing"),
        (
            blobs(|blob| blob.as_mut().unwrap()[0] ^= 1),
            "event 1: a blob that it names does not match its digest",
        ),
    ];
    for (faulty, message) in cases {
        assert_eq!(
            fold(&faulty, run()).unwrap_err().to_string(),
            format!("run 000000000abc is damaged at {message}")
        );
    }
}

#[test]
fn a_history_that_was_rewritten_to_be_consistent_is_not_continued() {
    let log = Arc::new(MemoryLog::default());
    finished(log.clone(), "goal");
    let forge = |all: &mut Vec<Entry>| {
        let stream = run().to_string();
        let record = all[1].decode(&stream, |_| Ok(None)).unwrap();
        all[1] = Entry::encode(&stream, &record, None, [0; 16], &mut Vec::new()).unwrap();
    };
    let forged = Arc::new(Faulty { log, on_entries: Some(forge), ..Faulty::default() });
    fold(&*forged, run()).unwrap();
    assert!(matches!(Driver::open(forged.clone(), run(), [2; 32]), Err(LogError::Unsealed { .. })));
    let report =
        Spine::of(&*forged, run()).unwrap().verify(&forged.keys().unwrap().trusted).unwrap();
    assert_eq!(report.failure().unwrap().seq, Some(2));
}

#[test]
fn an_envelope_has_the_standard_s_fields_in_its_order_and_no_content() {
    let log = Arc::new(MemoryLog::default());
    finished(log.clone(), SECRET);
    let entries = log.entries(run(), 1, 99).unwrap();
    for entry in &entries {
        let mut decoder = Decoder::new(&entry.envelope);
        let fields = decoder.map().unwrap().unwrap();
        let mut next_key = |_| {
            let key = decoder.str().unwrap();
            decoder.skip().unwrap();
            key
        };
        let keys: Vec<_> = (0..fields).map(&mut next_key).collect();
        assert_eq!(keys, ["seq", "time", "type", "actor", "stream", "payload", "schema_version"]);
        assert!(!String::from_utf8_lossy(&entry.envelope).contains(SECRET));
    }
    assert_ne!(entries[0].salt, entries[1].salt);
}

#[test]
fn keys_are_sorted_by_their_encoding_at_every_depth() {
    #[derive(serde::Serialize)]
    struct Unsorted<T> {
        aa: T,
        b: u16,
    }
    let bytes = cbor::encode(&Unsorted { aa: [Unsorted { aa: -1, b: 0 }], b: 256 }).unwrap();
    assert_eq!(bytes, b"\xa2\x61b\x19\x01\x00\x62aa\x81\xa2\x61b\x00\x62aa\x20");
}
