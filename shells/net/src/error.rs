//! How a request fails.

use std::error::Error;

use crate::Denied;

/// A failure of the transport. Its text holds no URL query and no header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// No connection or listener was made, so certainly nothing was sent.
    #[error("{0}")]
    Connect(String),
    /// The server sent nothing for the whole of the idle timeout.
    #[error("nothing arrived within the idle timeout")]
    Idle,
    /// The connection failed, perhaps after the server had the request.
    #[error("{0}")]
    Broken(String),
}

/// A failure that a grant may cure, or one that it cannot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    /// The rules refuse the host, and nothing was sent to it.
    #[error("{0}")]
    Denied(Denied),
    /// The rules were not the trouble.
    #[error(transparent)]
    Net(#[from] NetError),
}

impl NetError {
    /// `server` is the scheme, host and port.
    pub(crate) fn broken(server: &str, error: &dyn Error) -> Self {
        Self::Broken(format!("the connection to {server} broke: {}", root_cause(error)))
    }
}

impl GateError {
    pub(crate) fn connect(cause: impl ToString) -> Self {
        Self::Net(NetError::Connect(cause.to_string()))
    }
}

pub(crate) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
