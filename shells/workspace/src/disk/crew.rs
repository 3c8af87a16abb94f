//! Threads that work through jobs which give rise to more jobs.
//!
//! Each keeps its own stack, and parts with half of it only when another has run out: taking
//! every job from one shared stack costs a third more processor time.

use std::mem::take;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use crate::sync::{AtomicBool, Condvar, Mutex, lock, on_each_thread};

/// Does `jobs`, and those that they return, roughly depth first. Each thread calls `new_worker`
/// once, for a function that does one job.
pub fn work_through<Job: Send, Worker: FnMut(Job) -> Vec<Job>>(
    mut jobs: Vec<Job>,
    new_worker: impl Fn() -> Worker + Sync,
) {
    jobs.reverse();
    let board = Board::new(jobs);
    on_each_thread(|| {
        let mut worker = new_worker();
        while let Some((mut stack, _busy)) = board.claim() {
            while let Some(job) = stack.pop() {
                board.share(&mut stack);
                stack.extend(worker(job).into_iter().rev());
            }
        }
    });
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
    fn new(spare: Vec<Job>) -> Self {
        let state = Mutex::new(State { spare, busy: 0 });
        Self { state, news: Condvar::new(), is_wanted: AtomicBool::new(false) }
    }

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

#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::sync::explore;

    #[test]
    fn every_job_is_done_once_and_every_thread_ends() {
        const JOBS: usize = 7;
        for (threads, preemptions) in [(2, 5), (3, 3)] {
            explore(threads, preemptions, || {
                let times_done = [const { AtomicUsize::new(0) }; JOBS];
                let worker = |job: usize| {
                    times_done[job].fetch_add(1, Ordering::Relaxed);
                    (3 * job + 1..JOBS).take(3).collect()
                };
                work_through(vec![0], || worker);
                assert_eq!(times_done.map(AtomicUsize::into_inner), [1; JOBS]);
            });
        }
    }

    /// With a third thread waiting, this takes more preemptions than the test above can afford.
    #[test]
    fn threads_that_share_at_once_lose_nothing() {
        explore(2, 5, || {
            let board = Board::new(Vec::new());
            board.is_wanted.store(true, Ordering::Relaxed);
            let (stacks, kept) = (Mutex::new(vec![vec![1, 2], vec![3, 4]]), Mutex::new(Vec::new()));
            on_each_thread(|| {
                let mut stack = lock(&stacks).pop().unwrap();
                board.share(&mut stack);
                lock(&kept).extend(stack);
            });
            let mut jobs = [board.claim().unwrap().0, kept.into_inner().unwrap()].concat();
            jobs.sort();
            assert_eq!(jobs, [1, 2, 3, 4]);
        });
    }

    #[test]
    fn an_idle_thread_gets_jobs_while_their_owner_is_still_busy() {
        explore(1, 5, || {
            let board = Arc::new(Board::new(vec![1, 2]));
            let (mut stack, _busy) = board.claim().unwrap();
            let idle = loom::thread::spawn({
                let board = Arc::clone(&board);
                move || board.claim().map(|(stack, _)| stack)
            });
            while stack.len() == 2 {
                loom::thread::yield_now();
                board.share(&mut stack);
            }
            assert_eq!((idle.join().unwrap(), stack), (Some(vec![1]), vec![2]));
        });
    }
}
