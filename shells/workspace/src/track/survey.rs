//! Listing and judging what is at and under the stale paths. Files are left for the next stage.
//!
//! It goes breadth first, so that the overall limit cuts off what lies deepest. It can be given up
//! at any point and begun again.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use flynn_tree::{Error, Node, Omission, Result};
use rustix::fs::FileType;

use super::files::{Batches, Wanted};
use super::root::{ignore_files, unreadable};
use super::scan::{Scan, failure};
use super::tree::{OVER_LIMIT, Seen, Tree, weight};
use super::verdict::{self, Standing};
use super::watches::Watches;
use super::{git, names, stamp};
use crate::disk::folder::{Folder, Listed};
use crate::disk::rules::{IgnoreFiles, Layer};

/// Gives the files to look at. It stops rather than look at more than `effort` entries.
pub fn survey(
    scan: &Scan,
    tree: &mut Tree,
    watches: &mut Watches,
    effort: usize,
) -> Result<Batches> {
    let (queue, files) = Default::default();
    let mut survey = Survey { scan, tree, watches, effort, queue, files };
    for path in scan.marks.stale() {
        survey.begin(path)?;
    }
    while let Some(pending) = survey.queue.pop_front() {
        survey.enter(&pending)?;
    }
    Ok(survey.files)
}

struct Survey<'a> {
    scan: &'a Scan<'a>,
    tree: &'a mut Tree,
    watches: &'a mut Watches,
    effort: usize,
    queue: VecDeque<Pending>,
    files: Batches,
}

/// A folder to enter.
struct Pending {
    path: PathBuf,
    standing: Standing,
    is_backlog: bool,
}

