//! Between snapshots and the disk: reading some paths, making changes, and writing a whole copy.
//!
//! Each root is a real, absolute path, and nothing below it is reached through a link.

mod apply;
mod capture;
mod checkout;
mod draft;
mod lend;
mod look;
mod modes;
mod root;

pub use apply::apply;
pub use capture::{capture, capture_except};
pub use checkout::checkout;
pub use draft::{Draft, Syncer};
pub use lend::lend;
pub use modes::{make_file, make_folder};
