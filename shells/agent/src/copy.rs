//! A throwaway copy of a project, with its dependencies at hand.

use std::fs;
use std::path::{Path, PathBuf};

use flynn_sandbox::{TempFolder, Veil};
use flynn_tree::{ObjectId, Objects, Omission};

use crate::Error;

/// It lives in a private folder, and has the project's own name.
pub struct Copy {
    holder: TempFolder,
    path: PathBuf,
    original: PathBuf,
}

impl Copy {
    /// Opens `holder`, which may have a copy from before. The original is never changed.
    pub fn open(holder: &Path, original: &Path) -> Result<Self, Error> {
        let holder = TempFolder::open(holder).map_err(Error::host)?;
        let path = holder.path().join(original.file_name().unwrap_or("project".as_ref()));
        Ok(Self { holder, path, original: original.into() })
    }

    /// Where its files are.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the copy, from a snapshot. Its own files appear all at once.
    pub fn fill(&self, objects: &dyn Objects, tree: ObjectId) -> Result<(), Error> {
        let failed = |cause: &dyn ToString| {
            Error::Host(format!(
                "cannot copy the project to {}: {}",
                self.path.display(),
                cause.to_string()
            ))
        };
        let draft = self.path.with_added_extension("draft");
        let open = || TempFolder::open(&draft).map_err(|cause| failed(&cause));
        open()?.discard();
        let _removed_if_empty = open()?;
        let omitted =
            flynn_workspace::checkout(objects, tree, &draft).map_err(|cause| failed(&cause))?;
        fs::rename(&draft, &self.path)
            .and_then(|()| flynn_workspace::lend(&self.original, &self.path, &omitted))
            .map_err(|cause| failed(&cause))
    }

    /// Hides the original from commands, but for what its snapshot `tree` leaves out. Otherwise a path
    /// that still leads there, as an installed package's can, would let a check pass on the wrong files.
    pub fn veil(&self, objects: &dyn Objects, tree: ObjectId) -> Result<Veil, Error> {
        let omitted = flynn_tree::omissions(objects, tree).map_err(Error::host)?.into_iter();
        let lent = omitted
            .filter(|(_, why)| !matches!(why, Omission::BuildOutput | Omission::Denied))
            .map(|(path, _)| self.original.join(path));
        Ok(Veil { folder: self.original.clone(), except: lent.collect() })
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        _ = TempFolder::open(self.holder.path()).map(TempFolder::discard);
    }
}
