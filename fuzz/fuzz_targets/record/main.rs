//! Any bytes through the verifier and the importer, and signed records, bundles and proofs with any damage.

#![no_main]

mod oracle;
mod standard;

use std::sync::{Arc, LazyLock};

use arbitrary::Arbitrary;
use flynn_core::{Event, Fork, Record, Settings, Time};
use flynn_driver::{Entry, ImportError, Imported};
use flynn_fuzz::{Any, Harm, Move, Player};
use flynn_verify::cbor::Writer;
use flynn_verify::{
    Checkpoint, Hash, Keyring, Kind, Report, SecretKey, Tier, Verdict, bundle, profile, proof,
    record, tree,
};

use self::standard::Plain;

/// The read buffer and a batch or two of events.
const SPARE_BYTES: usize = 512 << 10;
/// A body is held with its envelope made anew, and each buffer doubles as it grows.
const BYTES_PER_BYTE: usize = 8;
const MOST_HARMS: usize = 4;
/// A run id, as the importer requires.
const STREAM: &str = "000000000abc";

static KEY: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::from_bytes(&[1; 32]));

#[derive(Arbitrary, Debug)]
enum Script<'a> {
    Signed { form: Form, harms: Vec<Harm>, run: Run },
    Raw(&'a [u8]),
}

#[derive(Arbitrary, Debug)]
enum Form {
    Record,
    Bundle,
    EventProof(u8),
    ConsistencyProof(u8),
    Checkpoint,
}

#[derive(Arbitrary, Debug)]
enum Run {
    Standard(Vec<Plain>),
    /// What the real core decides, then what a forger who has the key makes of it.
    Flynn {
        settings: Any<Arc<Settings>>,
        forgeries: Vec<Forgery>,
        moves: Vec<Move>,
    },
}

/// A position wraps around the number of events.
#[derive(Arbitrary, Debug)]
enum Forgery {
    Drop(u8),
    Copy(u8, u8),
    Insert(u8, Box<Any<Event>>),
    Envelope(u8, Harm),
    /// The envelope is derived again, if it can be.
    Body(u8, Harm),
}

libfuzzer_sys::fuzz_target!(|script: Script<'_>| match script {
    Script::Raw(bytes) => {
        oracle::compare(bytes);
        import(bytes, &verify(bytes));
    }
    Script::Signed { form, harms, run } => {
        let log = Log::of(run);
        let Some(whole) = log.seal(&form) else { return };
        let report = verify(&whole);
        log.expect(&form, &report, import(&whole, &report));
        let mut damaged = whole.clone();
        harms.into_iter().take(MOST_HARMS).for_each(|harm| harm.into_damage().apply(&mut damaged));
        if damaged != whole {
            // The checkpoint inside is sound alone, and what is cut down to it says just that.
            let report = verify(&damaged);
            import(&damaged, &report);
            let inner = |signed: &flynn_verify::Signed| signed.bytes == damaged;
            assert!(report.signed.as_ref().is_none_or(inner), "damage went unnoticed");
        }
    }
});

fn verify(bytes: &[u8]) -> Report {
    let (keyring, mut report) = (keyring(), None);
    let memory =
        allocation_counter::measure(|| report = flynn_verify::verify(bytes, &keyring).ok());
    let (size, taken) = (bytes.len(), memory.bytes_max);
    assert!(taken <= (SPARE_BYTES + BYTES_PER_BYTE * size) as u64, "{size} bytes took {taken}");
    let report = report.unwrap();
    assert!(report.signed.is_some() || report.failure().is_some());
    assert!(!report.to_string().contains(|it: char| it.is_control() && it != '\n'), "{report:?}");
    report
}

/// Panics unless the importer takes just the bundles that verify and can be read.
fn import(bytes: &[u8], report: &Report) -> Option<Imported> {
    // Under the key that it names itself, anything may be sound, but nothing may panic.
    _ = flynn_driver::import(bytes, None);
    let imported = flynn_driver::import(bytes, Some(&keyring()));
    match (&imported, report.signed.is_some(), report.kind == Kind::Bundle) {
        (Err(ImportError::Refused(_)), false, _)
        | (Err(ImportError::NoContent(_)), true, false)
        | (Ok(_) | Err(ImportError::Unreadable(_)), true, true) => imported.ok(),
        _ => panic!("{imported:?}\n{report}"),
    }
}

fn keyring() -> Keyring {
    Keyring(vec![KEY.public().into()])
}

#[derive(Default)]
struct Log {
    /// What each ancestor contributes, if the run is a fork.
    earlier: Vec<Vec<Entry>>,
    entries: Vec<Entry>,
    records: Vec<Record>,
    blobs: Vec<flynn_driver::Blob>,
    /// Whether governance and ground truth hold, unless it is forged.
    holds: Option<[bool; 2]>,
}

impl Log {
    fn of(run: Run) -> Self {
        match run {
            Run::Standard(events) => {
                let entry = |envelope| Entry { envelope, salt: [0; 16], body: Vec::new() };
                let entries = standard::encode(&events).into_iter().map(entry).collect();
                Self { entries, holds: Some(standard::holds(&events)), ..Self::default() }
            }
            Run::Flynn { settings, forgeries, moves } => {
                let mut events = Vec::new();
                Player::play(settings.0, moves, |_, step| {
                    events.extend(step.records.into_iter().map(|record| record.event));
                });
                Self::forge(events, forgeries)
            }
        }
    }

