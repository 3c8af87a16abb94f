//! Git's own files, read without git: running it would run whatever they name.

pub mod config;
pub mod folders;
