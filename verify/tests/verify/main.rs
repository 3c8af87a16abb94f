//! The verifier, against records that these tests build and sign.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

#[cfg(feature = "cli")]
mod binary;
mod build;
mod bundles;
mod checkpoints;
mod damage;
mod events;
mod forks;
mod rules;
mod streaming;
mod trees;
