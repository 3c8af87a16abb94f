//! The real binary, run as a user would against the project's fake provider.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]
#![expect(clippy::disallowed_methods, reason = "these tests start the binary and wait for it")]

mod approvals;
mod authority;
mod budget;
mod chaos;
mod checks;
mod config;
mod confinement;
mod crashes;
mod demo;
mod faults;
mod files;
mod fork;
mod goal;
mod golden;
mod keys;
mod local_model;
mod missions;
mod ordinary_work;
mod pty;
mod random_edits;
mod replay;
mod runs;
mod scene;
mod spine;
mod undo;
