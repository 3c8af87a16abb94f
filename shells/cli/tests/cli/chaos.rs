//! Kills the real binary at random moments, and fills its disk, under the eyes of the simulator's checkers.
//!
//! The provider keeps its requests and each command signs a journal. After each death, those and the
//! log's new events are put in order and shown to the checkers.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flynn_agent::{Log, RunId, Spine, Store};
use flynn_core::{Action, Event, Record, Status};
use flynn_fake::wire::{self, Meter};
use flynn_fake::{Fake, Protocol, Seen, Turn};
use flynn_sim::{Books, Observation, Terms};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::json;

use crate::scene::{Scene, eventually, with_file_size_limit};

const STEPS: usize = 60;
const CHECK: &str = "echo check >> journal; sleep 0.01; echo passed >> journal";

/// `FLYNN_CHAOS_ROUNDS` runs more missions than the usual two. `FLYNN_CHAOS_DISK` names a small
/// file system to hold their stores, which is then really filled.
#[test]
fn kills_and_a_full_disk_break_no_promise_and_leave_no_process() {
    let rounds = std::env::var("FLYNN_CHAOS_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    let (mut kills, mut full_disks) = (0, 0);
    for round in 0..rounds {
        let mut chaos = Chaos::new(round);
        while chaos.status != Some(Status::Verified) {
            match chaos.live_once() {
                None => kills += 1,
                Some(1) => full_disks += 1,
                Some(_) => {}
            }
        }
        assert_eq!(chaos.scene.results().len(), STEPS);
    }
    println!("{kills} kills and {full_disks} full disks in {rounds} missions");
    assert!(kills > 0 && full_disks > 0);
}

/// Request number `serial` is answered with a command that no other has.
fn arguments(serial: usize) -> String {
    let work = format!(
        "(setsid sleep 300 &); sleep 0.00{}; head -c 900 /dev/urandom | od -An -tx8",
        serial % 8
    );
    json!({"command": format!("echo start {serial} >> journal; {work}; echo end {serial} >> journal")}).to_string()
}

fn turn(request: &Seen, serial: usize) -> Turn {
    match request.replies() {
        STEPS => Turn::text("Done."),
        _ => Turn::raw_call("bash", &arguments(serial)).bill_whole_limit(),
    }
}

struct Chaos {
    scene: Scene,
    small_disk: Option<tempfile::TempDir>,
    rng: ChaCha8Rng,
    terms: Terms,
    books: Books,
    /// With another process in the store, LMDB must recover the dead one's locks in place of starting afresh.
    _bystander: Option<Arc<Store>>,
    store: std::sync::Weak<Store>,
    requests: Arc<Mutex<VecDeque<(usize, Seen)>>>,
    journal_lines: usize,
    seq: u64,
    status: Option<Status>,
    lives: u64,
}

impl Chaos {
    fn new(round: u64) -> Self {
        let requests = Arc::new(Mutex::new(VecDeque::new()));
        let (keep, mut serial) = (requests.clone(), 0);
        let fake = Fake::with(move |request| {
            serial += 1;
            keep.lock().unwrap().push_back((serial, request.clone()));
            turn(request, serial)
        });
        let mut chaos = Self {
            scene: Scene::new(Protocol::ALL[round as usize % 2], fake),
            small_disk: std::env::var_os("FLYNN_CHAOS_DISK")
                .map(|disk| tempfile::tempdir_in(disk).unwrap()),
            rng: ChaCha8Rng::seed_from_u64(round),
            terms: Terms { max_cents: 200, verify: true, ..Terms::default() },
            books: Books::default(),
            _bystander: None,
            store: std::sync::Weak::new(),
            requests,
            journal_lines: 0,
            seq: 0,
            status: None,
            lives: 0,
        };
        chaos._bystander = round.is_multiple_of(3).then(|| chaos.open_store());
        chaos
    }

    fn data(&self) -> PathBuf {
        self.small_disk
            .as_ref()
            .map_or(self.scene.root.join("home/flynn"), |disk| disk.path().into())
    }

    fn open_store(&mut self) -> Arc<Store> {
        let store = self
            .store
            .upgrade()
            .unwrap_or_else(|| Arc::new(Store::open(&self.data().join("store")).unwrap()));
        self.store = Arc::downgrade(&store);
        store
    }

    /// Starts or resumes the run, and returns its exit code unless it was killed.
    fn live_once(&mut self) -> Option<i32> {
        self.lives += 1;
        assert!(self.lives < 2_000, "the run makes no progress");
        if self.status == Some(Status::OutOfBudget) {
            self.terms.max_cents += 200;
        }
        self.books.observe(&Observation::Launched(&self.terms)).unwrap();
        let mut command = self.scene.command(&if self.seq == 0 {
            ["goal", "Count."]
        } else {
            ["resume", "--last"]
        });
        let dollars = (self.terms.max_cents / 100).to_string();
        command
            .args(["--verify", CHECK, "--price", "3,15", "--max-cost", &dollars, "--data-dir"])
            .arg(self.data());
        command.arg("--cwd").arg(self.scene.path(""));

        let disk_fills = self.lives % 12 == 2;
        let ballast = self.small_disk.as_ref().filter(|_| disk_fills).map(|disk| {
            let mut ballast = tempfile::tempfile_in(disk).unwrap();
            while ballast.write_all(&[1; 4096]).is_ok() {}
            ballast
        });
        if disk_fills && ballast.is_none() {
            let size =
                self.data().join("store/data-1/data.mdb").metadata().map_or(0, |file| file.len());
            command = with_file_size_limit(&command, size.max(128 << 10));
        }
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        if !disk_fills {
            // Each life may be a little longer, so that a slow machine gets to the end too.
            std::thread::sleep(Duration::from_micros(
                self.rng.next_u64() % (30_000 + 1_000 * self.lives),
            ));
            child.kill().unwrap();
        }
        let ended = child.wait_with_output().unwrap();
        let (code, said) = (ended.status.code(), String::from_utf8_lossy(&ended.stderr));
        let expected =
            matches!((code, disk_fills), (Some(0 | 4), _) | (None, false) | (Some(1), true));
        assert!(
            expected && (code != Some(1) || said.contains("the log failed")),
            "{}: {said}",
            ended.status
        );

        drop(ballast);
        eventually("no process is left", || self.scene.processes().is_empty());
        self.scene.fake.wait_until_idle();
        assert_eq!(self.scene.fake.violations(), [""; 0]);
        self.judge();
        code
    }

    fn judge(&mut self) {
        let store = self.open_store();
        // As for a resume, taking a lease brings the dead writer's last commit into view.
        drop(store.lease(RunId::from_random(0)).unwrap());
        let run = store.latest(None).unwrap();
        let mut records: Vec<Record> = Vec::new();
        run.inspect(|run| {
            flynn_driver::read(&*store, *run, |record| records.push(record)).unwrap()
        });
        assert!(records.len() as u64 >= self.seq, "the log got shorter");

        let journal = self.scene.read("journal");
        let mut journal: VecDeque<&str> = journal.lines().skip(self.journal_lines).collect();
        self.journal_lines += journal.len();
        for record in &records[self.seq as usize..] {
            self.see(Observation::Stored(record));
            self.status = None;
            match &record.event {
                Event::DispatchStart { action: Action::Model(_), .. } => _ = self.next_request(),
                Event::DispatchStart { .. } => {
                    journal.drain(..journal.len().min(2)).for_each(|line| self.signed(line))
                }
                Event::OutcomeRecorded(ending) => self.status = Some(ending.status),
                _ => {}
            }
        }
        self.seq = records.len() as u64;

        // Whatever is left ran with no event to admit it, and the checkers will say so.
        while self.next_request() {}
        journal.into_iter().for_each(|line| self.signed(line));
        run.inspect(|run| {
            self.see(Observation::Folded(&flynn_driver::fold(&*store, *run).unwrap()));
            let (spine, keys) = (Spine::of(&*store, *run).unwrap(), store.keys().unwrap());
            self.see(Observation::Verified(&spine.verify(&keys.trusted).unwrap()));
        });
        self.see(Observation::Exited);
    }

    fn next_request(&mut self) -> bool {
        let Some((serial, request)) = self.requests.lock().unwrap().pop_front() else {
            return false;
        };
        let answer = wire::render(&request, &turn(&request, serial), 0, Meter::default());
        let input_tokens = Meter::default().input(&request);
        self.see(Observation::Requested {
            request: &request,
            input_tokens,
            at: Default::default(),
        });
        self.see(Observation::Wrote { bytes: answer.written.unwrap() });
        self.see(Observation::Issued { name: "bash", arguments: &arguments(serial) });
        self.see(Observation::Billed { tokens: answer.billed, reported: true });
        true
    }

    fn signed(&mut self, line: &str) {
        let (word, serial) = line.split_once(' ').unwrap_or((line, "0"));
        let (name, arguments) = ("bash", &arguments(serial.parse().unwrap()));
        self.see(match word {
            "start" => Observation::ToolStarted { name, arguments },
            "end" => Observation::ToolEnded { name, arguments },
            "check" => Observation::CheckStarted,
            _ => Observation::CheckEnded { passed: true },
        });
    }

    #[track_caller]
    fn see(&mut self, observation: Observation<'_>) {
        assert_eq!(self.books.observe(&observation), Ok(()), "in life {}", self.lives);
    }
}
