//! Which paths are watched, and which have to be polled instead.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Included, Unbounded};
use std::path::{Path, PathBuf};

use super::inotify::Inotify;
use super::marks::Marks;
use crate::disk::folder::Folder;

/// A path can have many watches (a `.git`), and a watch many paths (a folder that has just moved).
#[derive(Default)]
pub struct Watches {
    inotify: Option<Inotify>,
    most: usize,
    paths: HashMap<i32, BTreeSet<PathBuf>>,
    watches: BTreeMap<PathBuf, Vec<i32>>,
    polled: BTreeSet<PathBuf>,
    /// They go on reporting until the sweep, so that a rescan leaves no gap.
    released: Vec<(PathBuf, Vec<i32>)>,
}

impl Watches {
    pub fn new(most: usize) -> Self {
        Self { most, ..Self::default() }
    }

    pub fn start(&mut self) {
        self.inotify = Inotify::new();
    }

    pub fn is_started(&self) -> bool {
        self.inotify.is_some()
    }

    /// Has changes in `folder` reported as being in `path`. Failing that, `path` is polled.
    pub fn watch(&mut self, folder: &Folder, path: &Path) {
        let Some(inotify) = &self.inotify else { return self.poll(path) };
        let Some(watch) = inotify.add(folder) else { return self.poll(path) };
        if self.paths.len() >= self.most && !self.paths.contains_key(&watch) {
            inotify.remove(watch);
            return self.poll(path);
        }
        self.paths.entry(watch).or_default().insert(path.into());
        self.watches.entry(path.into()).or_default().push(watch);
    }

    /// Has the next scan look at `path` again.
    pub fn poll(&mut self, path: &Path) {
        self.polled.insert(path.into());
    }

    pub fn polled(&self) -> impl Iterator<Item = &Path> {
        self.polled.iter().map(PathBuf::as_path)
    }

    /// Gives up `path` and all that is under it, except what is watched or polled again.
    pub fn release(&mut self, path: &Path) {
        for path in under(path, self.polled.range::<Path, _>((Included(path), Unbounded))) {
            self.polled.remove(&path);
        }
        let onward = self.watches.range::<Path, _>((Included(path), Unbounded));
        for path in under(path, onward.map(|(path, _)| path)) {
            self.released.extend(self.watches.remove_entry(&path));
        }
    }

    /// Ends the watches that were released and not renewed.
    pub fn sweep(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        for (path, watches) in std::mem::take(&mut self.released) {
            let renewed = self.watches.get(&path);
            for watch in watches.iter().filter(|it| renewed.is_none_or(|all| !all.contains(it))) {
                let Some(paths) = self.paths.get_mut(watch) else { continue };
                paths.remove(&path);
                if paths.is_empty() {
                    self.paths.remove(watch);
                    inotify.remove(*watch);
                }
            }
        }
    }

    /// Marks what about `most` events name. Returns whether there are no more.
    pub fn drain(&self, marks: &mut Marks, root: &Path, most: usize) -> bool {
        let Some(inotify) = &self.inotify else { return true };
        inotify.drain(most, |event| {
            let Some((watch, name)) = event else { return marks.doubt(root) };
            for path in self.paths.get(&watch).into_iter().flatten() {
                marks.notify(name.map_or_else(|| path.clone(), |name| path.join(name)));
            }
        })
    }
}

/// The leading paths of `sorted` that are at or under `top`.
fn under<'a>(top: &Path, sorted: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    sorted.take_while(|path| path.starts_with(top)).cloned().collect()
}