    fn forge(mut events: Vec<Event>, forgeries: Vec<Forgery>) -> Self {
        let mut log = Self { holds: forgeries.is_empty().then_some([true; 2]), ..Self::default() };
        let mut harms = Vec::new();
        for forgery in forgeries.into_iter().take(MOST_HARMS) {
            let count = events.len();
            let place = |at: u8| usize::from(at) % count;
            match forgery {
                Forgery::Drop(at) if count > 1 => _ = events.remove(place(at)),
                Forgery::Copy(from, to) => {
                    events.insert(place(to) + 1, events[place(from)].clone())
                }
                Forgery::Insert(at, event) => events.insert(place(at) + 1, event.0),
                other => harms.push(other),
            }
        }
        for (seq, mut event) in (1..).zip(events) {
            if let Event::RunForked(fork) = &mut event {
                log.begin_fork(Arc::make_mut(fork));
            }
            let link = log.entries.last().map(|it| profile::link(&tree::leaf(&it.envelope)));
            let record = Record { seq, time: Time(0), event };
            log.entries
                .push(Entry::encode(STREAM, &record, link, [7; 16], &mut log.blobs).unwrap());
            log.records.push(record);
        }
        harms.into_iter().for_each(|harm| log.harm(harm));
        log
    }

    fn begin_fork(&mut self, fork: &mut Fork) {
        fork.parent = STREAM.into();
        fork.root = tree::root(&self.leaves()).map(|byte| format!("{byte:02x}")).concat();
        self.earlier.push(std::mem::take(&mut self.entries));
    }

    fn leaves(&self) -> Vec<Hash> {
        self.entries.iter().map(|it| tree::leaf(&it.envelope)).collect()
    }

    fn harm(&mut self, forgery: Forgery) {
        let count = self.entries.len();
        match forgery {
            Forgery::Envelope(at, harm) => {
                let envelope = &mut self.entries[usize::from(at) % count].envelope;
                harm.into_damage().apply(envelope);
                oracle::compare(envelope);
            }
            Forgery::Body(at, harm) => {
                let at = usize::from(at) % count;
                let Entry { envelope, salt, body } = &mut self.entries[at];
                harm.into_damage().apply(body);
                oracle::compare(body);
                let seq = (self.records.len() - count + at + 1) as i64;
                let place = profile::Place { stream: STREAM, seq, time: 0, link: None };
                if let Ok(derived) = profile::envelope(&place, salt, body) {
                    flynn_verify::Event::parse(&derived).unwrap();
                    *envelope = derived;
                }
            }
            _ => {}
        }
    }

    fn seal(&self, form: &Form) -> Option<Vec<u8>> {
        let leaves = self.leaves();
        let sign = |size: u64| {
            let root = tree::root(&leaves[..size as usize]);
            Checkpoint { root, size, origin: STREAM.into() }.sign(&KEY)
        };
        let size = Some(leaves.len() as u64).filter(|size| *size > 0)?;
        let mut to = Writer::default();
        match *form {
            Form::Record => {
                record::start(&mut to, size);
                self.entries.iter().for_each(|entry| _ = to.bytes(&entry.envelope));
            }
            Form::Bundle => {
                let mut named = bundle::Blobs::default();
                bundle::start(&mut to, self.earlier.len() as u64);
                for ancestor in &self.earlier {
                    self.write(ancestor, &mut named, to.array(ancestor.len() as u64))?;
                }
                bundle::start_own(&mut to, size);
                self.write(&self.entries, &mut named, &mut to)?;
            }
            Form::EventProof(index) => {
                let index = u64::from(index) % size;
                let event = &self.entries[index as usize].envelope;
                return proof::of_event(&leaves, index, event, &sign(size));
            }
            Form::ConsistencyProof(earlier) => {
                let earlier = u64::from(earlier) % (size + 1);
                return proof::of_consistency(&leaves, earlier, &sign(earlier), &sign(size));
            }
            Form::Checkpoint => return Some(sign(size)),
        }
        record::finish(&mut to, &sign(size));
        Some(to.0)
    }

    fn write(&self, entries: &[Entry], named: &mut bundle::Blobs, to: &mut Writer) -> Option<()> {
        for Entry { envelope, salt, body } in entries {
            for digest in named.start_entry(to, [envelope, salt, body]).ok()? {
                to.bytes(&self.blobs.iter().find(|it| it.digest == digest)?.content);
            }
        }
        Some(())
    }

    /// The budget is left out: a provider's bill can take an honest run past its ceiling.
    fn expect(&self, form: &Form, report: &Report, imported: Option<Imported>) {
        let Some(holds) = self.holds else { return };
        let passed = |tier| matches!(report.verdict(tier), Verdict::Passed { .. });
        assert!(passed(Tier::Integrity), "{report}");
        if matches!(form, Form::Record | Form::Bundle) {
            assert_eq!([Tier::Governance, Tier::GroundTruth].map(passed), holds, "{report}");
        }
        if matches!(form, Form::Bundle) {
            assert_eq!(imported.map(|it| it.records).as_ref(), Some(&self.records));
        }
    }
}
