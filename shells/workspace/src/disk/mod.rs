//! The file system, used so that a link cannot lead anywhere unexpected.

pub mod content;
pub mod crew;
pub mod folder;
pub mod replace;
pub mod resolve;
pub mod rules;
pub mod walk;
