//! flynn's log on LMDB, with blobs and leases. Many processes can share one [`Store`].

mod append;
mod blobs;
mod environment;
mod erasure;
mod errors;
mod generations;
mod keys;
mod lease;
mod lmdb;
mod rewrite;
mod rows;
mod store;
mod tables;

use errors::{explain, failure, refusal};
pub use keys::KeyFolder;
pub use store::Store;
