//! Reaching the folders below a root, never through a link or into a `.git`.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flynn_tree::Error;

use crate::disk::folder::Folder;

pub struct Root {
    pub top: Arc<Folder>,
    /// Paths come sorted, so most share a folder with the one before.
    last: (PathBuf, Arc<Folder>),
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.is_absolute() {
            return Err(io::Error::other("it is not an absolute path"));
        }
        Folder::open(path).map(Self::new)
    }

    pub fn new(top: Folder) -> Self {
        let top = Arc::new(top);
        Self { last: (PathBuf::new(), Arc::clone(&top)), top }
    }

    pub fn folder(&mut self, path: &Path) -> io::Result<Arc<Folder>> {
        let (mut folder, rest) = match path.strip_prefix(&self.last.0) {
            Ok(rest) => (Arc::clone(&self.last.1), rest),
            Err(_) => (Arc::clone(&self.top), path),
        };
        for component in rest.components() {
            match component {
                Component::Normal(name) if !is_git(name) => folder = folder.child(name)?.into(),
                _ => return Err(out_of_bounds()),
            }
        }
        self.last = (path.into(), Arc::clone(&folder));
        Ok(folder)
    }

    /// The folder that holds a path, and the path's name in it.
    pub fn holding<'p>(&mut self, path: &'p Path) -> io::Result<(Arc<Folder>, &'p OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or_else(out_of_bounds)?;
        Ok((self.folder(parent)?, name))
    }
}

/// In any case, as some file systems ignore it.
pub fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

pub fn out_of_bounds() -> io::Error {
    io::Error::other("snapshots do not cover it")
}

pub fn failed_at(path: &Path, error: io::Error) -> Error {
    Error::other(format!("{}: {error}", path.display()))
}
