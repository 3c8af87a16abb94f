//! Runs shell commands confined by the kernel, and ends every process that they start.
//!
//! A [`Policy`] says what commands may touch. It becomes a [`Plan`], plain data, which a [`Shell`]
//! applies. `docs/sandbox.md` lists what is enforced and what is not.

mod credentials;
mod environment;
mod error;
#[cfg(target_os = "linux")]
mod linux;
mod outcome;
mod plan;
mod policy;
mod temp;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use credentials::credential_paths;
pub use error::SandboxError;
#[cfg(target_os = "linux")]
pub use linux::Shell;
pub use outcome::{Exit, Finished, Job, JobId, JobState, Output};
pub use plan::Plan;
pub use policy::{Policy, Veil};
pub use temp::TempFolder;
#[cfg(not(target_os = "linux"))]
pub use unsupported::Shell;

/// How many jobs one [`Shell`] runs at a time.
pub const MAX_JOBS: usize = 16;
