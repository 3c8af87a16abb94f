use std::path::{self, Path, PathBuf};
use std::{fs, io};

/// A folder that only this user can enter. Dropping it removes it if it is empty.
#[derive(Debug)]
pub struct TempFolder {
    path: PathBuf,
}

impl TempFolder {
    /// Creates the folder, or takes over one that this user left there. Its parent must exist.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Without a trailing slash, which would make the kernel follow a symlink.
        let path: PathBuf = path::absolute(path)?.components().collect();
        match make_private(&path) {
            Ok(()) => Ok(Self { path }),
            Err(error) => {
                let message = format!("cannot use {} as a temp folder: {error}", path.display());
                Err(io::Error::new(error.kind(), message))
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes it with all that it holds. End its commands first.
    pub fn discard(self) {
        remove_tree(&self.path);
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

pub(crate) fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
        unlock_folders(path);
        let _ = fs::remove_dir_all(path);
    }
}

/// Some tools leave read-only folders, whose entries cannot be removed.
fn unlock_folders(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if make_private(&path).is_ok() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(folders.map(|entry| entry.path()));
        }
    }
}

#[cfg(unix)]
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

    const OWNER_ONLY: u32 = 0o700;
    match fs::DirBuilder::new().mode(OWNER_ONLY).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = path.symlink_metadata()?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        let message = "something other than a folder of this user's is there";
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
    }
    fs::set_permissions(path, fs::Permissions::from_mode(OWNER_ONLY))
}

#[cfg(not(unix))]
fn make_private(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}
