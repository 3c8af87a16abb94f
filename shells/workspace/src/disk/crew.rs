//! Threads that work through jobs which give rise to more jobs.
//!
//! Each keeps its own stack, and parts with half of it only when another has run out: taking
//! every job from one shared stack costs a third more processor time.

use std::mem::take;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

const MAX_THREADS: usize = 8;

/// Does `jobs`, and those that they return, roughly depth first. Each thread calls `new_worker`
/// once, for a function that does one job.
pub fn work_through<Job: Send, Worker: FnMut(Job) -> Vec<Job>>(
    mut jobs: Vec<Job>,
    new_worker: impl Fn() -> Worker + Sync,
) {
    jobs.reverse();
    let board = Board {
        state: Mutex::new(State { spare: jobs, busy: 0 }),
        news: Condvar::new(),
        is_wanted: AtomicBool::new(false),
    };
    let work = || {
        let mut worker = new_worker();
        while let Some((mut stack, _busy)) = board.claim() {
            while let Some(job) = stack.pop() {
                board.share(&mut stack);
                stack.extend(worker(job).into_iter().rev());
            }
        }
    };
    thread::scope(|threads| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
            // If a thread cannot be had, the others do its share.
            _ = thread::Builder::new().spawn_scoped(threads, work);
        }
        work();
    });
}

/// Locks despite another thread's panic, which the scope will pass on anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Board<Job> {
    state: Mutex<State<Job>>,
    news: Condvar,
    /// Whether a thread is waiting for jobs.
    is_wanted: AtomicBool,
}

struct State<Job> {
    spare: Vec<Job>,
    busy: usize,
}

impl<Job> Board<Job> {
    /// Waits for a stack of jobs; `None` once no more can come.
    fn claim(&self) -> Option<(Vec<Job>, Busy<'_, Job>)> {
        let mut state = lock(&self.state);
        while state.spare.is_empty() {
            if state.busy == 0 {
                return None;
            }
            self.is_wanted.store(true, Ordering::Relaxed);
            state = self.news.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state.busy += 1;
        Some((take(&mut state.spare), Busy(self)))
    }

    fn share(&self, stack: &mut Vec<Job>) {
        if !stack.is_empty() && self.is_wanted.load(Ordering::Relaxed) {
            let mut state = lock(&self.state);
            state.spare.extend(stack.drain(..stack.len().div_ceil(2)));
            self.is_wanted.store(false, Ordering::Relaxed);
            self.news.notify_all();
        }
    }
}

/// Counts a thread as busy until it is dropped, so that a panic cannot leave the others waiting.
struct Busy<'a, Job>(&'a Board<Job>);

impl<Job> Drop for Busy<'_, Job> {
    fn drop(&mut self) {
        lock(&self.0.state).busy -= 1;
        self.0.news.notify_all();
    }
}
