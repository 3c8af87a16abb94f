//! Changing a file all at once: a crash or a full disk leaves the old content or the new.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::content::Content;
use super::folder::Folder;

/// Linux's limit on an extended attribute's value, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// Gives the real path `path` these bytes, provided that it still holds `old`.
pub fn replace(path: &Path, old: Option<&Content>, bytes: &[u8]) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    let mut made = Vec::new();
    let result =
        make_folders(parent, &mut made).and_then(|folder| replace_in(&folder, name, old, bytes));
    for (holder, name) in made.iter().rev() {
        if result.is_err() {
            _ = rustix::fs::unlinkat(holder, *name, AtFlags::REMOVEDIR);
        }
        holder.sync();
    }
    result
}

/// Opens a folder, making it if need be. Each new one is noted in `made`, with its parent.
fn make_folders<'a>(path: &'a Path, made: &mut Vec<(Folder, &'a OsStr)>) -> io::Result<Folder> {
    let mut folder = Folder::open(Path::new("/"))?;
    for name in path.iter().skip(1) {
        folder = match folder.child(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                rustix::fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
                let child = folder.child(name);
                made.push((folder, name));
                child?
            }
            child => child?,
        };
    }
    Ok(folder)
}

fn replace_in(
    folder: &Folder,
    name: &OsStr,
    old: Option<&Content>,
    bytes: &[u8],
) -> io::Result<()> {
    old.map_or(Ok(()), |old| require_writable(folder, name, old))?;
    let draft = format!(".flynn-{:x}.tmp", RandomState::new().hash_one(name));
    let result = write_draft(folder, draft.as_ref(), old, bytes)
        .and_then(|()| require_unchanged(folder, name, old))
        .and_then(|()| Ok(rustix::fs::renameat(folder, &draft, folder, name)?));
    match result {
        Ok(()) => folder.sync(),
        Err(_) => _ = rustix::fs::unlinkat(folder, &draft, AtFlags::empty()),
    }
    result
}

/// A rename asks only the folder's permission, and root would pass any test but the mode's.
pub fn require_writable(folder: &Folder, name: &OsStr, old: &Content) -> io::Result<()> {
    if old.metadata.permissions().readonly()
        || rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::empty()).is_err()
    {
        return Err(io::Error::other("it is read-only"));
    }
    Ok(())
}

fn write_draft(
    folder: &Folder,
    draft: &OsStr,
    old: Option<&Content>,
    bytes: &[u8],
) -> io::Result<()> {
    let mode = Mode::from_raw_mode(if old.is_some() { 0o600 } else { 0o666 });
    // A file that has no name until it is complete leaves nothing behind if flynn is killed.
    #[cfg(target_os = "linux")]
    if let Ok(nameless) = folder.open_name(".".as_ref(), OFlags::WRONLY | OFlags::TMPFILE, mode) {
        let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&nameless));
        let file = File::from(nameless);
        fill(&file, old, bytes)?;
        if rustix::fs::linkat(folder, handle, folder, draft, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    let named = folder.open_name(draft, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    fill(&File::from(named), old, bytes)
}

fn fill(mut file: &File, old: Option<&Content>, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    if let Some(old) = old {
        copy_attributes(&old.file, file);
        let group_kept = fchown(file, None, Some(old.metadata.gid())).is_ok();
        let owner_kept = fchown(file, Some(old.metadata.uid()), None).is_ok();
        // Set-id bits must not pass to another identity.
        let mode = old.metadata.mode() & if owner_kept && group_kept { 0o7777 } else { 0o777 };
        // File systems without modes refuse any change to the one that they report.
        if file.metadata()?.mode() & 0o7777 != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
    }
    file.sync_all()
}

/// Carries over the extended attributes that it may, access control lists among them.
pub fn copy_attributes(from: &File, to: &File) {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Syncing the draft takes long enough for an editor to save in the meantime.
fn require_unchanged(folder: &Folder, name: &OsStr, old: Option<&Content>) -> io::Result<()> {
    let now = match folder.file(name) {
        Ok((_, metadata)) => Some(metadata),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let stamp = |of: &Metadata| (of.len(), of.mtime(), of.mtime_nsec());
    if now.as_ref().map(stamp) != old.map(|old| stamp(&old.metadata)) {
        return Err(io::Error::other("something else changed it just now; read it again"));
    }
    Ok(())
}
