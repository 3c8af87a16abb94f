//! Differences, patches and merges, against a plain model of a folder.

#![cfg(test)]

mod changes;
mod conflicts;
mod cost;
mod merge;
mod model;
mod patch;
