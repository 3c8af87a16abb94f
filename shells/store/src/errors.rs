//! From LMDB's errors to the log's.

use std::fmt::Display;
use std::io;
use std::path::Path;

use flynn_driver::LogError;

/// A storage error that says where it happened.
pub(crate) fn failure(path: &Path, cause: &dyn Display) -> LogError {
    LogError::storage(format!("{}: {cause}", path.display()))
}

/// Abandons a transaction with an error that [`explain`] gives back as it is.
pub(crate) fn refusal(error: LogError) -> heed::Error {
    io::Error::other(error).into()
}

/// Why a transaction on the store in `folder` failed.
pub(crate) fn explain(folder: &Path, cause: heed::Error) -> LogError {
    match cause {
        heed::Error::Io(cause) => cause.downcast().unwrap_or_else(|cause| failure(folder, &cause)),
        cause => failure(folder, &cause),
    }
}
