//! flynn's HTTP client. It works on any executor, and sends each request at most once.

mod body;
mod client;
mod error;
mod reactor;

pub use client::{Client, Reply, Timeouts};
pub use error::NetError;
