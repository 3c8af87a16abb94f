//! Provider codecs and the model catalog for flynn, free of I/O.
//!
//! A [`Codec`] turns a request into bytes to send, and its [`Decoder`] turns whatever came back
//! into a response. A wire protocol is a module; a [`Provider`] is a row of data.

mod body;
pub mod catalog;
mod chat;
mod codec;
mod decoder;
mod endpoint;
mod failure;
mod messages;
mod protocol;
mod provider;
mod reply;
mod sendable;
mod sse;

pub use codec::{Codec, CodecError, HttpRequest};
pub use decoder::Decoder;
pub use provider::{PROVIDERS, Provider, provider};

/// Bounds on what a provider can make us read or keep.
pub mod limits {
    /// One event of a stream.
    pub const FRAME_BYTES: usize = 4 << 20;
    /// The text, reasoning and tool calls of one reply.
    pub const REPLY_BYTES: usize = 8 << 20;
    /// The blocks and tool calls of one reply.
    pub const REPLY_PARTS: usize = 4096;
    /// A whole stream, with its framing and keep-alives.
    pub const STREAM_BYTES: usize = 256 << 20;
    /// A body that is not a stream; the rest is left unread.
    pub const ERROR_BODY_BYTES: usize = 64 << 10;
    /// A fault's message.
    pub const MESSAGE_CHARS: usize = 400;
}
