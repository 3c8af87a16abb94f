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
mod shell;
mod store;
mod supervisor;
mod sys;
mod watchdog;
mod wire;

pub use probe::probe;
pub use shell::Shell;

use crate::host::{capture, could_not, lock, scratch, shim};
