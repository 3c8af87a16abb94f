//! Changes as text, in git's format.

mod binary;
mod file;
mod preview;
mod unified;

use std::collections::BTreeSet;

use file::FileChange;
pub use preview::preview;

use crate::lines::{MOST_SEARCHED, is_binary};
use crate::{Change, Node, Objects, Result};

/// Tells which of `changes` must not be shown: those that are private on either side, and those that
/// a private file was moved to.
pub fn privacy(changes: &[Change]) -> impl Fn(&Change) -> bool + use<> {
    let content = |node: &Node| match node {
        Node::File { content, size: 1.., .. } => Some(*content),
        _ => None,
    };
    let private = changes.iter().flat_map(Change::sides).filter(|node| node.is_private());
    let private: BTreeSet<_> = private.filter_map(content).collect();
    move |change| {
        change
            .sides()
            .any(|node| node.is_private() || content(node).is_some_and(|it| private.contains(&it)))
    }
}

/// A patch that `git apply` takes. It passes over folders, permissions other than the executable
/// bit, and whatever is omitted or private on either side.
pub fn patch(objects: &dyn Objects, changes: &[Change]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let is_private = privacy(changes);
    for file in changes.iter().filter(|it| !is_private(it)).flat_map(FileChange::of) {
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
