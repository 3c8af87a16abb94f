//! Looking at regular files and reading those that may have changed, on several threads.

use std::ffi::OsString;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use flynn_tree::{Error, Node, ObjectId, Omission, Result};
use rustix::fs::{FileType, Stat};

use super::index::Index;
use super::names::is_secret;
use super::scan::{Scan, failure};
use super::stamp::{self, Moment, Stamp};
use super::tree::{OVER_LIMIT, Seen, Tree, weight};
use super::watches::Watches;
use crate::disk::folder::Folder;
use crate::sync::{Mutex, lock, on_each_thread};

/// The most files that a thread takes at a time.
const BATCH_FILES: usize = 64;
/// Fewer are not worth a thread.
const PARALLEL_FILES: usize = 128;
/// How many batches are read before the tree is updated, which bounds what waits in memory.
const ROUND_BATCHES: usize = 64;
/// The largest file that a glance reads.
const GLANCE_BYTES: u64 = 64 << 10;

pub struct Wanted {
    pub name: OsString,
    pub is_ignored: bool,
    pub is_backlog: bool,
}

/// Files, by their folder.
#[derive(Default)]
pub struct Batches(Vec<Batch>);

type Batch = (PathBuf, Vec<Wanted>);

impl Batches {
    pub fn push(&mut self, folder: &Path, file: Wanted) {
        match self.0.last_mut() {
            Some((last, files)) if last == folder && files.len() < BATCH_FILES => files.push(file),
            _ => self.0.push((folder.into(), vec![file])),
        }
    }
}

/// What was read.
#[derive(Default)]
pub struct Reads {
    /// These two count only what an index could spare the next run.
    files: u64,
    bytes: u64,
    pub has_new_hard_link: bool,
}

impl Reads {
    /// Whether reading this again would cost more than writing the index of so many entries.
    pub fn are_worth_indexing(&self, entries: u64) -> bool {
        self.files >= (entries / 50).max(16) || self.bytes >= 4 << 20
    }
}

/// Gives the files their nodes.
pub fn update(
    scan: &Scan,
    batches: Batches,
    index: &Index,
    tree: &mut Tree,
    watches: &mut Watches,
) -> Result<Reads> {
    let mut reads = Reads::default();
    let mut batches = batches.0.into_iter();
    while batches.len() > 0 {
        let round: Vec<_> = batches.by_ref().take(ROUND_BATCHES).collect();
        let (now, bytes) = (Moment::now(), AtomicU64::new(tree.usage.bytes));
        for outcome in (Reader { scan, tree, index, now, bytes }).read_all(&round)? {
            let Outcome { path, node, seen, was_read, is_new_link, may_pass } = outcome;
            // A write under another name is not reported under this one.
            if may_pass || seen.shared_inode.is_some() {
                watches.poll(&path);
            }
            if was_read && seen.stamp.is_some() {
                reads.files += 1;
                reads.bytes += weight(node.as_ref()).bytes;
            }
            if is_new_link && scan.deposit.is_none() {
                return Err(Error::Stopped);
            }
            reads.has_new_hard_link |= is_new_link;
            tree.set(&path, node, seen)?;
        }
    }
    Ok(reads)
}

#[derive(Default)]
struct Outcome {
    path: PathBuf,
    node: Option<Node>,
    seen: Seen,
    was_read: bool,
    is_new_link: bool,
    may_pass: bool,
}

impl Outcome {
    fn failed(path: PathBuf, error: &io::Error) -> Self {
        let (node, may_pass) = failure(error);
        Self { path, node, may_pass, ..Self::default() }
    }
}

struct Reader<'a> {
    scan: &'a Scan<'a>,
    tree: &'a Tree,
    index: &'a Index,
    now: Moment,
    /// What the tree will hold.
    bytes: AtomicU64,
}

