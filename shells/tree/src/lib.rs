//! Snapshots of a folder as Merkle trees: their format, differences and merges.
//!
//! A tree is the [`ObjectId`] of its top [`Listing`]. Nothing here touches a disk: objects come and
//! go through [`Objects`] and [`Deposit`].

mod changes;
mod draft;
mod edit;
mod lines;
mod listing;
mod merge;
mod node;
mod objects;
mod partial;
mod patch;
mod reach;
mod secrets;

pub use changes::{Change, changes, omissions};
pub use edit::{Edit, touched};
pub use listing::Listing;
pub use merge::{Conflict, Merged, merge};
pub use node::{Node, Omission};
pub use objects::{Archive, Deposit, Error, InMemory, ObjectId, Objects, Result, WorkspaceLock};
pub use patch::{patch, preview, text_patch};
pub use reach::Reached;
pub use secrets::Secrets;
