//! flynn's log on LMDB, with blobs, snapshots and leases. Many processes can share one [`Store`].

mod append;
mod archive;
mod blobs;
mod cipher;
mod collection;
mod deposit;
mod environment;
mod erasure;
mod errors;
mod generations;
mod inbox;
mod keys;
mod labels;
mod lease;
mod lmdb;
mod locks;
mod marks;
mod objects;
mod rewrite;
mod rows;
mod store;
mod tables;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use collection::Usage;
use errors::{explain, failure, refusal};
pub use keys::KeyFolder;
pub use labels::LabelTaken;
pub use store::Store;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
