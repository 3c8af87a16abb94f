//! The full tier's own files, in a corner of the temp folder that commands cannot see.
//!
//! ```text
//! .sandbox/tmp             what commands see as /tmp
//! .sandbox/layers/cargo    what they wrote to a cache
//! .sandbox/layers/ID-cargo an overlay's scratch space, for one shell
//! .sandbox/ID/             the masks, for one shell
//! ```

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};

use crate::host::make_unique;
use crate::temp::{make_private, remove_tree};

/// Dropping the last one in a temp folder removes all but what commands wrote.
pub struct Store {
    pub folder: PathBuf,
    pub tmp: PathBuf,
    pub layers: PathBuf,
    /// Tells this shell's files from those of another that has the same temp folder.
    pub id: String,
    /// A folder and a file that nobody can open.
    pub locked: [PathBuf; 2],
    /// A folder and a file with nothing in them.
    pub empty: [PathBuf; 2],
    in_use: File,
}

impl Store {
    pub fn open(temp: &Path, foreign_group: Option<u32>) -> io::Result<Self> {
        let folder = temp.join(".sandbox");
        make_private(&folder)?;
        let in_use = File::open(&folder)?;
        in_use.try_lock_shared()?;
        let (tmp, layers) = (folder.join("tmp"), folder.join("layers"));
        make_private(&tmp)?;
        make_private(&layers)?;
        let (id, own) = make_unique(&folder, "")?;
        let locked = [own.join("locked-folder"), own.join("locked-file")];
        let empty = [own.join("empty-folder"), own.join("empty-file")];
        let store = Self { folder, tmp, layers, id, locked, empty, in_use };
        for ([folder, file], mode) in [(&store.locked, 0), (&store.empty, 0o555)] {
            DirBuilder::new().mode(mode).create(folder)?;
            OpenOptions::new().write(true).create_new(true).mode(mode & 0o444).open(file)?;
        }
        if foreign_group.is_some() {
            store.locked.iter().try_for_each(|path| lchown(path, None, foreign_group))?;
        }
        Ok(store)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        remove_tree(&self.folder.join(&self.id));
        let own = format!("{}-", self.id);
        for entry in entries(&self.layers) {
            if entry.file_name().to_string_lossy().starts_with(&own) {
                remove_tree(&entry.path());
            }
        }
        // Removing a folder would take it, or a mount on it, from under another shell.
        if self.in_use.try_lock().is_ok() {
            let inner = entries(&self.tmp).chain(entries(&self.layers)).map(|entry| entry.path());
            for folder in inner.chain([&self.tmp, &self.layers, &self.folder].map(PathBuf::clone)) {
                let _ = fs::remove_dir(folder);
            }
        }
    }
}
