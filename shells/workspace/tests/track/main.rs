//! The tracker, on scratch projects.

#![cfg(test)]

mod changes;
mod coverage;
mod denied;
mod git;
mod project;
mod random;
mod store;
