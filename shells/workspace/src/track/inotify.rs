//! The kernel's notifications. Each is queued by the call that causes it, so no thread need wait.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

use crate::disk::folder::Folder;

/// File systems that only this kernel changes. Others, such as NFS and FUSE, accept a watch and
/// then keep quiet about changes made elsewhere.
const LOCAL: [u32; 11] = [
    0xef53,      // ext2, ext3, ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xf2f5_2010, // F2FS
    0xca45_1a4e, // bcachefs
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0x794c_7630, // overlayfs
    0xf15f,      // eCryptfs
    0x3434,      // NILFS
];

/// `MODIFY` tells of a writer that keeps its file open, `CLOSE_WRITE` of one that had it mapped.
const EVENTS: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
    .union(WatchFlags::EXCL_UNLINK);

pub struct Inotify(OwnedFd);

impl Inotify {
    pub fn new() -> Option<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    /// The watch's number, which is the same for the same folder.
    pub fn add(&self, folder: &Folder) -> Option<i32> {
        if !LOCAL.contains(&(rustix::fs::fstatfs(folder).ok()?.f_type as u32)) {
            return None;
        }
        // Its own path may lead somewhere else by now.
        let path = format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd());
        inotify::add_watch(&self.0, path, EVENTS).ok()
    }

    pub fn remove(&self, watch: i32) {
        // It is gone already if its folder is.
        _ = inotify::remove_watch(&self.0, watch);
    }

    /// Gives `tell` the watch and the name of each event, or `None` if events were lost. Returns
    /// whether the queue is empty; if not, it has told of at least `most`.
    pub fn drain(&self, most: usize, mut tell: impl FnMut(Option<(i32, Option<&OsStr>)>)) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = Reader::new(&self.0, &mut buffer);
        let mut count = 0;
        while count < most || !reader.is_buffer_empty() {
            count += 1;
            match reader.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => tell(None),
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    tell(Some((event.wd(), name)));
                }
                Err(Errno::AGAIN) => return true,
                Err(_) => break,
            }
        }
        false
    }
}
