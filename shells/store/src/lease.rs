//! One writer for each run. A lease is a `flock`, which the kernel frees when its holder dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use flynn_driver::{Lease, LogError, RunId};

use crate::failure;

/// A holder that was just killed, or a reader that is only looking, lets go within this many pauses.
const TRIES: u32 = 100;
const PAUSE: Duration = Duration::from_millis(5);

/// The files stay after use: removing one would let two processes lock different files of one name.
pub(crate) struct Leases(pub(crate) PathBuf);

impl Leases {
    pub(crate) fn take(&self, run: RunId) -> Result<Lease, LogError> {
        let path = self.0.join(run.to_string());
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(|error| failure(&path, &error))?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(failure(&path, &error)),
            }
        }
        Err(LogError::Busy(run))
    }

    pub(crate) fn is_held(&self, run: RunId) -> bool {
        File::open(self.0.join(run.to_string()))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
