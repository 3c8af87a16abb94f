//! The crate's behaviour, on scratch projects.

#![cfg(test)]

mod arguments;
mod check;
mod denied;
mod edit;
mod instructions;
mod paths;
mod preview;
mod project;
mod read;
mod search;
mod write;
