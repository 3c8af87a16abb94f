//! Plays missions: a storm of moves, then a calm in which each must settle.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use flynn_core::{Capability, Containment};
use sha2::Digest;

use crate::checkers::Verdict;
use crate::marks::Marks;
use crate::report::Tally;
use crate::weather::Weather;
use crate::world::{Phase, View, World};
use crate::{
    Answer, Books, Case, CheckEnd, Checker, Failure, Launch, Move, Reply, Report, Scenario,
    ToolEnd, Violation, shrink, trace,
};

/// Seeds that a thread takes at a time.
const BATCH: u64 = 256;
/// The moves that a calm may take, besides two for each tool call that the storm made and
/// three for each letter that it left.
const CALM_MOVES: usize = 12;

/// A seed, and what it broke.
type Failed = (u64, Violation);
type MakeChecker = Box<dyn Fn() -> Box<dyn Checker> + Send + Sync>;

/// A scenario and its checkers.
#[derive(Default)]
pub struct Simulator {
    scenario: Scenario,
    checkers: Vec<(&'static str, MakeChecker)>,
    threads: Option<NonZeroUsize>,
    progress: Option<Box<dyn Fn(u64) + Send + Sync>>,
}

/// One mission, played to its end or to a violation.
#[derive(Clone, Debug)]
pub struct Played {
    /// The first property that it broke.
    pub violation: Option<Violation>,
    /// Its moves, each followed by the events that it caused.
    pub trace: Vec<String>,
    /// Commits to every byte of its log.
    pub digest: [u8; 32],
    /// The length of its log.
    pub events: u64,
    pub(crate) marks: Marks,
}

impl Simulator {
    /// A simulator with the built-in checkers.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, ..Self::default() }
    }

    /// Adds a checker. `make` is called once for each mission.
    pub fn checker<C: Checker + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn() -> C + Send + Sync + 'static,
    ) -> Self {
        self.checkers.push((name, Box::new(move || Box::new(make()))));
        self
    }

    /// Uses this many threads, in place of one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Calls `progress` with the number of missions played since its last call.
    pub fn on_progress(self, progress: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// Plays each seed, up to the first that fails, and shrinks that one.
    pub fn run(&self, seeds: Range<u64>) -> Report {
        let batches = AtomicU64::new(0);
        let end = AtomicU64::new(seeds.end);
        let totals =
            Mutex::new(Totals { sum: Tally::NONE, next: 0, early: BTreeMap::new(), failed: None });
        let work = || loop {
            let batch = batches.fetch_add(1, Ordering::Relaxed);
            let from = seeds.start.saturating_add(batch.saturating_mul(BATCH));
            if from >= end.load(Ordering::Relaxed) {
                return;
            }
            let (tally, failed) = self.run_batch(from..from.saturating_add(BATCH).min(seeds.end));
            failed.as_ref().inspect(|(seed, _)| _ = end.fetch_min(*seed, Ordering::Relaxed));
            totals.lock().unwrap_or_else(PoisonError::into_inner).add(batch, tally, failed);
        };
        let threads =
            self.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let threads = (threads as u64).min(seeds.end.saturating_sub(seeds.start).div_ceil(BATCH));
        std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

        let Totals { sum, failed, .. } =
            totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        sum.into_report(failed.map(|failed| self.explain(failed)))
    }

    fn run_batch(&self, seeds: Range<u64>) -> (Tally, Option<Failed>) {
        let mut tally = Tally::NONE;
        for seed in seeds {
            let (_, played) = self.play_seed(seed);
            tally.add(&Tally::of(&played));
            self.progress.iter().for_each(|progress| progress(1));
            if let Some(violation) = played.violation {
                return (tally, Some((seed, violation)));
            }
        }
        (tally, None)
    }

    fn explain(&self, (seed, found): Failed) -> Failure {
        let violation = |case: &Case| {
            self.replay(case, false).violation.filter(|it| it.checker == found.checker)
        };
        let mut case = shrink::shrink(self.case(seed), |case| violation(case).is_some());
        let violation = violation(&case).unwrap_or_else(|| {
            let message =
                format!("{} (it did not recur, so something is not deterministic)", found.message);
            Violation::new(found.checker, message)
        });
        case.about = violation.to_string();
        Failure { seed, violation, trace: self.play(&case).trace, case }
    }

    /// The mission that `seed` stands for today. Seeds drift as the simulator and the core change; cases do not.
    pub fn case(&self, seed: u64) -> Case {
        self.play_seed(seed).0
    }

    /// Plays a case, with a trace.
    pub fn play(&self, case: &Case) -> Played {
        self.replay(case, true)
    }

    fn replay(&self, case: &Case, traced: bool) -> Played {
        let mut moves = case.moves.iter().cloned();
        self.mission(case, traced, |_| moves.next())
    }

    fn play_seed(&self, seed: u64) -> (Case, Played) {
        let mut weather = Weather::new(seed, &self.scenario);
        let case = weather.case(&self.scenario);
        let mut moves = Vec::new();
        let played = self.mission(&case, false, |view| {
            let step = (moves.len() < weather.moves).then(|| weather.next_move(view))?;
            moves.push(step.clone());
            Some(step)
        });
        (Case { moves, ..case }, played)
    }

    fn mission(
        &self,
        case: &Case,
        traced: bool,
        storm: impl FnMut(&View) -> Option<Move>,
    ) -> Played {
        let mut books = Books::default();
        self.checkers.iter().for_each(|(name, make)| books.add(name, make()));
        let mut stage = Stage { world: World::new(case, books), trace: Vec::new(), marks: None };
        stage.world.tape = traced.then(Vec::new);
        let verdict = catch_unwind(AssertUnwindSafe(|| stage.storm_then_calm(storm)))
            .unwrap_or_else(|panic| {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Violation::new("panic", text.unwrap_or_default()))
            });
        let Stage { world, trace, marks } = stage;
        let marks = marks.unwrap_or(world.marks);
        Played {
            violation: verdict.err(),
            trace,
            digest: world.digest.finalize().into(),
            events: world.events,
            marks,
        }
    }
}

