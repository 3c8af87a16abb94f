//! Moves a run's files through time: undo, merge, fork and bisect.
//!
//! `flynn-replay` works out what to do from the events. This crate does it, on disk and in the log.

mod bisect;
mod folders;
mod fork;
mod merge;
mod plan;
mod stranded;
mod undo;

use flynn_core::Record;
use flynn_driver::{LogError, RunId};
use flynn_replay::Timeline;

pub use self::bisect::{Bisect, Broken, Probe};
pub use self::fork::{Destination, Forked, Forking};
pub use self::plan::{Outcome, Plan};
pub use self::undo::Undo;

/// Why a run's files could not be moved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was asked for makes no sense for this run. Nothing was changed.
    #[error("{0}")]
    Usage(String),
    /// The run took no snapshot.
    #[error("run {0} has no snapshot of its files")]
    NoSnapshot(RunId),
    /// Another run is in the middle of writing there.
    #[error("another run is changing {0}; try again when its call has ended")]
    Busy(String),
    /// A snapshot could not be read or restored.
    #[error(transparent)]
    Files(#[from] flynn_tree::Error),
    /// The log or the host failed.
    #[error(transparent)]
    Agent(#[from] flynn_agent::Error),
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        Self::Agent(error.into())
    }
}

fn timeline(run: RunId, records: &[Record]) -> Result<Timeline, Error> {
    let timeline = Timeline::of(records)?;
    timeline.span().ok_or(Error::NoSnapshot(run))?;
    Ok(timeline)
}
