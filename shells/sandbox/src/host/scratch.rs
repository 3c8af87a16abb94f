//! The files that the host itself keeps in the temp folder.
//!
//! Commands can write there too, so a file is always made anew, relative to the open folder, and
//! never opened again by name.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::lock;

/// Older spill files are deleted, so that a run's disk use has a bound.
const MAX_SPILL_FILES: usize = 16;

pub struct Scratch {
    path: PathBuf,
    folder: Arc<OwnedFd>,
    next_number: AtomicU64,
    spills: Mutex<VecDeque<Arc<ScratchFile>>>,
}

/// Deleted on drop.
pub struct ScratchFile {
    pub name: String,
    pub path: PathBuf,
    file: File,
    folder: Arc<OwnedFd>,
}

impl Scratch {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self {
            path: path.to_owned(),
            folder: Arc::new(rustix::fs::open(path, flags, Mode::empty())?),
            next_number: AtomicU64::new(1),
            spills: Mutex::default(),
        })
    }

    pub fn create(&self, stem: &str, content: &[u8]) -> io::Result<ScratchFile> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        loop {
            let name = format!("{stem}-{}", self.next_number.fetch_add(1, Ordering::Relaxed));
            let file = match rustix::fs::openat(&self.folder, &name, flags, Mode::RUSR | Mode::WUSR)
            {
                Err(Errno::EXIST) => continue,
                opened => opened?.into(),
            };
            let path = self.path.join(&name);
            let created = ScratchFile { name, path, file, folder: self.folder.clone() };
            return created.append(content).map(|()| created);
        }
    }

    /// The file lasts until newer ones push it out. If it cannot be made, it is gone at once.
    pub fn create_spill(&self, content: &[u8]) -> Weak<ScratchFile> {
        let Ok(file) = self.create("output", content).map(Arc::new) else { return Weak::new() };
        let mut spills = lock(&self.spills);
        if spills.len() == MAX_SPILL_FILES {
            spills.pop_front();
        }
        spills.push_back(file.clone());
        Arc::downgrade(&file)
    }
}

impl ScratchFile {
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.file).write_all(bytes)
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(&self.folder, &self.name, AtFlags::empty());
    }
}
