//! What a shell command would run, and which paths it was refused, both read from text alone.
//!
//! This tells the governor when to ask. The sandbox is what confines a command.

mod args;
mod parts;
mod place;
mod refused;
mod remote;
mod risk;
mod rules;
mod syntax;
mod word;
mod wrapper;

pub use parts::parts;
pub use refused::refused_paths;
