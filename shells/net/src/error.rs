//! How a request fails.

use std::error::Error;

/// A failure of the transport. Its text holds no URL query and no header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// No connection was made, so certainly nothing was sent.
    #[error("{0}")]
    Connect(String),
    /// The server sent nothing for the whole of the idle timeout.
    #[error("nothing arrived within the idle timeout")]
    Idle,
    /// The connection failed, perhaps after the server had the request.
    #[error("{0}")]
    Broken(String),
}

impl NetError {
    /// `server` is the scheme, host and port.
    pub(crate) fn from_reqwest(error: reqwest::Error, server: &str) -> Self {
        let route = if error.proxy_url().is_some() { " through the proxy" } else { "" };
        let error = error.without_url();
        let cause = root_cause(&error);
        if error.is_connect() || error.is_builder() {
            let cause = if error.is_timeout() { "timed out".into() } else { cause };
            Self::Connect(format!("cannot connect to {server}{route}: {cause}"))
        } else if error.is_timeout() {
            Self::Idle
        } else {
            Self::Broken(format!("the connection to {server} broke: {cause}"))
        }
    }
}

pub(crate) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
