//! Recorded missions as regression tests. A golden holds what the model, the tools and the user
//! answered in one run. Checking it plays those answers to today's rules, config and prompts, and
//! compares what is decided.
//!
//! ```no_run
//! use flynn_golden::{Goldens, Mode};
//!
//! let report = Goldens::at("goldens").check(Mode::Recorded)?;
//! assert!(report.passed(), "{report}");
//! # Ok::<(), flynn_golden::Error>(())
//! ```

mod add;
mod check;
mod diff;
mod files;
mod fixture;
mod folder;
mod goldens;
mod junit;
mod live;
mod places;
mod play;
mod record;
mod report;
mod scrub;
mod secrets;
mod terms;
mod transcript;
mod wording;

pub use add::{Added, Adding};
pub use files::Keep;
pub use fixture::Fixture;
pub use goldens::{Goldens, Mode};
pub use report::{Case, Report, Trial, Verdict};
pub use transcript::transcript;

/// Why goldens could not be made, read or written. A golden that fails is not an error: see its [`Verdict`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was asked for, or a golden's own text, cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A file could not be read or written.
    #[error("{0}")]
    Files(String),
    /// A run could not be set up or read.
    #[error(transparent)]
    Agent(#[from] flynn_agent::Error),
}

impl Error {
    fn files(cause: impl ToString) -> Self {
        Self::Files(cause.to_string())
    }
}

impl From<flynn_tree::Error> for Error {
    fn from(error: flynn_tree::Error) -> Self {
        Self::files(error)
    }
}

impl From<flynn_driver::LogError> for Error {
    fn from(error: flynn_driver::LogError) -> Self {
        Self::Agent(error.into())
    }
}
