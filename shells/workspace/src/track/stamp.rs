//! Telling from `stat` alone that a file has not changed.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SECOND: i128 = 1_000_000_000;

/// Longer than a tick of the clock that the kernel dates files by.
const FINE_TICK: i128 = SECOND / 40;
/// The same where times have no fraction. FAT counts in twos.
const COARSE_TICK: i128 = 2 * SECOND + FINE_TICK;

/// A digest of a file's path, size, inode, mtime and ctime.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp([u8; 16]);

/// Nanoseconds since 1970.
#[derive(Clone, Copy)]
pub struct Moment(i128);

impl Moment {
    #[expect(clippy::disallowed_methods, reason = "it is only compared with the times of files")]
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_nanos() as i128))
    }
}

impl Stamp {
    /// `None` if the file changed so shortly before `now` that a second change could leave its
    /// times as they are. `now` must be from before the `stat`.
    pub fn of(path: &Path, stat: &Stat, now: Moment) -> Option<Self> {
        let mtime = i128::from(stat.st_mtime) * SECOND + i128::from(stat.st_mtime_nsec);
        let ctime = i128::from(stat.st_ctime) * SECOND + i128::from(stat.st_ctime_nsec);
        let tick = if stat.st_ctime_nsec == 0 { COARSE_TICK } else { FINE_TICK };
        // An mtime can be set far ahead, which must not keep the file fresh until then.
        if now.0 - ctime < tick || (now.0 - mtime).abs() < tick {
            return None;
        }
        let mut digest = Sha256::new();
        for number in [stat.st_size.into(), stat.st_ino.into(), mtime, ctime] {
            digest.update(number.to_le_bytes());
        }
        digest.update(path.as_os_str().as_bytes());
        digest.finalize().first_chunk().copied().map(Self)
    }
}

/// The permission bits.
pub fn mode(stat: &Stat) -> u32 {
    (u64::from(stat.st_mode) & 0o7777) as u32
}

pub fn size(stat: &Stat) -> u64 {
    stat.st_size.try_into().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_within_a_tick_of_now_are_not_trusted() {
        let mut stat = rustix::fs::stat("/").unwrap();
        let mut is_trusted = |mtime, ctime_nsec, now_ms: i128| {
            (stat.st_mtime, stat.st_mtime_nsec) = (mtime, 0);
            (stat.st_ctime, stat.st_ctime_nsec) = (100, ctime_nsec);
            Stamp::of(Path::new("a"), &stat, Moment(now_ms * 1_000_000)).is_some()
        };
        assert!(!is_trusted(1, 1, 100_010) && is_trusted(1, 1, 100_100));
        assert!(!is_trusted(1, 0, 101_900) && is_trusted(1, 0, 103_000), "whole seconds");
        assert!(!is_trusted(200, 1, 200_000) && is_trusted(900, 1, 200_000), "by the mtime");
    }
}
