//! flynn's loop: decide, append, then release effects.
//!
//! A [`Driver`] is a synchronous struct over a [`Log`]. It has no executor and no clock, so the live
//! agent and a simulator can run the same code.

pub mod cbor;
mod driver;
mod entry;
mod export;
mod history;
mod import;
mod inbox;
mod log;
mod memory;
mod past;
mod run_id;
mod sealer;
mod spine;
mod summary;

pub use driver::Driver;
pub use entry::{Blob, Digest, Entry};
pub use history::{fold, read};
pub use import::{ImportError, Imported, import};
pub use inbox::{Inbox, Letter};
pub use log::{Batch, Keys, Lease, Log, LogError, Seal};
pub use memory::MemoryLog;
pub use past::Past;
pub use run_id::{InvalidRunId, RunId};
pub use spine::Spine;
pub use summary::Summary;
