//! The part of a tree that `glob` or `grep` looks at.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use globset::{GlobBuilder, GlobSet};

use super::Target;
use crate::Denied;
use crate::disk::resolve::repository_top;
use crate::disk::walk::{Entry, Skipped, walk};
use crate::page::{brief, shown_path};

const MAX_PATTERN_BYTES: usize = 1000;
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const NAMED_PATHS: usize = 3;

pub const NO_FILES: &str = "No files match.";

#[derive(Debug)]
pub struct Scope {
    root: PathBuf,
    /// Nothing outside this is visited.
    pub start: Target,
    /// The glob, less the leading folders that went into `start`.
    pub pattern: String,
    /// `None` selects everything.
    matcher: Option<GlobSet>,
    is_negated: bool,
    max_depth: Option<usize>,
    /// Never visited.
    pub denied: Denied,
}

impl Scope {
    /// What `glob` selects under `path`. A glob with no `/` applies at any depth, and one that
    /// starts with `!` selects what it does not match.
    pub fn new(root: &Path, path: &str, glob: &str) -> Result<Self, String> {
        let bad = |why: &str| format!("Bad glob {}: {why}.", brief(glob));
        if glob.len() > MAX_PATTERN_BYTES {
            return Err(bad("it is too long"));
        }
        let (is_negated, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        let glob = glob.trim_end_matches('/');
        // The plain folders in front become part of the path, so the governor sees where they lead.
        let plain = if is_negated { "" } else { glob.split(WILDCARDS).next().unwrap_or_default() };
        let (folders, pattern) = glob.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
        if pattern.split(['/', '{', ',', '}']).any(|name| name == "..") {
            return Err(bad(".. can only be among the plain folders at its start"));
        }
        let is_anchored = glob.contains('/');
        let full = if is_anchored { pattern.into() } else { format!("**/{pattern}") };
        let matcher = (!pattern.is_empty())
            .then(|| GlobSet::new([GlobBuilder::new(&full).literal_separator(true).build()?]))
            .transpose()
            .map_err(|error| bad(&error.kind().to_string()))?;
        Ok(Self {
            root: root.into(),
            start: Target::new(root, &Path::new(path).join(folders).to_string_lossy())?,
            pattern: format!("{}{pattern}", if is_negated { "!" } else { "" }),
            matcher,
            is_negated,
            max_depth: (!is_negated && !full.contains("**")).then(|| full.split('/').count()),
            denied: Denied::default(),
        })
    }

    /// Walks as deep as the glob reaches, visiting entries whether it selects them or not.
    pub fn walk<Visitor: FnMut(&Entry) -> bool>(
        &self,
        stop: &AtomicBool,
        new_visitor: impl Fn() -> Visitor + Sync,
    ) -> Result<Skipped, String> {
        let reaches_into =
            |folder: &Entry| self.max_depth.is_none_or(|max| folder.relative.iter().count() < max);
        let skipped = walk(repository_top(&self.root), self.start.path(), stop, || {
            let mut visitor = new_visitor();
            move |entry: &Entry| {
                !self.denied.covers(entry.path) && visitor(entry) && reaches_into(entry)
            }
        });
        skipped.map_err(|error| self.start.failure("search", &error))
    }

    pub fn selects(&self, entry: &Entry) -> bool {
        self.matcher.as_ref().is_none_or(|glob| glob.is_match(entry.relative) != self.is_negated)
    }

    pub fn shown(&self, path: &Path) -> String {
        shown_path(&self.root, path)
    }

    /// A note that names the first few of `paths`, if there are any.
    pub fn note(&self, heading: &str, mut paths: Vec<PathBuf>) -> Option<String> {
        paths.sort_unstable();
        let named: Vec<_> =
            paths.iter().take(NAMED_PATHS).map(|it| brief(&self.shown(it))).collect();
        match paths.len() {
            0 => None,
            1..=NAMED_PATHS => Some(format!("{heading}: {}.", named.join(", "))),
            all => Some(format!("{heading}: {} and {} more.", named.join(", "), all - NAMED_PATHS)),
        }
    }
}

/// Says that a search found `nothing`, and whether the ignore rules could be the reason.
pub fn empty_note(nothing: &str, skipped: &Skipped) -> String {
    if !skipped.ignored {
        return nothing.into();
    }
    format!("{nothing} What .gitignore excludes was skipped; to look there, give it as path.")
}
