//! loom's threads, which take turns on one real thread.

#![expect(unsafe_code, reason = "loom has no scoped threads")]

use std::cell::Cell;
use std::mem::transmute;
use std::sync::Arc;

pub use loom::sync::atomic::AtomicBool;
pub use loom::sync::{Condvar, Mutex, MutexGuard};
use loom::thread::{Builder, JoinHandle};

/// loom's own stacks are too small to compile a pattern on.
const STACK_SIZE: usize = 1 << 17;

thread_local!(static THREADS: Cell<usize> = const { Cell::new(1) });

/// Runs `test` in every schedule of `threads` threads with at most so many `preemptions`.
pub fn explore(threads: usize, preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    THREADS.set(threads);
    let test = Arc::new(test);
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let test = Arc::clone(&test);
        spawn(move || test()).join().unwrap();
    });
}

/// Runs `work` on as many threads as [`explore`] was given, and waits for them all.
pub fn on_each_thread(work: impl Fn() + Sync) {
    // SAFETY: the threads are joined below. After a panic, loom never runs them again.
    let work = unsafe { transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&work) };
    let others: Vec<_> = (1..THREADS.get()).map(|_| spawn(work)).collect();
    work();
    others.into_iter().for_each(|thread| thread.join().unwrap());
}

fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    Builder::new().stack_size(STACK_SIZE).spawn(work).unwrap()
}
