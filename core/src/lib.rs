//! The decisions of the flynn agent runtime, free of I/O.

#![no_std]

extern crate alloc;

mod capability;
mod conversation;
mod fault;
mod model;
mod money;
mod tool;

pub use capability::*;
pub use conversation::*;
pub use fault::*;
pub use model::*;
pub use money::*;
pub use tool::*;

/// Text that is cheap to share between an event, the state and an effect.
pub type Text = alloc::sync::Arc<str>;
