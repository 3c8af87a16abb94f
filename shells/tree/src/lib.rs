//! Snapshots of a folder as Merkle trees: their format, differences and merges.
//!
//! A tree is the [`ObjectId`] of its top [`Listing`]. Nothing here touches a disk: objects come and
//! go through [`Objects`] and [`Deposit`].

mod listing;
mod node;
mod objects;
mod reach;

pub use listing::Listing;
pub use node::{Node, Omission};
pub use objects::{Archive, Deposit, Error, InMemory, ObjectId, Objects, Result, WorkspaceLock};
pub use reach::Reached;