impl Reader<'_> {
    fn read_all(&self, batches: &[Batch]) -> Result<Vec<Outcome>> {
        // In order, unlike a crew's jobs, so that the overall limit cuts off the last.
        let (queue, all) = (Mutex::new(batches.iter()), Mutex::new(Ok(Vec::new())));
        let next = || lock(&queue).next();
        let work = || {
            while let Some(batch) = next() {
                let outcomes = self.read_batch(batch);
                match (&mut *lock(&all), outcomes) {
                    (Ok(all), Ok(outcomes)) => all.extend(outcomes),
                    (all @ Ok(_), Err(error)) => return *all = Err(error),
                    (Err(_), _) => return,
                }
            }
        };
        let files: usize = batches.iter().map(|(_, files)| files.len()).sum();
        if files < PARALLEL_FILES {
            work()
        } else {
            on_each_thread(work)
        }
        std::mem::replace(&mut lock(&all), Ok(Vec::new()))
    }

    fn read_batch(&self, (parent, files): &Batch) -> Result<Vec<Outcome>> {
        let folder = self.scan.open(parent);
        let read = |file: &Wanted| {
            self.scan.check_stop()?;
            let path = parent.join(&file.name);
            match folder.as_ref().map(|folder| (folder, regular_stat(folder, file))) {
                Ok((folder, Ok(stat))) => self.read(folder, path, file, &stat),
                Ok((_, Err(error))) => Ok(Outcome::failed(path, &error)),
                Err(error) => Ok(Outcome::failed(path, error)),
            }
        };
        files.iter().map(read).collect()
    }

    fn read(&self, folder: &Folder, path: PathBuf, file: &Wanted, stat: &Stat) -> Result<Outcome> {
        let holder = path.parent().and_then(|parent| self.tree.folder(parent));
        let old = holder.and_then(|it| it.listing().get(&file.name));
        let before = holder.map(|it| it.seen(&file.name)).unwrap_or_default();
        let shared_inode =
            (stat.st_nlink > 1).then(|| NonZero::<u32>::MIN.saturating_add(stat.st_ino as u32));
        let mut outcome = Outcome {
            seen: Seen { stamp: None, shared_inode },
            is_new_link: shared_inode.is_some() && shared_inode != before.shared_inode,
            path,
            ..Outcome::default()
        };

        let (limits, mut size) = (self.scan.limits, stamp::size(stat));
        let most = if file.is_ignored { limits.ignored_file_bytes } else { limits.file_bytes };
        if size > most {
            return Ok(Outcome { node: Some(Node::Omitted(Omission::TooLarge)), ..outcome });
        }
        if !self.take_room(size.saturating_sub(weight(old).bytes), file.is_backlog) {
            return Ok(Outcome { node: Some(OVER_LIMIT), ..outcome });
        }

        let stamp = Stamp::of(&outcome.path, stat, self.now);
        let trusted = stamp.filter(|_| !self.scan.marks.is_notified(&outcome.path));
        let known = match old {
            Some(Node::File { content, .. }) if before.stamp == trusted => {
                trusted.map(|_| *content)
            }
            _ => trusted.and_then(|stamp| self.index.content(stamp)),
        };
        let content = match (known, self.scan.deposit) {
            (Some(content), _) => content,
            (None, None) if size > GLANCE_BYTES || size != weight(old).bytes => {
                return Err(Error::Stopped);
            }
            (None, deposit) => {
                let bytes = match content(folder, file, size) {
                    Ok(bytes) => bytes,
                    Err(error) => return Ok(Outcome::failed(outcome.path, &error)),
                };
                (size, outcome.was_read) = (bytes.len() as u64, true);
                deposit.map_or_else(|| Ok(ObjectId::of(&bytes)), |it| it.add(&bytes))?
            }
        };
        let private = file.is_ignored || is_secret(&file.name);
        outcome.node = Some(Node::File { content, size, mode: stamp::mode(stat), private });
        outcome.seen.stamp = stamp.filter(|_| size == stamp::size(stat));
        Ok(outcome)
    }

    fn take_room(&self, growth: u64, is_backlog: bool) -> bool {
        let ceiling = self.scan.limits.ceiling(is_backlog).bytes;
        let grow = |bytes: u64| Some(bytes + growth).filter(|bytes| *bytes <= ceiling);
        growth == 0 || self.bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).is_ok()
    }
}

fn regular_stat(folder: &Folder, file: &Wanted) -> io::Result<Stat> {
    let stat = folder.stat(&file.name)?;
    let is_regular = FileType::from_raw_mode(stat.st_mode).is_file();
    if is_regular { Ok(stat) } else { Err(io::Error::other("it is no longer a regular file")) }
}

/// At most `size` bytes. A file that has grown since has a new stamp, and will be read again.
fn content(folder: &Folder, file: &Wanted, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize);
    folder.listed_file(&file.name)?.0.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
