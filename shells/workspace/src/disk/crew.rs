//! Threads that work through jobs which give rise to more jobs.

use std::num::NonZero;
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
    let board = Board { state: Mutex::new(State { jobs, busy: 0, idle: 0 }), news: Condvar::new() };
    let work = || {
        let mut worker = new_worker();
        while let Some((job, mut claim)) = board.claim() {
            claim.further = worker(job);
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
}

struct State<Job> {
    /// The next is last.
    jobs: Vec<Job>,
    busy: usize,
    idle: usize,
}

impl<Job> Board<Job> {
    /// Waits for a job; `None` once no more can come.
    fn claim(&self) -> Option<(Job, Claim<'_, Job>)> {
        let mut state = lock(&self.state);
        state.idle += 1;
        let waited = self.news.wait_while(state, |state| state.jobs.is_empty() && state.busy > 0);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        let job = state.jobs.pop()?;
        state.busy += 1;
        Some((job, Claim { board: self, further: Vec::new() }))
    }
}

/// A job under way. It ends on drop, so that a panic cannot leave the other threads waiting.
struct Claim<'a, Job> {
    board: &'a Board<Job>,
    further: Vec<Job>,
}

impl<Job> Drop for Claim<'_, Job> {
    fn drop(&mut self) {
        let mut state = lock(&self.board.state);
        state.jobs.extend(self.further.drain(..).rev());
        state.busy -= 1;
        if state.idle > 0 {
            self.board.news.notify_all();
        }
    }
}
