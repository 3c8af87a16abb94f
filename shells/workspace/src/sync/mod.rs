//! Threads and locks. Unit tests built with `--cfg flynn_loom` get loom's instead.

#[cfg(test)]
#[cfg(flynn_loom)]
mod modelled;
#[cfg(not(all(test, flynn_loom)))]
mod native;

use std::sync::PoisonError;

#[cfg(all(test, flynn_loom))]
pub use modelled::*;
#[cfg(not(all(test, flynn_loom)))]
pub use native::*;

/// Locks despite another thread's panic, which [`on_each_thread`] will pass on anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
