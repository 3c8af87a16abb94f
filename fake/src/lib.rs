//! A scripted model provider for flynn's tests.
//!
//! It shares no code with flynn's codecs, so it is a second reading of each protocol. [`wire`] is
//! pure; the `server` feature puts it on a loopback port as `Fake`.

#[cfg(feature = "server")]
mod server;
mod turn;
pub mod wire;

#[cfg(feature = "server")]
pub use server::{Fake, Seen};
pub use turn::Turn;
pub use wire::{Call, Image, Message, Protocol, Reasoning, Tokens, ToolResult};
