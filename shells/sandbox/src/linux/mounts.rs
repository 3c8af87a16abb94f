//! Carries out a list of mounts. Runs after the fork: no allocation.
//!
//! Commands can write some of the folders involved, so no path is followed through a symlink, and
//! each mount goes from one descriptor to another.

use std::ffi::CStr;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use super::sys;
use super::wire::{Failure, Step};

const READ_ONLY: u64 = MountAttrFlags::MOUNT_ATTR_RDONLY.bits() as u64;
const NO_DEVICES: u64 = MountAttrFlags::MOUNT_ATTR_NODEV.bits() as u64;

/// A path or other text, ending with a NUL.
type Text<'a> = &'a [u8];

/// One step. Sources are paths as the host sees them, whatever has been mounted since.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Mount<'a> {
    /// Makes every mount so far read-only.
    Freeze,
    /// A new file system, with the names and values of its options in turn.
    Fresh {
        kind: Text<'a>,
        options: Text<'a>,
        at: Text<'a>,
        access: Access,
    },
    /// Makes a folder, or a file, to mount `like` on.
    Stub {
        like: Text<'a>,
        folder: Text<'a>,
        name: Text<'a>,
    },
    Link {
        to: Text<'a>,
        at: Text<'a>,
    },
    Bind {
        source: Text<'a>,
        at: Text<'a>,
        access: Access,
    },
    /// Puts a tmpfs at `at` among the sources, for when the disk cannot hold a layer.
    Memory {
        at: Text<'a>,
    },
    /// `upper` and `work` are made in `folder` if need be.
    Overlay {
        at: Text<'a>,
        folder: Text<'a>,
        upper: Text<'a>,
        work: Text<'a>,
    },
    /// Binds a path, if it exists, onto itself. It then cannot be renamed or removed.
    Pin {
        at: Text<'a>,
        access: Access,
    },
    /// What the masks that follow show in place of a folder, and of a file.
    MaskWith {
        folder: Text<'a>,
        file: Text<'a>,
    },
    /// Covers a path if it exists. If commands can write above it, they could bar the way to it
    /// for a while, so that is an error.
    Mask {
        at: Text<'a>,
        in_writable: bool,
    },
    /// Adds a Landlock rule for a path that the host cannot see.
    Allow {
        at: Text<'a>,
        access: u64,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    /// A device can be opened, and its node cannot be changed.
    Device,
}

