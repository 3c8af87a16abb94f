//! A tree's entries in name order, less what git would ignore.
//!
//! The `ignore` crate's own walker opens by path and follows a linked `.gitignore`, so only its
//! matcher is used here.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::FileType;

use super::content::{Content, split_mark};
use super::folder::{Folder, Listed};
use super::resolve;

/// Something that a walk met.
pub struct Entry {
    /// The folder that holds it.
    pub folder: Arc<Folder>,
    /// Absolute.
    pub path: PathBuf,
    pub kind: FileType,
    start_length: usize,
}

impl Entry {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Its path from where the walk began.
    pub fn relative(&self) -> &Path {
        let below = &self.path.as_os_str().as_bytes()[self.start_length..];
        Path::new(OsStr::from_bytes(below.strip_prefix(b"/").unwrap_or(below)))
    }
}

/// Visits each folder before its content. It follows no link and leaves out `.git`.
pub struct Walk<'a> {
    levels: Vec<Level>,
    /// The rules of the folders above the start, then those of each level.
    rules: Vec<Rules>,
    start_length: usize,
    enter: Box<dyn Fn(&Entry) -> bool + Send + 'a>,
    stop: &'a AtomicBool,
    /// Whether the rules have excluded anything so far.
    pub has_ignored: bool,
    /// The folders that could not be listed so far.
    pub unreadable: Vec<PathBuf>,
}

struct Level {
    folder: Arc<Folder>,
    path: PathBuf,
    remaining: std::vec::IntoIter<Listed>,
}

impl<'a> Walk<'a> {
    /// Walks the real folder `start`, under the ignore files from `top` down. It goes into the
    /// folders that `enter` accepts, and ends early once `stop` is set.
    pub fn new(
        top: &Path,
        start: &Path,
        enter: impl Fn(&Entry) -> bool + Send + 'a,
        stop: &'a AtomicBool,
    ) -> io::Result<Self> {
        let mut walk = Self {
            levels: Vec::new(),
            rules: rules_above(top, start),
            start_length: start.as_os_str().len(),
            enter: Box::new(enter),
            stop,
            has_ignored: false,
            unreadable: Vec::new(),
        };
        walk.descend(Folder::open(start)?, start)?;
        Ok(walk)
    }

    fn descend(&mut self, folder: Folder, path: &Path) -> io::Result<()> {
        let listing = folder.list()?;
        let has = |name: &OsStr| listing.binary_search_by(|it| (*it.name).cmp(name)).is_ok();
        self.rules.push(Rules::load(&folder, path, has));
        let remaining = listing.into_iter();
        self.levels.push(Level { folder: Arc::new(folder), path: path.into(), remaining });
        Ok(())
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while !self.stop.load(Ordering::Relaxed) {
            let level = self.levels.last_mut()?;
            let Some(Listed { name, kind }) = level.remaining.next() else {
                self.levels.pop();
                self.rules.pop();
                continue;
            };
            if name == ".git" {
                continue;
            }
            let path = level.path.join(&name);
            if is_ignored(&self.rules, &path, kind.is_dir()) {
                self.has_ignored = true;
                continue;
            }
            let folder = Arc::clone(&level.folder);
            let entry = Entry { folder, path, kind, start_length: self.start_length };
            if kind.is_dir()
                && (self.enter)(&entry)
                && entry.folder.child(&name).and_then(|it| self.descend(it, &entry.path)).is_err()
            {
                self.unreadable.push(entry.path.clone());
            }
            return Some(entry);
        }
        None
    }
}

/// What one folder says to ignore.
struct Rules {
    patterns: Option<Gitignore>,
    /// Rules from further up do not reach into a repository.
    is_repository: bool,
}

impl Rules {
    fn load(folder: &Folder, path: &Path, has: impl Fn(&OsStr) -> bool) -> Self {
        let [git, gitignore] = [".git", ".gitignore"].map(OsStr::new);
        let is_repository = has(git);
        if !is_repository && !has(gitignore) {
            return Self { patterns: None, is_repository };
        }
        let exclude = folder.child(git).and_then(|git| git.child("info".as_ref()));
        let exclude = exclude.and_then(|info| info.file("exclude".as_ref()));
        let mut builder = GitignoreBuilder::new(path);
        for opened in [exclude, folder.file(gitignore)] {
            let Ok(Content { bytes: Some(bytes), .. }) = opened.and_then(Content::load) else {
                continue;
            };
            for line in String::from_utf8_lossy(split_mark(&bytes).1).lines() {
                // Like git, pass over a pattern that makes no sense.
                _ = builder.add_line(None, line);
            }
        }
        Self { patterns: builder.build().ok(), is_repository }
    }
}

fn is_ignored(rules: &[Rules], path: &Path, is_folder: bool) -> bool {
    for Rules { patterns, is_repository } in rules.iter().rev() {
        match patterns.as_ref().map(|patterns| patterns.matched(path, is_folder)) {
            Some(verdict) if !verdict.is_none() => return verdict.is_ignore(),
            _ if *is_repository => break,
            _ => {}
        }
    }
    false
}

fn rules_above(top: &Path, start: &Path) -> Vec<Rules> {
    let mut rules = Vec::new();
    for path in resolve::descent(top, start) {
        // Whoever names an ignored folder wants to see into it.
        if is_ignored(&rules, path, true) {
            return Vec::new();
        }
        if path != start
            && let Ok(folder) = Folder::open(path)
        {
            rules.push(Rules::load(&folder, path, |name| folder.stat(name).is_ok()));
        }
    }
    rules
}