/// Adds batches in the order of their seeds, so that a failing run's totals do not depend on timing.
struct Totals {
    sum: Tally,
    next: u64,
    early: BTreeMap<u64, (Tally, Option<Failed>)>,
    failed: Option<Failed>,
}

impl Totals {
    fn add(&mut self, batch: u64, tally: Tally, failed: Option<Failed>) {
        self.early.insert(batch, (tally, failed));
        while self.failed.is_none()
            && let Some((tally, failed)) = self.early.remove(&self.next)
        {
            self.sum.add(&tally);
            (self.next, self.failed) = (self.next + 1, failed);
        }
    }
}

struct Stage {
    world: World,
    trace: Vec<String>,
    /// As they were when the storm ended.
    marks: Option<Marks>,
}

impl Stage {
    fn storm_then_calm(&mut self, mut storm: impl FnMut(&View) -> Option<Move>) -> Verdict {
        let mut most_calls = 0;
        while let Some(step) = storm(&self.world.view()) {
            if let Move::Reply(reply) = &step {
                most_calls = most_calls.max(reply.calls.len());
            }
            self.play(if self.world.view().allows(&step) { "" } else { "skipped: " }, &step)?;
        }
        let marks = *self.marks.insert(self.world.marks);
        self.calm(CALM_MOVES + 2 * most_calls + 3 * self.world.view().letters)?;
        // What the calm reached does not count.
        (self.world.marks, self.marks) = (marks, None);
        self.world.audit()
    }

    /// Everything works, the model finishes, and the user approves and resumes once with no ceiling.
    /// A runtime that did nothing would pass every other checker, but not this.
    fn calm(&mut self, most_moves: usize) -> Verdict {
        self.world.repair_disk();
        let mut resumed = false;
        let unsettled = |why: &str| Err(Violation::new("settles", why));
        for _ in 0..most_moves {
            let step = match self.world.view() {
                View { finished: true, .. } => return Ok(()),
                View { phase: Phase::Down, .. } if resumed => {
                    return unsettled("the run stopped again after the faults had ended");
                }
                View { phase: Phase::Down, letters, .. } => {
                    // A letter that waits may stop the run once more.
                    resumed = letters == 0;
                    self.world.terms = self.world.terms.raised();
                    let policy = &mut self.world.terms.policy;
                    policy.grant.push(Capability::Execute);
                    policy.sandbox = policy.sandbox.max(Containment::Unconfined);
                    Move::Launch(Launch::default())
                }
                View { letters: 1.., .. } => Move::ReadLetter,
                View { model_call: true, .. } => {
                    Move::Reply(Reply { words: 1, ..Reply::default() })
                }
                View { tool_calls: 1.., .. } => Move::ToolEnds(0, ToolEnd::Ok),
                View { check: true, .. } => Move::CheckEnds(CheckEnd::Pass),
                View { awaits_approval: true, .. } => Move::Answer(Answer::Approve),
                View { awaits_time: true, .. } => Move::Hang,
                _ => return unsettled("the run has not stopped, and waits for nothing"),
            };
            self.play("calm: ", &step)?;
        }
        unsettled(&format!("the run had not finished {most_moves} moves after the faults ended"))
    }

    fn play(&mut self, label: &str, step: &Move) -> Verdict {
        if self.world.tape.is_some() {
            self.trace.push(format!("{label}{step}"));
        }
        let verdict = self.world.play(step);
        self.trace.extend(
            self.world
                .tape
                .iter_mut()
                .flat_map(|tape| tape.drain(..))
                .map(|record| trace::line(&record)),
        );
        verdict
    }
}
