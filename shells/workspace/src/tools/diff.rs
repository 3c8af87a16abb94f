//! What a change to one file would be, for whoever is asked to approve it.

use flynn_tree::{Change, Deposit, InMemory, Node};

use super::Target;
use crate::disk::content::{Content, is_binary};
use crate::disk::folder::Folder;
use crate::disk::replace::require_writable;

/// A unified diff, or a note where either side is not text. It is empty if nothing would change.
pub fn diff(
    target: &Target,
    verb: &str,
    old: Option<&Content>,
    new: &[u8],
) -> Result<String, String> {
    if let Some(old) = old {
        if old.bytes.as_deref() == Some(new) {
            return Ok(String::new());
        }
        Folder::holding(target.path())
            .and_then(|(folder, name)| require_writable(&folder, name, old))
            .map_err(|error| target.failure(verb, &error))?;
        if old.bytes.is_none() {
            let (from, to) = (old.metadata.len(), new.len());
            return Ok(format!("[large file {}: {from} -> {to} bytes]\n", target.shown));
        }
    }
    let old = old.and_then(|old| old.bytes.as_deref());
    render(&target.shown, old, new).map_err(|error| error.to_string())
}

fn render(path: &str, old: Option<&[u8]>, new: &[u8]) -> flynn_tree::Result<String> {
    let objects = InMemory::default();
    let node = |bytes: &[u8]| {
        let size = bytes.len() as u64;
        objects.add(bytes).map(|content| Node::File { content, size, mode: 0o644, private: false })
    };
    let (before, after) = (old.map(node).transpose()?, Some(node(new)?));
    let changes = [Change { path: path.into(), before, after }];
    if old.is_some_and(is_binary) || is_binary(new) {
        return flynn_tree::preview(&objects, &changes, usize::MAX);
    }
    Ok(String::from_utf8_lossy(&flynn_tree::patch(&objects, &changes)?).into_owned())
}
