//! Runs real commands under the real kernel, against files and listeners that the tests make.

#![cfg(target_os = "linux")]
#![expect(clippy::disallowed_methods, reason = "tests start unconfined controls and listeners")]
#![expect(clippy::unwrap_used, reason = "a failed fixture should fail its test")]

mod commands;
mod containment;
mod fixture;
mod grants;
mod host;
mod jobs;
mod limits;
mod network;
mod output;
mod policy;
mod usability;
mod variants;