impl Survey<'_> {
    fn begin(&mut self, path: &Path) -> Result<()> {
        self.watches.release(path);
        let is_backlog = self.scan.is_first;
        let place = path.parent().zip(path.file_name()).filter(|_| path != self.scan.root.path);
        let Some((parent, name)) = place else {
            let standing = Standing::Kept;
            self.queue.push_back(Pending { path: path.into(), standing, is_backlog });
            return Ok(());
        };
        self.spend(1)?;
        match self.scan.open(parent).and_then(|folder| Ok((folder.kind(name)?, folder))) {
            Ok((kind, folder)) => self.look(&folder, parent, name, kind, is_backlog),
            Err(error) => self.fail(path, &error),
        }
    }

    fn enter(&mut self, pending: &Pending) -> Result<()> {
        let Pending { path, standing, is_backlog } = pending;
        let known = self.tree.folder(path).map(|it| it.listing().iter().len());
        self.spend(known.unwrap_or(0))?;
        let folder = match self.scan.open(path) {
            Ok(folder) => folder,
            Err(error) => return self.fail(path, &error),
        };
        self.watches.watch(&folder, path);
        if let Some(reason) = self.judge(&folder, path, *standing)? {
            return self.omit(path, reason);
        }
        let listed = folder.list().and_then(|listing| Ok((rustix::fs::fstat(&folder)?, listing)));
        let (stat, listing) = match listed {
            Ok(listed) => listed,
            Err(error) => return self.fail(path, &error),
        };
        self.spend(listing.len().saturating_sub(known.unwrap_or(0)))?;
        // One node for the whole folder, not one for each entry that does not fit.
        let is_new = known.is_none() && *path != self.scan.root.path;
        if is_new && !self.has_room(listing.len(), *is_backlog) {
            return self.omit(path, Omission::OverLimit);
        }
        self.cover(&folder, pending, stamp::mode(&stat), &listing)?;
        listing.iter().try_for_each(|it| self.look(&folder, path, &it.name, it.kind, *is_backlog))
    }

    /// Why a folder is left out, going by what it holds.
    fn judge(
        &mut self,
        folder: &Folder,
        path: &Path,
        standing: Standing,
    ) -> Result<Option<Omission>> {
        let marked = verdict::by_marker(folder, standing);
        let parent = path.parent().and_then(|parent| self.tree.folder(parent));
        let is_outermost = standing == Standing::Ignored && parent.is_some_and(|it| !it.is_ignored);
        if marked.is_some() || !is_outermost {
            return Ok(marked);
        }
        let Err(found) = verdict::measure(self.scan, folder, path, self.watches) else {
            return Ok(None);
        };
        self.spend(found.entries as usize)?;
        Ok(Some(Omission::TooLarge))
    }

    /// Notes a folder's mode and rules, and removes the entries that it no longer has.
    fn cover(
        &mut self,
        folder: &Folder,
        Pending { path, standing, .. }: &Pending,
        mode: u32,
        listing: &[Listed],
    ) -> Result<()> {
        let has = |name: &OsStr| listing.binary_search_by(|it| (*it.name).cmp(name)).is_ok();
        let parent = path.parent().and_then(|parent| self.tree.folder(parent));
        let inherited = parent.map_or(&self.scan.root.rules, |it| &it.rules).clone();
        let tracked = self.tree.cover(path, mode)?;
        let files = IgnoreFiles::read(folder, has);
        if files != tracked.layer.files {
            tracked.layer = Layer::new(path, files);
        }
        tracked.rules = inherited.with(&tracked.layer);
        tracked.is_ignored = *standing == Standing::Ignored;
        let gone = tracked.listing().iter().filter(|(name, _)| !has(name));
        let gone: Vec<_> = gone.map(|(name, _)| path.join(name)).collect();
        gone.iter().try_for_each(|path| self.tree.set(path, None, Seen::default()))
    }

    /// Settles one entry, or queues it.
    fn look(
        &mut self,
        folder: &Folder,
        parent: &Path,
        name: &OsStr,
        kind: FileType,
        mut is_backlog: bool,
    ) -> Result<()> {
        self.scan.check_stop()?;
        let path = parent.join(name);
        if self.scan.denied.covers(&path) {
            return self.omit(&path, Omission::Denied);
        }
        if name == ".git" {
            return self.look_at_git(folder, parent, &path);
        }
        let Some(holder) = self.tree.folder(parent) else { return Ok(()) };
        let is_ignored = holder.is_ignored || holder.rules.ignores(&path, kind.is_dir());
        let standing = match (is_ignored, holder.rules.are_absent()) {
            (true, _) => Standing::Ignored,
            (false, true) => Standing::Unruled,
            (false, false) => Standing::Kept,
        };
        let old = holder.listing().get(name);
        if weight(old).entries == 0 {
            is_backlog |= old == Some(&OVER_LIMIT) && !self.scan.marks.is_notified(&path);
            if !self.has_room(1, is_backlog) {
                return self.omit(&path, Omission::OverLimit);
            }
            // This holds its place, and counts against the limit, until its real node is known.
            self.omit(&path, Omission::NotLookedAt)?;
        }
        match kind {
            FileType::Directory => match verdict::by_path(self.scan, &path, standing) {
                Some(reason) => self.omit(&path, reason)?,
                None => self.queue.push_back(Pending { path, standing, is_backlog }),
            },
            FileType::RegularFile if is_ignored && names::is_artifact(name) => {
                self.omit(&path, Omission::BuildOutput)?;
            }
            FileType::RegularFile => {
                self.files.push(parent, Wanted { name: name.into(), is_ignored, is_backlog });
            }
            FileType::Symlink => match folder.link_target(name) {
                Ok(target) => {
                    let private = is_ignored || names::is_secret(name);
                    let link = Node::Link { target: target.into_vec(), private };
                    self.tree.set(&path, Some(link), Seen::default())?;
                }
                Err(error) => self.fail(&path, &error)?,
            },
            _ => self.omit(&path, Omission::Special)?,
        }
        Ok(())
    }

    fn look_at_git(&mut self, folder: &Folder, parent: &Path, path: &Path) -> Result<()> {
        let head = git::head(folder, &mut |part| self.watches.watch(part, path));
        // Its `info/exclude` was read before it was watched.
        let has_missed_rules = self.watches.is_started()
            && self.tree.folder(parent).is_some_and(|it| it.layer.files != ignore_files(folder));
        if head.is_none() || has_missed_rules {
            self.watches.poll(path);
        }
        self.omit(path, Omission::Git { head: head.unwrap_or_default() })
    }

    fn fail(&mut self, path: &Path, error: &io::Error) -> Result<()> {
        if path == self.scan.root.path {
            return Err(unreadable(error));
        }
        let (node, may_pass) = failure(error);
        if may_pass {
            self.watches.poll(path);
        }
        self.tree.set(path, node, Seen::default())
    }

    fn omit(&mut self, path: &Path, reason: Omission) -> Result<()> {
        self.tree.set(path, Some(Node::Omitted(reason)), Seen::default())
    }

    fn has_room(&self, entries: usize, is_backlog: bool) -> bool {
        self.tree.usage.entries + entries as u64 <= self.scan.limits.ceiling(is_backlog).entries
    }

    fn spend(&mut self, entries: usize) -> Result<()> {
        self.effort = self.effort.checked_sub(entries).ok_or(Error::Stopped)?;
        self.scan.check_stop()
    }
}
