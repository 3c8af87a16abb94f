//! The folders that hold the store's environment, and how one takes over from another.
//!
//! The highest `data-N` is the store. The next is written in `draft` and takes over by one rename, so
//! a crash leaves one or the other whole. Lower numbers and an abandoned draft are leftovers.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;

use crate::locks::Held;

const PREFIX: &str = "data-";
const DRAFT: &str = "draft";

/// The store's folder. Whatever else is in it is left alone.
pub(crate) struct Generations(pub(crate) PathBuf);

impl Generations {
    /// Whether `generation` is still the store. It takes no lock.
    pub(crate) fn is_current(&self, generation: u64) -> io::Result<bool> {
        // In this order: leftovers go oldest first, so a successor that came and went outlived it.
        Ok(!self.path(after(generation)?).try_exists()? && self.path(generation).try_exists()?)
    }

    /// Waits until nobody else is opening or replacing a generation.
    pub(crate) fn lock(&self) -> io::Result<Locked<'_>> {
        let folder = Held::take(File::open(&self.0)?, FlockOperation::LockExclusive)?;
        Ok(Locked { generations: self, folder })
    }

    pub(crate) fn path(&self, generation: u64) -> PathBuf {
        self.0.join(format!("{PREFIX}{generation}"))
    }
}

/// The right to open, make and remove generations. It is a `flock`, which dies with its holder.
pub(crate) struct Locked<'a> {
    generations: &'a Generations,
    folder: Held,
}

impl Locked<'_> {
    /// Removes the leftovers and returns the current generation, which a new store is given.
    pub(crate) fn tidy(&self) -> io::Result<u64> {
        let (mut found, mut draft) = (Vec::new(), None);
        for entry in fs::read_dir(&self.generations.0)? {
            let path = entry?.path();
            if path.ends_with(DRAFT) {
                draft = Some(path);
            } else {
                found.extend(number(&path).filter(|number| self.generations.path(*number) == path));
            }
        }
        found.sort_unstable();
        let current = found.pop();
        let older = found.into_iter().map(|generation| self.generations.path(generation));
        for leftover in older.chain(draft) {
            // A rename must be durable before the generation that it replaced is given up.
            self.folder.0.sync_all()?;
            fs::remove_dir_all(&leftover).map_err(|error| {
                io::Error::other(format!("cannot remove {}: {error}", leftover.display()))
            })?;
            self.folder.0.sync_all()?;
        }
        current.map_or_else(|| make_folder(&self.generations.path(1)).map(|()| 1), Ok)
    }

    /// Makes an empty folder for the next generation.
    pub(crate) fn draft(&self) -> io::Result<PathBuf> {
        self.tidy()?;
        let draft = self.generations.0.join(DRAFT);
        make_folder(&draft)?;
        Ok(draft)
    }

    /// Puts the draft, which must be durable, in the place of `generation`. Nobody writes to it
    /// without a [`tidy`](Self::tidy), which makes this durable too.
    pub(crate) fn replace(&self, generation: u64) -> io::Result<()> {
        fs::rename(self.generations.0.join(DRAFT), self.generations.path(after(generation)?))
    }
}

fn number(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_prefix(PREFIX)?.parse().ok()
}

fn after(generation: u64) -> io::Result<u64> {
    generation.checked_add(1).ok_or_else(|| io::Error::other("a data folder's number is too high"))
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}
