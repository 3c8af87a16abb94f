//! Changes as text, in git's format.

mod binary;
mod file;
mod preview;
mod unified;

use file::FileChange;
pub use preview::preview;

use crate::lines::{MOST_SEARCHED, is_binary};
use crate::{Change, Objects, Result};

/// A patch that `git apply` takes. It passes over folders, permissions other than the executable
/// bit, and whatever is omitted or private on either side.
pub fn patch(objects: &dyn Objects, changes: &[Change]) -> Result<Vec<u8>> {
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
