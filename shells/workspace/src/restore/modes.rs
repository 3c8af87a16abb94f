//! Permissions, and working in folders that are read-only.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::root::Root;
use crate::disk::folder::Folder;

/// What a snapshot holds of a mode.
const PERMISSION_BITS: u32 = 0o7777;

const OWNER_ALL: u32 = 0o700;

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & PERMISSION_BITS
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let (now, mode) = (mode_of(&file.metadata()?), mode & PERMISSION_BITS);
    // File systems without modes refuse any change to the one that they report.
    if mode == now { Ok(()) } else { file.set_permissions(Permissions::from_mode(mode)) }
}

/// Makes a file that is not there yet.
pub fn make_file(
    holder: &Folder,
    name: &OsStr,
    mut content: impl Read,
    mode: u32,
) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut file = File::from(holder.open_name(name, flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut content, &mut file)?;
    // Last, as a write clears the set-id bits.
    set_mode(&file, mode)
}

/// Makes a folder that can be filled, whatever mode it is to end with.
pub fn make_folder(holder: &Folder, name: &OsStr, mode: u32) -> io::Result<()> {
    let mode = (mode & PERMISSION_BITS) | OWNER_ALL;
    Ok(rustix::fs::mkdirat(holder, name, Mode::from_raw_mode(mode as _))?)
}

/// The folders being worked in, and the mode to leave each with.
#[derive(Default)]
pub struct FolderModes(BTreeMap<PathBuf, Option<u32>>);

impl FolderModes {
    /// As [`Root::holding`], with the folder writable until [`settle`](Self::settle).
    pub fn writable<'p>(
        &mut self,
        root: &mut Root,
        path: &'p Path,
    ) -> io::Result<(Arc<Folder>, &'p OsStr)> {
        let (holder, name) = root.holding(path)?;
        self.loosen(&holder, path.parent().unwrap_or(path));
        Ok((holder, name))
    }

    /// If it cannot be made writable, the write that follows will say why.
    pub fn loosen(&mut self, folder: &Folder, path: &Path) {
        if !self.0.contains_key(path) {
            self.0.insert(path.into(), make_writable(folder).unwrap_or(None));
        }
    }

    /// The mode that it will be left with, if that may not be the one it has.
    pub fn get(&self, folder: &Path) -> Option<u32> {
        self.0.get(folder).copied().flatten()
    }

    pub fn set(&mut self, folder: &Path, mode: u32) {
        self.0.insert(folder.into(), Some(mode));
    }

    pub fn forget(&mut self, folder: &Path) {
        self.0.remove(folder);
    }

    /// Sets the modes, deepest first, and passes each folder to `then`. Returns what failed.
    pub fn settle(
        self,
        root: &mut Root,
        mut then: impl FnMut(&File) -> io::Result<()>,
    ) -> Vec<(PathBuf, io::Error)> {
        let mut settle = |path: &Path, mode: Option<u32>| {
            let folder = File::from(root.folder(path)?.reopen()?);
            mode.map_or(Ok(()), |mode| set_mode(&folder, mode))?;
            then(&folder)
        };
        let folders = self.0.into_iter().rev();
        folders.filter_map(|(path, mode)| settle(&path, mode).err().map(|it| (path, it))).collect()
    }
}

/// Returns the mode that it had, if that had to change.
fn make_writable(folder: &Folder) -> io::Result<Option<u32>> {
    let folder = File::from(folder.reopen()?);
    let mode = mode_of(&folder.metadata()?);
    if mode & OWNER_ALL == OWNER_ALL {
        return Ok(None);
    }
    set_mode(&folder, mode | OWNER_ALL).map(|()| Some(mode))
}
