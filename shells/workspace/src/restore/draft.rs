//! A file or link that is made whole before it takes its name, and syncing many of them at once.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustix::fs::{AtFlags, Mode, OFlags};

use super::modes::set_mode;
use crate::disk::folder::Folder;
use crate::disk::replace::copy_attributes;

/// Up to this many changes are synced one by one, so as not to wait for other programs' writes.
const MOST_SYNCED_SINGLY: usize = 32;

/// Dropping one that was not placed leaves nothing behind.
pub struct Draft {
    pub holder: Arc<Folder>,
    /// A file with no name yet, which leaves nothing behind even if flynn is killed.
    nameless: Option<File>,
    name: Option<String>,
}

impl Draft {
    /// It takes the owner and extended attributes of `old`, as far as it may.
    pub fn file(
        holder: Arc<Folder>,
        content: &[u8],
        mut mode: u32,
        old: Option<&File>,
        syncer: &Syncer,
    ) -> io::Result<Self> {
        let mut draft = Self { holder, nameless: None, name: None };
        let mut file = match open_nameless(&draft.holder) {
            Some(file) => file,
            None => {
                let (name, flags) = (fresh_name(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL);
                let file = draft.holder.open_name(name.as_ref(), flags, Mode::RUSR | Mode::WUSR)?;
                draft.name = Some(name);
                file.into()
            }
        };
        file.write_all(content)?;
        if let Some(old) = old {
            copy_attributes(old, &file);
            let old = old.metadata()?;
            let group_kept = fchown(&file, None, Some(old.gid())).is_ok();
            let owner_kept = fchown(&file, Some(old.uid()), None).is_ok();
            // Set-id bits must not pass to another identity.
            mode &= if owner_kept && group_kept { 0o7777 } else { 0o777 };
        }
        set_mode(&file, mode)?;
        syncer.add(&file)?;
        draft.nameless = draft.name.is_none().then_some(file);
        Ok(draft)
    }

    pub fn link(holder: Arc<Folder>, target: &[u8]) -> io::Result<Self> {
        let name = fresh_name();
        rustix::fs::symlinkat(target, &holder, &name)?;
        Ok(Self { holder, nameless: None, name: Some(name) })
    }

    /// Gives it this name in its folder, in place of whatever has it.
    pub fn place(mut self, name: &OsStr) -> io::Result<()> {
        let holder = &self.holder;
        let own_name = self.name.get_or_insert_with(fresh_name);
        if let Some(file) = &self.nameless {
            let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
            rustix::fs::linkat(holder, handle, holder, &*own_name, AtFlags::SYMLINK_FOLLOW)?;
        }
        rustix::fs::renameat(holder, &*own_name, holder, name)?;
        self.name = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            _ = rustix::fs::unlinkat(&self.holder, name, AtFlags::empty());
        }
    }
}

fn fresh_name() -> String {
    format!(".flynn-{:x}.tmp", RandomState::new().hash_one(()))
}

fn open_nameless(holder: &Folder) -> Option<File> {
    static CAN_BE_NAMED: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());
    let flags = cfg_select! {
        target_os = "linux" => Some(OFlags::WRONLY | OFlags::TMPFILE),
        _ => None,
    };
    let flags = flags.filter(|_| *CAN_BE_NAMED)?;
    holder.open_name(".".as_ref(), flags, Mode::RUSR | Mode::WUSR).ok().map(File::from)
}

/// Makes files and folders durable: a few one by one, and many with one sync of the file system.
pub struct Syncer {
    /// The root and its device, if they are many.
    whole: Option<(File, u64)>,
}

impl Syncer {
    pub fn new(root: &Folder, changes: usize) -> Self {
        let is_whole = cfg!(target_os = "linux") && changes > MOST_SYNCED_SINGLY;
        let root = root.reopen().ok().filter(|_| is_whole).map(File::from);
        Self { whole: root.and_then(|root| root.metadata().ok().map(|it| (root, it.dev()))) }
    }

    /// It is durable once [`flush`](Self::flush) has returned.
    pub fn add(&self, file: &File) -> io::Result<()> {
        match &self.whole {
            Some((_, device)) if file.metadata()?.dev() == *device => Ok(()),
            _ => match file.sync_all() {
                // Some file systems cannot sync a folder.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
                result => result,
            },
        }
    }

    pub fn flush(&self) -> rustix::io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some((root, _)) = &self.whole {
            rustix::fs::syncfs(root)?;
        }
        Ok(())
    }
}
