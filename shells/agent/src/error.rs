//! Why a run could not start or go on. A run that ends badly is not an error: see its status.

use flynn_driver::LogError;

/// A failure of the runtime rather than of the goal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No model was named, and no provider's key is set.
    #[error("no model is configured")]
    NoModel,
    /// A setting, or a file that it names, cannot be used. Nothing was recorded.
    #[error("{0}")]
    Config(String),
    /// This host cannot give the run what it needs, such as a sandbox. Nothing was recorded.
    #[error("{0}")]
    Host(String),
    /// The run has stopped, so it takes no message. Resume it with one.
    #[error("the run has stopped")]
    Stopped,
    /// The log could not be read or written. What it holds can be resumed.
    #[error(transparent)]
    Log(#[from] LogError),
}

impl Error {
    pub(crate) fn config(cause: impl ToString) -> Self {
        Self::Config(cause.to_string())
    }

    pub(crate) fn host(cause: impl ToString) -> Self {
        Self::Host(cause.to_string())
    }
}
