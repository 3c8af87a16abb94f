//! The Linux tiers.
//!
//! ```text
//! host                                  supervisor (forked once; init, in the full tier)
//!   shell ───────── Request ──────────►   starts, confines, reaps and kills commands
//!   pump thread ◄── Report ────────────     │
//!               ◄── output pipes ──────── commands
//!   broker thread ◄── connect, listen ──────┤
//!   watchdog thread ── reads /proc ─────────┘
//! ```

mod bpf;
mod broker;
mod capture;
mod commands;
mod confinement;
mod detour;
mod diag;
mod filter;
mod ids;
mod layout;
mod mounts;
mod notify;
mod probe;
mod pump;
mod reaper;
mod ruleset;
mod scratch;
mod shell;
mod shim;
mod store;
mod supervisor;
mod sys;
mod watchdog;
mod wire;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use probe::probe;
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
