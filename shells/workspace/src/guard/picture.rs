//! The guarded files at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Paths are real and absolute. They are kept as `OsString`, which can be stored whatever its bytes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// The folders that commands can write, the workspace first.
    pub reach: Vec<OsString>,
    /// Where the survey began, or was led.
    pub roots: BTreeSet<(OsString, Role)>,
    /// A folder sorts before all that it holds.
    pub entries: BTreeMap<OsString, Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub role: Role,
    pub thing: Thing,
}

/// What git or flynn takes a path for. Of two roles, the later is the stricter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// A folder on the way to something guarded, which a link would redirect.
    Way,
    Worktrees,
    Modules,
    /// A folder under `modules`: a git folder, or part of a submodule's name.
    Module,
    /// A `.git` that is not a folder.
    Pointer,
    GitFolder,
    Config,
    CommonDir,
    /// A linked worktree's `gitdir`.
    BackPointer,
    Alternates,
    /// What a rebase has still to do.
    Todo,
    /// A rebase's merge strategy, which names a program.
    Strategy,
    /// The options of a cherry-pick or revert, a strategy among them.
    Options,
    Hooks,
    Hook,
    /// `.flynn`, and all in it.
    Flynn,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Thing {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(Vec<u8>),
    /// A git folder has its inode and time of birth, which tell when it was swapped.
    Folder(Option<(u64, Option<Duration>)>),
    /// A file that is too large, unreadable or not regular, by its inode, size and ctime.
    Opaque([i128; 4]),
    /// A folder that holds too much to look at.
    Crowded,
    /// Permissions keep it from being looked at.
    Locked,
}

impl Picture {
    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path.as_os_str())
    }

    pub fn thing(&self, path: &Path) -> Option<&Thing> {
        self.get(path).map(|entry| &entry.thing)
    }

    pub fn reaches(&self, path: &Path) -> bool {
        self.reach.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether a folder within reach is above it.
    pub fn surrounds(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.reaches(parent))
    }

    pub fn is_git_folder(&self, path: &Path) -> bool {
        matches!(self.thing(path), Some(Thing::Folder(Some(_))))
    }

    /// The nearest git folder above `path`.
    pub fn git_folder_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().skip(1).find(|folder| self.is_git_folder(folder))
    }
}
