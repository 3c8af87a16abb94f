//! The core, driven by hand. Every step also checks that the log folds and re-decides to the same run.

#![expect(clippy::panic, clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod approvals;
mod autonomy;
mod bench;
mod budget;
mod check;
mod checkpoints;
mod faults;
mod files;
mod forks;
mod governor;
mod ledger;
mod money;
mod recovery;
mod rules;
mod strategies;
mod tools;
