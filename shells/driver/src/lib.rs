//! flynn's loop: decide, append, then release effects.
//!
//! A [`Driver`] is a synchronous struct over a [`Log`]. It has no executor and no clock, so the live
//! agent and a simulator can run the same code.

pub mod cbor;
mod driver;
mod entry;
mod envelope;
mod log;
mod memory;
mod run_id;
mod summary;

pub use driver::{Driver, fold, read};
pub use entry::{Blob, Digest, Entry};
pub use log::{Batch, Lease, Log, LogError};
pub use memory::MemoryLog;
pub use run_id::{InvalidRunId, RunId};
pub use summary::Summary;
