//! The user's deny list.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::resolve::real_path;

/// Real, absolute paths that are not to be read, nor anything under them. They need not exist.
#[derive(Clone, Debug, Default)]
pub struct Denied(Arc<[PathBuf]>);

impl Denied {
    /// Whether a real path is one of them, or is under one.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|denied| path.starts_with(denied))
    }

    /// Whether `path`, seen from the real folder `base`, is covered or leads to what is.
    pub(crate) fn is_reached_by(&self, base: &Path, path: &Path) -> bool {
        !self.0.is_empty()
            && (self.covers(&base.join(path))
                || real_path(base, path).is_ok_and(|real| self.covers(&real)))
    }
}

impl<P: Into<PathBuf>> FromIterator<P> for Denied {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        Self(paths.into_iter().map(Into::into).collect())
    }
}
