//! Merging at one path.

use std::fmt;

use super::text::merge_lines;
use crate::lines::is_binary;
use crate::{Change, Deposit, Node, ObjectId, Omission, Result};

/// Why a path was left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Both sides changed the same lines.
    Lines,
    /// Both sides changed a binary file.
    Binary,
    /// Both sides changed the permissions.
    Mode,
    /// It was changed, and the edit would remove or replace it whole.
    Changed,
    /// The edit would change it, and it is gone.
    Removed,
    /// The edit would add it, and something else is there.
    Occupied,
    /// A file, link or folder has become another of the three.
    Kind,
    /// The edit would put a file or link in place of a folder that is not empty.
    NotEmpty,
    /// A folder above it is now a file or link, or is gone and in conflict itself.
    Parent,
    /// It is now omitted, or below an omission.
    Omitted(Omission),
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lines => "the same lines were changed since",
            Self::Binary => "it is binary and was changed since",
            Self::Mode => "its permissions were changed since",
            Self::Changed => "it was changed since",
            Self::Removed => "it was removed since",
            Self::Occupied => "something else was put there since",
            Self::Kind => "it was replaced by another kind of thing since",
            Self::NotEmpty => "it is a folder that holds other files",
            Self::Parent => "a folder above it is no longer there",
            Self::Omitted(why) => return write!(f, "snapshots leave it out now ({why})"),
        })
    }
}

/// A result, or the reason to leave the path alone.
pub type Outcome<T> = std::result::Result<T, Conflict>;

/// What should take the place of `ours`, which is unlike `change.after`. A folder counts by its mode.
pub fn merge_entry(
    deposit: &dyn Deposit,
    change: &Change,
    ours: Option<&Node>,
) -> Result<Outcome<Option<Node>>> {
    use Node::{File, Folder, Link, Omitted};

    let (base, theirs) = (change.before.as_ref(), change.after.as_ref());
    // Either side can make it private, but `onto` may be a capture, which cannot tell.
    let is_private = |node: Option<&Node>| node.is_some_and(Node::is_private);
    let private = is_private(theirs) || (is_private(ours) && !is_private(base));
    if Node::alike(ours, base) {
        let mut node = theirs.cloned();
        if let Some(File { private: flag, .. } | Link { private: flag, .. }) = &mut node {
            *flag = private;
        }
        return Ok(Ok(node));
    }
    Ok(Err(match (base, ours, theirs) {
        (
            Some(&File { content: base, mode: base_mode, .. }),
            Some(&File { content: ours, mode: our_mode, size: our_size, .. }),
            Some(&File { content: theirs, mode: their_mode, size: their_size, .. }),
        ) => {
            let Some(mode) = pick(base_mode, our_mode, their_mode) else {
                return Ok(Err(Conflict::Mode));
            };
            let content = match pick(base, ours, theirs) {
                Some(content) if content == ours => Ok((ours, our_size)),
                Some(_) => Ok((theirs, their_size)),
                None => merge_content(deposit, [base, ours, theirs])?,
            };
            return Ok(content.map(|(content, size)| Some(File { content, size, mode, private })));
        }
        (_, Some(Omitted(why)), _) => Conflict::Omitted(why.clone()),
        (_, None, _) => Conflict::Removed,
        (_, Some(Folder { .. }), Some(Folder { .. })) => Conflict::Mode,
        (None, ..) => Conflict::Occupied,
        (Some(File { .. }), Some(File { .. }), _)
        | (Some(Link { .. }), Some(Link { .. }), _)
        | (Some(Folder { .. }), Some(Folder { .. }), _) => Conflict::Changed,
        _ => Conflict::Kind,
    }))
}

/// The side that changed, unless both did and disagree.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base || ours == theirs { Some(theirs) } else { (theirs == base).then_some(ours) }
}

fn merge_content(
    deposit: &dyn Deposit,
    versions: [ObjectId; 3],
) -> Result<Outcome<(ObjectId, u64)>> {
    let [base, ours, theirs] = versions.map(|id| deposit.get(id));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    if is_binary(&base) || is_binary(&ours) || is_binary(&theirs) {
        return Ok(Err(Conflict::Binary));
    }
    Ok(match merge_lines(&base, &ours, &theirs) {
        Some(merged) => Ok((deposit.add(&merged)?, merged.len() as u64)),
        None => Err(Conflict::Lines),
    })
}
