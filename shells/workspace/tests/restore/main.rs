//! Snapshots to and from real folders.

#![cfg(test)]

mod apply;
mod copy;
mod lend;
#[path = "../../../tree/tests/tree/model.rs"]
mod model;
mod scratch;