/// The calling process's mount namespace.
pub fn namespace() -> io::Result<OwnedFd> {
    Ok(fs::open(c"/proc/thread-self/ns/mnt", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Moves the calling process to a copy of its mounts, and carries out `steps` there. `host` is a
/// namespace that is still like the host's.
pub fn apply(mut steps: &[u8], host: BorrowedFd, ruleset: BorrowedFd) -> Result<(), Failure> {
    let own = sys::copy_mounts().and_then(|()| namespace()).map_err(|e| Step::Mount.failed(e))?;
    let mut mounter = Mounter { host, own, ruleset, masks: [b"\0"; 2] };
    while !steps.is_empty() {
        let (step, rest) =
            postcard::take_from_bytes(steps).map_err(|_| Step::Mount.failed(Errno::INVAL))?;
        mounter.take(&step).map_err(|error| match step {
            Mount::Fresh { kind: b"proc\0", .. } => Step::Proc.failed(error),
            Mount::Overlay { .. } => Step::Overlay.failed(error),
            _ => Step::Mount.failed(error),
        })?;
        steps = rest;
    }
    Ok(())
}

struct Mounter<'a> {
    host: BorrowedFd<'a>,
    own: OwnedFd,
    ruleset: BorrowedFd<'a>,
    /// For a folder, and for a file.
    masks: [Text<'a>; 2],
}

impl<'a> Mounter<'a> {
    fn take(&mut self, step: &Mount<'a>) -> io::Result<()> {
        match *step {
            Mount::Freeze => sys::restrict_mounts(open(b"/\0")?.as_fd(), READ_ONLY | NO_DEVICES),
            Mount::Fresh { kind, options, at, access } => {
                attach(fresh(text(kind)?, options)?, &open(at)?, access)
            }
            Mount::Stub { like, folder, name } => {
                let is_folder = self.on_host(|| Ok(kind_of(&open(like)?)?.is_dir()))?;
                Ok(make(&open(folder)?, name, is_folder)?)
            }
            Mount::Link { to, at } => Ok(fs::symlink(text(to)?, text(at)?)?),
            Mount::Bind { source, at, access } => self.bind(source, &open(at)?, access),
            Mount::Memory { at } => {
                self.on_host(|| attach(fresh(c"tmpfs", b"")?, &open(at)?, Access::Write))
            }
            Mount::Overlay { at, folder, upper, work } => {
                let tree = self.on_host(|| overlay(&open(at)?, &open(folder)?, upper, work))?;
                attach(tree, &open(at)?, Access::Write)
            }
            Mount::Pin { at, access } => match open(at) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(()),
                place => {
                    let place = place?;
                    attach(copy(&place)?, &place, access)
                }
            },
            Mount::MaskWith { folder, file } => {
                self.masks = [folder, file];
                Ok(())
            }
            Mount::Mask { at, in_writable } => match open(at) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(()),
                Err(Errno::ACCESS) if !in_writable => Ok(()),
                place => self.mask(&place?),
            },
            Mount::Allow { at, access } => {
                sys::landlock_allow(self.ruleset, open(at)?.as_fd(), access)
            }
        }
    }

    fn mask(&self, place: &OwnedFd) -> io::Result<()> {
        let [folder, file] = self.masks;
        match kind_of(place)? {
            // What it leads to has a mask of its own.
            FileType::Symlink => Ok(()),
            FileType::Directory => self.bind(folder, place, Access::Read),
            _ => self.bind(file, place, Access::Read),
        }
    }

    fn bind(&self, source: Text, place: &OwnedFd, access: Access) -> io::Result<()> {
        attach(self.on_host(|| copy(&open(source)?))?, place, access)
    }

    /// After an error the process may be in either namespace, and must not go on.
    fn on_host<T>(&self, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        move_into_link_name_space(self.host, Some(LinkNameSpaceType::Mount))?;
        let outcome = action()?;
        move_into_link_name_space(self.own.as_fd(), Some(LinkNameSpaceType::Mount))?;
        Ok(outcome)
    }
}

fn text(bytes: Text<'_>) -> Result<&CStr, Errno> {
    CStr::from_bytes_with_nul(bytes).map_err(|_| Errno::INVAL)
}

fn open(path: Text) -> Result<OwnedFd, Errno> {
    open_in(CWD, path)
}

fn open_in(folder: impl AsFd, path: Text) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat2(folder, text(path)?, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn kind_of(file: &OwnedFd) -> Result<FileType, Errno> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode))
}

fn make(folder: &OwnedFd, name: Text, is_folder: bool) -> Result<(), Errno> {
    let made = if is_folder {
        fs::mkdirat(folder, text(name)?, Mode::RWXU)
    } else {
        fs::mknodat(folder, text(name)?, FileType::RegularFile, Mode::empty(), 0)
    };
    made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })
}

fn copy(source: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    Ok(mount::open_tree(source, c"", flags)?)
}

fn attach(tree: OwnedFd, place: &OwnedFd, access: Access) -> io::Result<()> {
    let flags = match access {
        Access::Read => READ_ONLY | NO_DEVICES,
        Access::Write => 0,
        Access::Device => READ_ONLY,
    };
    sys::restrict_mounts(tree.as_fd(), flags)?;
    let by_descriptor =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, c"", place, c"", by_descriptor)?)
}

fn fresh(kind: &CStr, options: Text) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    let mut words = options.split_inclusive(|&byte| byte == 0);
    while let (Some(name), Some(value)) = (words.next(), words.next()) {
        mount::fsconfig_set_string(&context, text(name)?, text(value)?)?;
    }
    create(&context)
}

fn overlay(lower: &OwnedFd, folder: &OwnedFd, upper: Text, work: Text) -> io::Result<OwnedFd> {
    let layer = |name| make(folder, name, true).and_then(|()| open_in(folder, name));
    let (upper, work) = (layer(upper)?, layer(work)?);
    let context = mount::fsopen(c"overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (name, layer) in [(c"lowerdir", lower), (c"upperdir", &upper), (c"workdir", &work)] {
        // A symlink here would be followed.
        if !kind_of(layer)?.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        let mut path = [0; 32];
        write!(&mut path[..], "/proc/self/fd/{}", layer.as_raw_fd())?;
        let path = CStr::from_bytes_until_nul(&path).map_err(|_| Errno::INVAL)?;
        mount::fsconfig_set_string(&context, name, path)?;
    }
    mount::fsconfig_set_flag(&context, c"userxattr")?;
    // Otherwise the end of the run would wait for the whole disk to be synced.
    mount::fsconfig_set_flag(&context, c"volatile")?;
    create(&context)
}

fn create(context: &OwnedFd) -> io::Result<OwnedFd> {
    mount::fsconfig_create(context)?;
    Ok(mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}
