//! The workspace's own folder. What lies above it is not watched, so it is looked at every time.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use flynn_tree::{Error, Result};

use super::marks::Marks;
use crate::disk::folder::{Folder, is_gone};
use crate::disk::resolve::{descent, repository_top};
use crate::disk::rules::{IgnoreFiles, Rules};

pub struct Root {
    pub path: PathBuf,
    /// Those that it inherits, if it is part of a larger repository.
    pub rules: Rules,
    footing: Option<Footing>,
}

#[derive(PartialEq)]
struct Footing {
    device_and_inode: (i128, i128),
    above: Vec<IgnoreFiles>,
}

impl Root {
    pub fn new(path: PathBuf) -> Self {
        Self { path, rules: Rules::default(), footing: None }
    }

    /// `None` if no folder is there. Marks it stale if it is another, or is under other rules.
    pub fn open(&mut self, marks: &mut Marks) -> Result<Option<Folder>> {
        let folder = match Folder::open(&self.path) {
            Ok(folder) => Some(folder),
            Err(error) if is_gone(&error) => None,
            Err(error) => return Err(unreadable(&error)),
        };
        let top = repository_top(&self.path);
        let footing = folder.as_ref().map(|folder| self.footing(folder, top));
        let footing = footing.transpose().map_err(|error| unreadable(&error))?;
        if footing != self.footing {
            (self.footing, self.rules) = (footing, Rules::above(top, &self.path));
            marks.doubt(&self.path);
        }
        Ok(folder)
    }

    fn footing(&self, folder: &Folder, top: &Path) -> io::Result<Footing> {
        let stat = rustix::fs::fstat(folder)?;
        let above = descent(top, &self.path).filter(|path| *path != self.path);
        let above = above.filter_map(|path| Folder::open(path).ok()).map(|it| ignore_files(&it));
        let device_and_inode = (stat.st_dev.into(), stat.st_ino.into());
        Ok(Footing { device_and_inode, above: above.collect() })
    }
}

/// An error, since an empty tree would say that everything had been deleted.
pub fn unreadable(error: &io::Error) -> Error {
    Error::other(format!("the workspace cannot be read: {error}"))
}

/// The ignore files of a folder that has not been listed.
pub fn ignore_files(folder: &Folder) -> IgnoreFiles {
    IgnoreFiles::read(folder, |name| folder.stat(name).is_ok())
}

/// Opens the folder that `path` names when seen from `start`, through no link.
pub fn reach(start: &Folder, path: &Path) -> io::Result<Folder> {
    let mut components = path.components();
    let first = match components.next() {
        Some(Component::RootDir) => Folder::open(Path::new("/"))?,
        first => start.child(first.map_or(OsStr::new("."), Component::as_os_str))?,
    };
    components.try_fold(first, |folder, component| folder.child(component.as_os_str()))
}
