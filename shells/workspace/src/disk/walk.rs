//! Visiting a tree on several threads, less `.git` and what git would ignore.
//!
//! The `ignore` crate's own walker opens by path and follows a linked `.gitignore`, so only its
//! matcher is used.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::FileType;

use super::crew::work_through;
use super::folder::{Folder, Listed};
use super::rules::Rules;
use crate::sync::{Mutex, lock};

/// The most files that a thread takes at a time.
const BATCH_FILES: usize = 32;

/// Something that a walk met. A link is met, but never followed.
pub struct Entry<'a> {
    /// The folder that holds it.
    pub folder: &'a Folder,
    pub name: &'a OsStr,
    pub kind: FileType,
    /// Absolute.
    pub path: &'a Path,
    /// From where the walk began.
    pub relative: &'a Path,
}

/// What a walk did not visit.
#[derive(Default)]
pub struct Skipped {
    /// Whether the ignore files excluded anything.
    pub ignored: bool,
    /// The folders that could not be listed, in no order.
    pub unreadable: Vec<PathBuf>,
}

/// Visits what is under the real folder `start`, only roughly in path order, until `stop` is set.
/// The ignore files from `top` down apply.
///
/// Each thread calls `new_visitor` once. A visitor's answer says whether to enter a folder.
pub fn walk<Visitor: FnMut(&Entry) -> bool>(
    top: &Path,
    start: &Path,
    stop: &AtomicBool,
    new_visitor: impl Fn() -> Visitor + Sync,
) -> io::Result<Skipped> {
    let batches = list(Folder::open(start)?, start, &Rules::above(top, start))?;
    let walk = &Walk { start, stop, skipped: Mutex::default() };
    work_through(batches, || {
        let mut visitor = new_visitor();
        move |batch| walk.visit(batch, &mut visitor)
    });
    Ok(std::mem::take(&mut lock(&walk.skipped)))
}

struct Walk<'a> {
    start: &'a Path,
    stop: &'a AtomicBool,
    skipped: Mutex<Skipped>,
}

/// Neighbours in a folder. Only the last can be a folder, which keeps few of them open at once.
struct Batch {
    place: Arc<Place>,
    entries: Vec<Listed>,
}

struct Place {
    folder: Folder,
    path: PathBuf,
    rules: Rules,
}

impl Walk<'_> {
    /// Gives the batches of the folder that this one ends in, if it is entered.
    fn visit(&self, batch: Batch, visitor: &mut impl FnMut(&Entry) -> bool) -> Vec<Batch> {
        let Place { folder, path, rules } = &*batch.place;
        for Listed { name, kind } in &batch.entries {
            if name == ".git" || self.stop.load(Ordering::Relaxed) {
                continue;
            }
            let path = &path.join(name);
            if rules.ignores(path, kind.is_dir()) {
                lock(&self.skipped).ignored = true;
                continue;
            }
            let below = &path.as_os_str().as_bytes()[self.start.as_os_str().len()..];
            let relative = OsStr::from_bytes(below.strip_prefix(b"/").unwrap_or(below)).as_ref();
            if visitor(&Entry { folder, name, kind: *kind, path, relative }) && kind.is_dir() {
                match folder.child(name).and_then(|child| list(child, path, rules)) {
                    Ok(batches) => return batches,
                    Err(_) => lock(&self.skipped).unreadable.push(path.clone()),
                }
            }
        }
        Vec::new()
    }
}

fn list(folder: Folder, path: &Path, inherited: &Rules) -> io::Result<Vec<Batch>> {
    let listing = folder.list()?;
    let has = |name: &OsStr| listing.binary_search_by(|it| (*it.name).cmp(name)).is_ok();
    let rules = inherited.within(&folder, path, has);
    let place = Arc::new(Place { folder, path: path.into(), rules });
    let runs = listing.split_inclusive(|entry| entry.kind.is_dir());
    let batches = runs.flat_map(|run| run.chunks(BATCH_FILES));
    Ok(batches
        .map(|entries| Batch { place: Arc::clone(&place), entries: entries.into() })
        .collect())
}

#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use std::fs;

    use super::*;
    use crate::sync::explore;

    #[test]
    fn each_entry_is_met_once_and_no_thread_s_skips_are_lost() {
        let tree = tempfile::tempdir().unwrap();
        let root = tree.path().canonicalize().unwrap();
        fs::write(root.join(".gitignore"), "ignored").unwrap();
        for folder in ["a/ignored", "b/kept"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        explore(2, 3, move || {
            let vanishing = ["a/gone", "b/gone"].map(|folder| root.join(folder));
            vanishing.iter().for_each(|folder| fs::create_dir(folder).unwrap());
            let met = Mutex::new(Vec::new());
            let visit = |entry: &Entry| {
                lock(&met).push(entry.relative.display().to_string());
                if entry.name == "gone" {
                    fs::remove_dir(entry.path).unwrap();
                }
                true
            };
            let mut skipped = walk(&root, &root, &AtomicBool::new(false), || visit).unwrap();

            let mut met = met.into_inner().unwrap();
            met.sort();
            assert_eq!(met, [".gitignore", "a", "a/gone", "b", "b/gone", "b/kept"]);
            skipped.unreadable.sort();
            assert_eq!((skipped.ignored, skipped.unreadable), (true, vanishing.into()));
        });
    }
}
