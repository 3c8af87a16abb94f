//! Runs shell commands confined by the kernel, and ends every process that they start.
//!
//! A [`Policy`] says what commands may touch. It becomes a [`Plan`], plain data, which a [`Shell`]
//! applies. `docs/sandbox.md` lists what is enforced and what is not, and
//! `docs/platforms.md` how macOS differs.

mod caches;
mod credentials;
mod environment;
mod error;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod host;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", all(target_os = "linux", test)))]
mod macos;
mod outcome;
mod plan;
mod policy;
mod temp;
mod tier;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

pub use caches::Cache;
pub use credentials::credential_paths;
pub use error::SandboxError;
#[cfg(target_os = "linux")]
pub use linux::{Shell, probe};
#[cfg(target_os = "macos")]
pub use macos::{Shell, probe};
pub use outcome::{Exceeded, Exit, Finished, Job, JobId, JobState, Output};
pub use plan::{Plan, Refusal};
pub use policy::{Detour, Extras, Limits, Policy, Veil};
pub use temp::TempFolder;
pub use tier::{Probe, Tier};
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub use unsupported::{Shell, probe};

/// How many jobs one [`Shell`] runs at a time.
pub const MAX_JOBS: usize = 16;
