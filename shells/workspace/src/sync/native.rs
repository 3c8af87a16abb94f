//! The system's threads.

use std::num::NonZero;
pub use std::sync::atomic::AtomicBool;
pub use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

const MAX_THREADS: usize = 8;

/// Runs `work` on this thread and on one for each other core, and waits for them all.
pub fn on_each_thread(work: impl Fn() + Sync) {
    thread::scope(|threads| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
            // If a thread cannot be had, the others do its share.
            _ = thread::Builder::new().spawn_scoped(threads, &work);
        }
        work();
    });
}
