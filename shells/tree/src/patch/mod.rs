//! Changes as text, in git's format.

mod binary;
mod file;
mod preview;
mod unified;

use file::FileChange;
pub use preview::preview;

use crate::lines::{MOST_SEARCHED, is_binary};
use crate::{Change, Error, Objects, Result};

/// A patch that `git apply` takes. It passes over folders, permissions other than the executable
/// bit, and whatever is omitted or private on either side.
pub fn patch(objects: &dyn Objects, changes: &[Change]) -> Result<Vec<u8>> {
    write(objects, changes, is_binary)
}

/// The same as text, for which a file that is not UTF-8 goes as a binary one.
pub fn text_patch(objects: &dyn Objects, changes: &[Change]) -> Result<String> {
    let patch = write(objects, changes, |it| is_binary(it) || str::from_utf8(it).is_err())?;
    String::from_utf8(patch).map_err(Error::other)
}

fn write(
    objects: &dyn Objects,
    changes: &[Change],
    is_binary: fn(&[u8]) -> bool,
) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for file in changes.iter().flat_map(FileChange::of) {
        out.extend(file.header().bytes());
        if file.has_same_content() {
            continue;
        }
        let (old, new) = file.contents(objects)?;
        if is_binary(&old) || is_binary(&new) {
            binary::write(&mut out, file.old.map(|_| &*old), file.new.map(|_| &*new));
        } else {
            unified::write(&mut out, &file.labels(), &old, &new, MOST_SEARCHED);
        }
    }
    Ok(out)
}
