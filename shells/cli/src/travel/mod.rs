//! The commands that move through a run's history: undo, merge, fork, diff and bisect.

pub mod args;
mod bisect;
mod compare;
mod diff;
mod fork;
mod restore;

use std::path::Path;

use flynn_agent::file_change;
use flynn_replay::Timeline;
use flynn_tree::{Change, ObjectId, Objects};
use serde_json::{Value, json};

pub use self::bisect::bisect;
pub use self::diff::{diff, shown_diff};
pub use self::fork::fork;
pub use self::restore::{merge, undo};
use crate::summary;

/// The most of a diff that is shown to a person.
const MOST_SHOWN_BYTES: usize = 64 << 10;

fn changes_to_show<'a>(
    objects: &dyn Objects,
    [from, to]: [ObjectId; 2],
    of: impl IntoIterator<Item = &'a Timeline>,
) -> flynn_tree::Result<Vec<Change>> {
    let mut changes = flynn_tree::changes(objects, from, to)?;
    of.into_iter().for_each(|timeline| _ = timeline.secrets().hide(&mut changes));
    Ok(changes)
}

/// The files among `changes`. A folder is named only if nothing in it is.
fn files(changes: &[Change]) -> Vec<(String, flynn_core::Change)> {
    let named = |(at, change): (usize, &Change)| {
        let path = change.path.to_string_lossy();
        if let Some(kind) = file_change(change) {
            return Some((path.into(), kind));
        }
        let has_members =
            changes.get(at + 1).is_some_and(|next| next.path.starts_with(&change.path));
        let kind = match (&change.before, &change.after) {
            (Some(flynn_tree::Node::Omitted(_)), _) | (_, Some(flynn_tree::Node::Omitted(_))) => {
                return None;
            }
            (None, _) if !has_members => flynn_core::Change::Created,
            (_, None) if !has_members => flynn_core::Change::Deleted,
            (Some(_), Some(_)) => flynn_core::Change::Modified,
            _ => return None,
        };
        Some((format!("{path}/"), kind))
    };
    changes.iter().enumerate().filter_map(named).collect()
}

fn file_lines(changes: &[Change]) -> Vec<String> {
    summary::file_list(files(changes).iter().map(|(path, change)| (&**path, change)))
}

fn files_json(changes: &[Change]) -> Value {
    crate::json::files(files(changes).iter().map(|(path, change)| (&**path, change)))
}

/// Paths, each with a few words on it, for a person.
pub fn noted_lines(paths: &[(impl AsRef<Path>, impl ToString)]) -> Vec<String> {
    summary::noted(
        paths.iter().map(|(path, note)| (path.as_ref().to_string_lossy(), note.to_string())),
    )
}

/// The same for a script.
pub fn noted_json(paths: &[(impl AsRef<Path>, impl ToString)]) -> Value {
    paths
        .iter()
        .map(|(path, why)| json!({"path": path.as_ref().to_string_lossy(), "why": why.to_string()}))
        .collect()
}
