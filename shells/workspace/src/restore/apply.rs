//! Making changes in a folder that someone else may be working in.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use flynn_tree::{Change, Node, Objects, Result};
use rustix::fs::AtFlags;

use super::draft::{Draft, Syncer};
use super::look::look;
use super::modes::{FolderModes, make_folder};
use super::root::{Root, failed_at, is_git, out_of_bounds};
use crate::disk::crew::work_through;
use crate::sync::{Mutex, lock};

/// How many files are written between syncs. Each may hold two descriptors, of a usual 1,024.
const BATCH: usize = if cfg!(target_os = "linux") { 256 } else { 16 };

/// Makes the changes, durably. A missing or damaged object is an error, and then nothing has changed.
///
/// Each file is replaced atomically, and only if it still is what `before` says. A path that is
/// already as `after` says is left alone. Returns what could not be done, sorted by path.
pub fn apply(
    root: &Path,
    objects: &dyn Objects,
    changes: &[Change],
) -> Result<Vec<(PathBuf, io::Error)>> {
    let contents = changes.iter().filter_map(|change| match change.after {
        Some(Node::File { content, .. }) if change.is_covered() => Some(content),
        _ => None,
    });
    contents.collect::<BTreeSet<_>>().into_iter().try_for_each(|id| objects.get(id).map(drop))?;

    let root = Root::open(root).map_err(|error| failed_at(root, error))?;
    let syncer = Syncer::new(&root.top, changes.len());
    let mut work = Work { root, objects, syncer, modes: FolderModes::default() };
    let mut failures = BTreeMap::new();
    let mut fail = |path: &Path, error| _ = failures.insert(path.to_owned(), error);
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| &change.path);

    // A folder is emptied before it goes, and made before it is filled.
    let mut rest = Vec::new();
    for change in changes.into_iter().rev() {
        match work.clear(change) {
            Ok(before) => rest.extend(change.after.as_ref().map(|it| (&*change.path, before, it))),
            Err(error) => fail(&change.path, error),
        }
    }
    rest.reverse();
    for batch in rest.chunks(BATCH) {
        let mut drafts = Vec::new();
        for &step in batch {
            match work.prepare(step) {
                Ok(draft) => drafts.extend(draft.map(|draft| (step, draft))),
                Err(error) => fail(step.0, error),
            }
        }
        // A name must not reach the disk before its content.
        match work.syncer.flush() {
            Ok(()) => place_all(drafts).into_iter().for_each(|(path, error)| fail(path, error)),
            Err(error) => drafts.iter().for_each(|((path, ..), _)| fail(path, error.into())),
        }
    }
    let Work { mut root, syncer, modes, .. } = work;
    let unsettled = modes.settle(&mut root, |folder| syncer.add(folder));
    unsettled.into_iter().for_each(|(path, error)| fail(&path, error));
    syncer.flush().unwrap_or_else(|error| fail(Path::new("."), error.into()));
    Ok(failures.into_iter().collect())
}

/// A path, what should be there now, and what is to be there.
type Step<'a> = (&'a Path, Option<&'a Node>, &'a Node);

struct Work<'a> {
    root: Root,
    objects: &'a dyn Objects,
    syncer: Syncer,
    modes: FolderModes,
}

impl Work<'_> {
    /// Removes what is to go, or what a rename cannot replace. Returns what should be there then.
    fn clear<'c>(&mut self, change: &'c Change) -> io::Result<Option<&'c Node>> {
        let Change { path, before, after } = change;
        if !change.is_covered() || path.iter().any(is_git) {
            return Err(out_of_bounds());
        }
        let Some(before) = before else { return Ok(None) };
        if after.as_ref().is_some_and(|after| is_folder(after) == is_folder(before)) {
            return Ok(Some(before));
        }
        if self.is_due(path, Some(before), after.as_ref())? {
            let (holder, name) = self.modes.writable(&mut self.root, path)?;
            let flags = if is_folder(before) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            rustix::fs::unlinkat(holder, name, flags)?;
            self.modes.forget(path);
        }
        Ok(None)
    }

    /// Makes a folder, or the draft of a file or link.
    fn prepare(&mut self, (path, before, after): Step<'_>) -> io::Result<Option<Draft>> {
        match after {
            &Node::File { content, mode, .. } => {
                let content = self.objects.get(content).map_err(io::Error::other)?;
                let (holder, name) = self.modes.writable(&mut self.root, path)?;
                let old = before.and_then(|_| holder.file(name).ok()).map(|(file, _)| file);
                Draft::file(holder, &content, mode, old.as_ref(), &self.syncer).map(Some)
            }
            Node::Link { target, .. } => {
                Draft::link(self.modes.writable(&mut self.root, path)?.0, target).map(Some)
            }
            &Node::Folder { mode, .. } if self.is_due(path, before, Some(after))? => {
                if before.is_none() {
                    let (holder, name) = self.modes.writable(&mut self.root, path)?;
                    make_folder(&holder, name, mode)?;
                }
                self.modes.loosen(&*self.root.folder(path)?, path);
                self.modes.set(path, mode);
                Ok(None)
            }
            Node::Folder { .. } | Node::Omitted(_) => Ok(None),
        }
    }

    fn is_due(
        &mut self,
        path: &Path,
        before: Option<&Node>,
        after: Option<&Node>,
    ) -> io::Result<bool> {
        let mut now = match self.root.holding(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
            Ok((holder, name)) => look(&holder, name)?.map(|(node, _)| node),
        };
        if let Some(Node::Folder { mode, .. }) = &mut now {
            *mode = self.modes.get(path).unwrap_or(*mode);
        }
        is_due(now.as_ref(), before, after)
    }
}

/// On every core, since a rename may wait while the disk frees the old file. Returns what failed.
fn place_all(drafts: Vec<(Step<'_>, Draft)>) -> Vec<(&Path, io::Error)> {
    let failures = Mutex::new(Vec::new());
    work_through(drafts, || {
        |(step, draft)| {
            place(step, draft).unwrap_or_else(|error| lock(&failures).push((step.0, error)));
            Vec::new()
        }
    });
    std::mem::take(&mut *lock(&failures))
}

fn place((path, before, after): Step<'_>, draft: Draft) -> io::Result<()> {
    let name = path.file_name().ok_or_else(out_of_bounds)?;
    let now = look(&draft.holder, name)?.map(|(node, _)| node);
    if is_due(now.as_ref(), before, Some(after))? { draft.place(name) } else { Ok(()) }
}

/// True if it is as `before`, false if it is already as `after`, and otherwise an error.
fn is_due(now: Option<&Node>, before: Option<&Node>, after: Option<&Node>) -> io::Result<bool> {
    match [before, after].map(|node| Node::alike(now, node)) {
        [_, true] => Ok(false),
        [true, _] => Ok(true),
        _ => Err(io::Error::other("something else changed it just now")),
    }
}

fn is_folder(node: &Node) -> bool {
    matches!(node, Node::Folder { .. })
}
