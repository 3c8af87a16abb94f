//! Opening things one name at a time, never through a link.
//!
//! A path is judged before it is used. If a name in it has become a link since, the open fails.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// Passing through a folder should not need the right to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

/// An open folder. It stays the same folder whatever happens to its path.
pub struct Folder(OwnedFd);

/// A name in a folder, and what it is; a link counts as a link.
#[derive(Clone)]
pub struct Listed {
    pub name: OsString,
    pub kind: FileType,
}

impl Folder {
    /// Opens the folder at a real path.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = PASS_THROUGH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let top = Self(rustix::fs::open("/", flags, Mode::empty())?);
        path.components().try_fold(top, |folder, component| match component {
            Component::RootDir => Ok(folder),
            Component::Normal(name) => folder.child(name),
            _ => Err(Errno::INVAL.into()),
        })
    }

    /// Opens the folder that holds a real path, and gives the path's name in it.
    pub fn holding(path: &Path) -> io::Result<(Self, &OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        Ok((Self::open(parent)?, name))
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        self.open_name(name, PASS_THROUGH | OFlags::DIRECTORY, Mode::empty()).map(Self)
    }

    pub fn open_name(&self, name: &OsStr, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        Ok(rustix::fs::openat(self, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, mode)?)
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(rustix::fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn kind(&self, name: &OsStr) -> io::Result<FileType> {
        Ok(FileType::from_raw_mode(self.stat(name)?.st_mode))
    }

    pub fn link_target(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(rustix::fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    /// Opens a regular file to read. It looks first, because opening a FIFO wakes its writer.
    pub fn file(&self, name: &OsStr) -> io::Result<(File, Metadata)> {
        require_regular(self.kind(name)?)?;
        self.listed_file(name)
    }

    /// Opens a name that was just seen to be a regular file, and checks that it still is.
    pub fn listed_file(&self, name: &OsStr) -> io::Result<(File, Metadata)> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(self.open_name(name, flags, Mode::empty())?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is no longer a regular file"));
        }
        Ok((file, metadata))
    }

    /// What it holds, sorted by name.
    pub fn list(&self) -> io::Result<Vec<Listed>> {
        self.list_some(usize::MAX)
    }

    /// The same, but it stops at `most`.
    pub fn list_some(&self, most: usize) -> io::Result<Vec<Listed>> {
        let mut listing = Vec::new();
        for entry in Dir::new(self.reopen()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::Unknown => self.kind(name).unwrap_or(FileType::Unknown),
                kind => kind,
            };
            listing.push(Listed { name: name.to_owned(), kind });
            if listing.len() >= most {
                break;
            }
        }
        listing.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listing)
    }

    /// On Linux this needs no right to read it.
    pub fn set_mode(&self, mode: Mode) -> io::Result<()> {
        Ok(cfg_select! {
            target_os = "linux" => rustix::fs::chmod(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.0)), mode),
            _ => rustix::fs::fchmod(self, mode),
        }?)
    }

    /// Makes changes to its names durable, where the file system can.
    pub fn sync(&self) {
        _ = self.reopen().map(rustix::fs::fsync);
    }

    pub fn reopen(&self) -> io::Result<OwnedFd> {
        self.open_name(".".as_ref(), OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Opens the regular file at a real path, to read.
pub fn open_file(path: &Path) -> io::Result<(File, Metadata)> {
    let (folder, name) = Folder::holding(path)?;
    folder.file(name)
}

/// Whether a path failed to open because it, or a folder on the way, is no longer there.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

fn require_regular(kind: FileType) -> io::Result<()> {
    let what = match kind {
        FileType::RegularFile => return Ok(()),
        FileType::Directory => return Err(Errno::ISDIR.into()),
        FileType::Symlink => "a symbolic link",
        FileType::Fifo => "a FIFO",
        FileType::Socket => "a socket",
        FileType::CharacterDevice | FileType::BlockDevice | FileType::Unknown => "a device",
    };
    Err(io::Error::other(format!("it is {what}, not a regular file")))
}
