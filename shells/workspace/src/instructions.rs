//! A project's `AGENTS.md` files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Denied;
use crate::disk::{folder, resolve};
use crate::text::{TextError, read_limited};

const NAME: &str = "AGENTS.md";
const MAX_INSTRUCTIONS_BYTES: usize = 128 << 10;

/// One `AGENTS.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instructions {
    /// Where it was found, as an absolute path.
    pub path: PathBuf,
    /// Its content, with LF line ends.
    pub text: String,
}

/// Why an `AGENTS.md` cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum InstructionsError {
    /// It is a link to something that is not the project's to send.
    #[error(
        "{} links to {}, which is not one of the project's files; \
         replace the link with a copy if the model should see it",
        path.display(),
        target.display()
    )]
    LeadsOutside {
        /// The link.
        path: PathBuf,
        /// Where it ends up.
        target: PathBuf,
    },
    /// It is not a readable text file of a modest size.
    #[error(transparent)]
    Text(#[from] TextError),
}

/// Every `AGENTS.md` from the top of the repository down to `root`, which must be canonical.
pub fn instructions(root: &Path) -> Result<Vec<Instructions>, InstructionsError> {
    instructions_except(root, &Denied::default())
}

/// As [`instructions`], less those that are denied or that link to what is.
pub fn instructions_except(
    root: &Path,
    denied: &Denied,
) -> Result<Vec<Instructions>, InstructionsError> {
    let top = resolve::repository_top(root);
    let found = resolve::descent(top, root).filter_map(find_in);
    found.filter(|path| !denied.is_reached_by(top, path)).map(|path| load(top, path)).collect()
}

fn find_in(folder: &Path) -> Option<PathBuf> {
    let usual = folder.join(NAME);
    if usual.symlink_metadata().is_ok() {
        return Some(usual);
    }
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    names.filter(|name| name.eq_ignore_ascii_case(NAME)).min().map(|name| folder.join(name))
}

fn load(top: &Path, path: PathBuf) -> Result<Instructions, InstructionsError> {
    let unreadable = |cause| TextError::unreadable(&path, cause);
    let target = resolve::real_path(top, &path).map_err(unreadable)?;
    // A clone's `.git` is the user's, not the project's: its config can hold a token.
    if !target.strip_prefix(top).is_ok_and(|inside| inside.iter().all(|name| name != ".git")) {
        return Err(InstructionsError::LeadsOutside { path, target });
    }
    let (file, _) = folder::open_file(&target).map_err(unreadable)?;
    let text = read_limited(file, &path.display().to_string(), MAX_INSTRUCTIONS_BYTES)?;
    Ok(Instructions { path, text })
}
