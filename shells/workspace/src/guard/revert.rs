//! Putting a fault right, and keeping what was there in case it was the user's.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, Mode};

use super::judge::Fault;
use super::picture::{Picture, Thing};
use crate::disk::folder::{Folder, is_gone};
use crate::restore::{Draft, Syncer, make_file, make_folder};

/// Ends the name of what could not be moved to the state folder. Nothing looks for such a name.
pub const ASIDE_SUFFIX: &str = ".flynn-reverted";

/// Gives the place where what was found is kept.
pub fn revert(fault: &Fault, now: &Picture, state: Option<&Path>) -> io::Result<Option<PathBuf>> {
    if fault.found == Some(&Thing::Locked) {
        return open_up(fault.path, now).map(|_| None);
    }
    let (parent, name) =
        fault.path.parent().zip(fault.path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let holder = Arc::new(open_up(parent, now)?);
    let kept = match fault.found {
        Some(found) => set_aside(&holder, name, fault, found, state)?,
        None => None,
    };
    match &fault.wanted {
        Some(Thing::File { bytes, mode }) => {
            let syncer = Syncer::new(&holder, 1);
            Draft::file(holder, bytes, *mode, None, &syncer)?.place(name)?;
        }
        Some(Thing::Link(target)) => Draft::link(holder, target)?.place(name)?,
        Some(Thing::Folder(_)) => make_folder(&holder, name, 0o755)?,
        _ => {}
    }
    Ok(kept)
}

/// Frees the name, unless a file is about to replace a file.
fn set_aside(
    holder: &Folder,
    name: &OsStr,
    fault: &Fault,
    found: &Thing,
    state: Option<&Path>,
) -> io::Result<Option<PathBuf>> {
    let shown = name.to_string_lossy();
    let unique = RandomState::new().hash_one(name) as u32;
    let new_name = OsString::from(format!(
        "{}-{unique:08x}{ASIDE_SUFFIX}",
        &shown[..shown.floor_char_boundary(100)]
    ));
    let in_state = |keep: &dyn Fn(&Folder) -> io::Result<()>| {
        let folder = state?.join("reverted");
        make_private(&folder).ok()?;
        keep(&Folder::open(&fs::canonicalize(&folder).ok()?).ok()?).ok()?;
        Some(folder.join(&new_name))
    };
    let move_to = |folder: &Folder| Ok(rustix::fs::renameat(holder, name, folder, &new_name)?);
    let kept = match found {
        // A copy has no other name, no open descriptor and no right to run.
        Thing::File { bytes, .. } | Thing::Link(bytes) => {
            let copy = in_state(&|folder| make_file(folder, &new_name, &bytes[..], 0o600));
            if copy.is_some() || matches!(found, Thing::Link(_)) {
                if !matches!(fault.wanted, Some(Thing::File { .. })) {
                    rustix::fs::unlinkat(holder, name, AtFlags::empty())?;
                }
                return Ok(copy);
            }
            None
        }
        _ => in_state(&move_to),
    };
    if kept.is_some() {
        return Ok(kept);
    }
    move_to(holder).map(|()| Some(fault.path.with_file_name(&new_name)))
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Opens a folder. Within reach, it gives the owner back all rights on the way, and makes what is
/// missing there.
fn open_up(path: &Path, now: &Picture) -> io::Result<Folder> {
    let is_locked = now.thing(path) == Some(&Thing::Locked);
    let (mut folder, mut reached) = (Folder::open(Path::new("/"))?, PathBuf::from("/"));
    for name in path.iter().skip(1) {
        reached.push(name);
        if !is_locked && now.surrounds(&reached) {
            _ = make_folder(&folder, name, 0o755);
        }
        folder = match folder.child(name) {
            Err(error) if is_locked && is_gone(&error) => break,
            child => child?,
        };
        let mode = Mode::from_raw_mode(rustix::fs::fstat(&folder)?.st_mode);
        if now.reaches(&reached) && !mode.contains(Mode::RWXU) {
            folder.set_mode(mode | Mode::RWXU)?;
        }
    }
    Ok(folder)
}
