//! The basic tier: Landlock, seccomp and a subreaper.
//!
//! ```text
//! host                                  supervisor (forked once, confined)
//!   shell ───────── Request ──────────►   starts, reaps and kills commands
//!   pump thread ◄── Report ────────────     │
//!               ◄── output pipes ──────── commands
//! ```

mod capture;
mod commands;
mod filter;
mod pump;
mod reaper;
mod ruleset;
mod scratch;
mod shell;
mod supervisor;
mod sys;
mod wire;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use shell::Shell;

use crate::SandboxError;

/// For `map_err`: names the action that the system refused.
fn could_not<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> SandboxError {
    move |error| SandboxError::System { action, source: error.into() }
}

/// Processes must still be ended after a panic elsewhere, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
