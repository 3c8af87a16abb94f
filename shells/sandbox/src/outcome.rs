//! What a [`Shell`](crate::Shell) reports about its commands.

use std::fmt;
use std::path::PathBuf;

/// A command that has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    /// How it ended.
    pub exit: Exit,
    /// What it printed.
    pub output: Output,
    /// The limit for which it was killed, if any.
    pub exceeded: Option<Exceeded>,
}

/// One of the [`Limits`](crate::Limits), with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceeded {
    /// In bytes.
    Memory(u64),
    /// A count.
    Processes(u32),
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(bytes) => write!(f, "the run's limit of {} MiB of memory", bytes >> 20)?,
            Self::Processes(count) => write!(f, "the run's limit of {count} processes")?,
        }
        f.write_str(" was exceeded")
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
    /// The sandbox ended it.
    Stopped,
}

/// A command's stdout and stderr, interleaved as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// At most about 30 KB, with notes on anything omitted or not UTF-8.
    pub text: String,
    /// How many bytes were printed, omitted ones included.
    pub bytes: u64,
    /// The file in the temp folder that holds what `text` omits.
    pub spill: Option<PathBuf>,
}

/// Names a job within one shell, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u32);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A command run in the background.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Its number.
    pub id: JobId,
    /// The command as given.
    pub command: String,
    /// Whether it still runs.
    pub state: JobState,
}

/// Whether a job's shell still runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// It has not ended.
    Running,
    /// It has ended. Processes that it put in the background live until the job is stopped.
    Ended(Exit),
}
