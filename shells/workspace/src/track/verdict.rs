//! Whether a folder is left out.

use std::path::Path;

use flynn_tree::Omission;
use rustix::fs::FileType;

use super::limits::Amount;
use super::names::{MARKERS, generated_if_ignored, surely_generated};
use super::root::reach;
use super::scan::Scan;
use super::stamp::size;
use super::watches::Watches;
use crate::disk::folder::Folder;

/// What git makes of a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is under ignore rules that let it be, so it may have been committed on purpose.
    Kept,
    Ignored,
    /// It is in no repository and under no `.gitignore`.
    Unruled,
}

/// The verdict that needs no look inside.
pub fn by_path(scan: &Scan, path: &Path, standing: Standing) -> Option<Omission> {
    let name = path.file_name()?;
    if scan.left_out.iter().any(|it| it == path) {
        return Some(Omission::NotLookedAt);
    }
    let generated = match standing {
        Standing::Kept => None,
        Standing::Ignored => surely_generated(name).or_else(|| generated_if_ignored(name)),
        Standing::Unruled => surely_generated(name),
    };
    generated.or((depth(scan, path) > scan.limits.depth).then_some(Omission::TooLarge))
}

pub fn by_marker(folder: &Folder, standing: Standing) -> Option<Omission> {
    let mut markers = MARKERS.into_iter().filter(|_| standing != Standing::Kept);
    markers.find(|(name, _)| folder.stat(name.as_ref()).is_ok()).map(|(_, reason)| reason)
}

/// Counts what is under an ignored folder until that is too much, which gives `Err`. It watches the
/// folders that it counts: the answer holds for as long as they do not change.
pub fn measure(
    scan: &Scan,
    top: &Folder,
    path: &Path,
    watches: &mut Watches,
) -> Result<Amount, Amount> {
    let (mut found, most) = (Amount::default(), scan.limits.ignored_folder);
    let mut pending = vec![path.to_path_buf()];
    while let Some(next) = pending.pop() {
        let Ok(folder) = reach(top, next.strip_prefix(path).unwrap_or(&next)) else { continue };
        watches.watch(&folder, &next);
        let listing = folder.list().unwrap_or_default();
        found.entries += listing.len() as u64;
        for entry in listing.iter().filter(|it| !scan.denied.covers(&next.join(&it.name))) {
            if entry.kind == FileType::RegularFile {
                let bytes = folder.stat(&entry.name).map_or(0, |stat| size(&stat));
                found.bytes = found.bytes.saturating_add(bytes);
            }
            if found.entries > most.entries || found.bytes > most.bytes {
                return Err(found);
            }
            if entry.kind.is_dir() && entry.name != ".git" {
                let child = next.join(&entry.name);
                // What is left out anyway does not count against the rest.
                if by_path(scan, &child, Standing::Ignored).is_none() {
                    pending.push(child);
                }
            }
        }
    }
    Ok(found)
}

fn depth(scan: &Scan, path: &Path) -> usize {
    path.strip_prefix(&scan.root.path).map_or(0, |relative| relative.components().count())
}
