//! The locks around snapshots. Each is a `flock` on a descriptor of its own, so it tells threads apart
//! as it does processes, and dies with its holder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use rustix::fs::{FlockOperation, flock};
use rustix::io::retry_on_intr;
use sha2::{Digest, Sha256};

/// Shared by deposits, and exclusive to a rewrite.
const GATE: &str = "gate";
/// Held while waiting for the gate. `flock` has no queue: overlapping deposits would starve a rewrite.
const QUEUE: &str = "queue";
/// How the names of workspaces' locks begin.
const WORKSPACE: &str = "workspace-";

/// The folder of the lock files, which are empty.
pub(crate) struct Locks(pub(crate) PathBuf);

impl Locks {
    /// Waits out a rewrite, and holds off the next.
    pub(crate) fn for_deposit(&self) -> io::Result<Held> {
        self.pass_gate(FlockOperation::LockShared)
    }

    /// Waits out the deposits in progress, and holds off new ones.
    pub(crate) fn for_rewrite(&self) -> io::Result<Held> {
        self.pass_gate(FlockOperation::LockExclusive)
    }

    /// `None` if someone else has it.
    pub(crate) fn try_workspace(&self, folder: &str) -> io::Result<Option<Held>> {
        self.try_take(&format!("{WORKSPACE}{}", hex::encode(Sha256::digest(folder))))
    }

    /// A name would confirm a guess at an erased run's folders. The store does not know all of those,
    /// so every file goes that is not in use.
    pub(crate) fn remove_idle_workspaces(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().filter(|it| it.starts_with(WORKSPACE))
                && let Some(_held) = self.try_take(name)?
            {
                fs::remove_file(entry.path())?;
            }
        }
        File::open(&self.0)?.sync_all()
    }

    fn pass_gate(&self, how: FlockOperation) -> io::Result<Held> {
        let _place = self.take(QUEUE, how)?;
        self.take(GATE, how)
    }

    fn try_take(&self, name: &str) -> io::Result<Option<Held>> {
        loop {
            match self.take(name, FlockOperation::NonBlockingLockExclusive) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                // It was removed before we had it, and another file may have its name.
                Ok(held) if held.0.metadata()?.nlink() == 0 => {}
                taken => return taken.map(Some),
            }
        }
    }

    fn take(&self, name: &str, how: FlockOperation) -> io::Result<Held> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.0.join(name))?;
        Held::take(file, how)
    }
}

/// A locked file.
pub(crate) struct Held(pub(crate) File);

impl Held {
    pub(crate) fn take(file: File, how: FlockOperation) -> io::Result<Self> {
        retry_on_intr(|| flock(&file, how))?;
        Ok(Self(file))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked has the descriptor.
        let _ = self.0.unlock();
    }
}
