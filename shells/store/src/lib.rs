//! flynn's log on LMDB, with blobs and leases. Many processes can share one [`Store`].

mod blobs;
mod environment;
mod erasure;
mod generations;
mod keys;
mod lease;
mod lmdb;
mod rewrite;
mod rows;
mod store;
mod tables;

pub use keys::KeyFolder;
pub use store::Store;

/// A storage error that says where it happened.
fn failure(path: &std::path::Path, cause: &dyn std::fmt::Display) -> flynn_driver::LogError {
    flynn_driver::LogError::storage(format!("{}: {cause}", path.display()))
}
