//! A `.git` for a copy: its own refs and index, and the original's objects to read.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::{git_config, unless_gone};
use crate::disk::folder::{Folder, Listed};
use crate::git::folders::{read, shared_by, target};
use crate::restore::modes::{make_file, make_folder, mode_of};
use crate::restore::root::Root;

/// What each worktree has for itself, and what all of a repository's share.
const OWN: [&str; 2] = ["HEAD", "index"];
const SHARED: [&str; 5] = ["refs", "reftable", "packed-refs", "shallow", "info"];

/// `source` and `holder` hold `path` in the original and in the copy.
pub fn lend(source: &Folder, holder: &Folder, original: &Path, path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default();
    let dot_git = original.join(path);
    let found = match source.kind(name)? {
        FileType::Directory => Some((dot_git.clone(), dot_git)),
        _ => follow(&dot_git, original),
    };
    let Some((own, shared)) = found else { return Ok(()) };
    let objects = shared.join("objects");
    // No repository, or one that the list of alternates cannot name.
    if Folder::open(&objects).is_err() || objects.as_os_str().as_bytes().contains(&b'\n') {
        return Ok(());
    }

    let git = new_folder(holder, name)?;
    let is_own = |name: &str| OWN.contains(&name) || name.starts_with("sharedindex.");
    copy(&own, &git, is_own)?;
    copy(&shared, &git, |name| SHARED.contains(&name))?;
    unless_gone(read(&shared.join("config")).and_then(|config| {
        make_file(&git, "config".as_ref(), &git_config::filter(&config, original)[..], 0o600)
    }))?;
    let info = new_folder(&new_folder(&git, "objects".as_ref())?, "info".as_ref())?;
    let alternates = [objects.as_os_str().as_bytes(), b"\n"].concat();
    make_file(&info, "alternates".as_ref(), &alternates[..], 0o644)
}

/// Where a `gitdir:` file leads: the worktree's own folder, and the shared one.
///
/// A command may have written the file to get at another repository. So it must lead inside the
/// original, or to a linked worktree's folder that points back at it.
fn follow(dot_git: &Path, original: &Path) -> Option<(PathBuf, PathBuf)> {
    let own = target(dot_git)?;
    if Folder::open(&own).ok()?.stat("gitdir".as_ref()).is_err() {
        return own.starts_with(original).then(|| (own.clone(), own));
    }
    let shared = shared_by(&own, dot_git)?;
    // With reftables, a worktree's HEAD is in a table of its own.
    (!own.join("reftable").exists()).then_some((own, shared))
}

/// Copies the wanted entries of `from`, with all in them but links.
fn copy(from: &Path, to: &Folder, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
    let (mut from, mut to) = (Root::open(from)?, Root::new(to.child(".".as_ref())?));
    let top = from.top.list()?.into_iter().filter(|it| it.name.to_str().is_some_and(&is_wanted));
    let mut pending: Vec<(PathBuf, Listed)> = top.map(|entry| (PathBuf::new(), entry)).collect();
    while let Some((folder, Listed { name, kind })) = pending.pop() {
        let mut copy_one = || {
            let (source, holder) = (from.folder(&folder)?, to.folder(&folder)?);
            if kind == FileType::Directory {
                let entries = source.child(&name)?.list()?;
                make_folder(&holder, &name, 0o777)?;
                pending.extend(entries.into_iter().map(|entry| (folder.join(&name), entry)));
            } else if kind == FileType::RegularFile && !name.as_bytes().ends_with(b".lock") {
                let (file, metadata) = source.listed_file(&name)?;
                make_file(&holder, &name, file, mode_of(&metadata))?;
            }
            Ok(())
        };
        // Git may be packing refs meanwhile.
        unless_gone(copy_one())?;
    }
    Ok(())
}

fn new_folder(holder: &Folder, name: &OsStr) -> io::Result<Folder> {
    make_folder(holder, name, 0o777).and_then(|()| holder.child(name))
}
