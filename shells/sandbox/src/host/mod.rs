//! What the Linux and macOS shells share. All of it runs in the host, outside the sandbox.

pub mod capture;
pub mod scratch;
pub mod shim;
pub mod trial;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, process};

use crate::SandboxError;

/// How many jobs are listed. The oldest that has ended is forgotten first.
pub const MAX_LISTED_JOBS: usize = 64;

/// How many ended commands may have strays on their pipes, each costing the host a descriptor.
pub const MAX_LINGERING: usize = 64;

/// How long output may trail the shell's exit, as it does through `> >(tee log)`.
pub const LAST_WORDS: Duration = Duration::from_millis(50);

/// For `map_err`: names the action that the system refused.
pub fn could_not<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> SandboxError {
    move |error| SandboxError::System { action, source: error.into() }
}

/// Processes must still be ended after a panic elsewhere, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a new folder in `parent`. Returns the id that follows `prefix` in its name, and its path.
pub fn make_unique(parent: &Path, prefix: &str) -> io::Result<(String, PathBuf)> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    loop {
        let id = format!("{}.{}", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let folder = parent.join(format!("{prefix}{id}"));
        match DirBuilder::new().mode(0o700).create(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| (id, folder)),
        }
    }
}
