//! Giving a copy the use of what its snapshot left out.

mod git;
mod git_config;
mod packages;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use flynn_tree::Omission;
use rustix::io::Errno;

use super::modes::FolderModes;
use super::root::Root;

/// Puts what a checkout lacks at hand, from the original, for commands that a sandbox lets write
/// only the copy: links to dependencies and to what was too large, and a `.git` of its own.
///
/// Whatever the original no longer has, or the copy already has, is passed over.
pub fn lend(original: &Path, copy: &Path, omitted: &[(PathBuf, Omission)]) -> io::Result<()> {
    let mut from = match Root::open(original) {
        Err(error) if is_gone(&error) => return Ok(()),
        from => from?,
    };
    let (mut to, mut modes) = (Root::open(copy)?, FolderModes::default());
    let mut lend_one = |path: &Path, why: &Omission| {
        let (source, name) = from.holding(path)?;
        source.stat(name)?;
        let (holder, _) = modes.writable(&mut to, path)?;
        if holder.stat(name).is_ok() {
            return Ok(());
        }
        match why {
            Omission::Dependencies => packages::lend(&source, &holder, [original, copy], path),
            Omission::Git { .. } => git::lend(&source, &holder, original, path),
            Omission::TooLarge | Omission::OverLimit => {
                Ok(rustix::fs::symlinkat(original.join(path), holder, name)?)
            }
            Omission::BuildOutput
            | Omission::Special
            | Omission::Unreadable
            | Omission::NotLookedAt
            | Omission::Denied => Ok(()),
        }
    };
    let lent = omitted.iter().try_for_each(|(path, why)| {
        unless_gone(lend_one(path, why))
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    });
    let unsettled = modes.settle(&mut to, |_| Ok(())).pop();
    lent.and(unsettled.map_or(Ok(()), |(_, error)| Err(error)))
}

/// Not there, or no longer a folder.
fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if is_gone(&error) { Ok(()) } else { Err(error) })
}
