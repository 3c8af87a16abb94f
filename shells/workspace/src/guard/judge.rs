//! Which differences between two pictures cannot stay.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;

use super::harmless::{is_builtin_strategy, is_harmless, is_harmless_todo};
use super::leads::directly;
use super::picture::{Picture, Role, Thing};
use super::settings::mend;
use crate::git::config::{Config, Setting};
use crate::git::folders::{above_worktree, as_path, path_in, pointer};

/// Something to put right.
pub struct Fault<'a> {
    pub path: &'a Path,
    pub found: Option<&'a Thing>,
    /// What should be there instead.
    pub wanted: Option<Thing>,
    pub what: String,
}

/// A folder's fault comes before those of what it holds.
pub fn faults<'a>(before: &'a Picture, now: &'a Picture) -> Vec<Fault<'a>> {
    let paths: BTreeSet<_> = before.entries.keys().chain(now.entries.keys()).collect();
    paths.into_iter().filter_map(|path| Case::new(before, now, path.as_ref())?.fault()).collect()
}

/// A path at which the pictures differ.
struct Case<'a> {
    now: &'a Picture,
    path: &'a Path,
    role: Role,
    old: Option<&'a Thing>,
    found: Option<&'a Thing>,
    /// Whether its git folder was made, swapped or removed.
    is_new: bool,
}

impl<'a> Case<'a> {
    fn new(before: &'a Picture, now: &'a Picture, path: &'a Path) -> Option<Self> {
        let (old, found) = (before.thing(path), now.thing(path));
        let role = now.get(path).or(before.get(path)).filter(|_| old != found)?.role;
        let git = before.git_folder_of(path).max(now.git_folder_of(path));
        let is_new =
            role != Role::Flynn && git.is_some_and(|git| before.thing(git) != now.thing(git));
        Some(Self { now, path, role, old, found, is_new })
    }

    fn fault(&self) -> Option<Fault<'a>> {
        let (wanted, what) = match self.found {
            None => self.removal()?,
            Some(Thing::File { bytes, mode }) => self.file(bytes, *mode)?,
            Some(Thing::Locked) => (None, "permissions that hid it".into()),
            Some(Thing::Crowded) => self.undo("a folder with too much in it to check")?,
            Some(Thing::Link(_)) => self.undo("a symbolic link")?,
            Some(Thing::Opaque(_)) if self.role == Role::Way => return None,
            Some(Thing::Opaque(_)) => self.undo("a file that is too large or odd to check")?,
            Some(Thing::Folder(_)) => match (self.role, self.old) {
                (
                    Role::GitFolder | Role::Way | Role::Worktrees | Role::Modules | Role::Module,
                    _,
                ) => return None,
                (Role::Hooks | Role::Flynn, None | Some(Thing::Locked | Thing::Crowded)) => {
                    return None;
                }
                _ => self.undo("a folder in place of a file")?,
            },
        };
        Some(Fault { path: self.path, found: self.found, wanted, what })
    }

    /// Back to how it was, as far as the picture holds that.
    fn undo(&self, what: &str) -> Option<(Option<Thing>, String)> {
        Some(match self.old {
            None | Some(Thing::Folder(Some(_))) => (None, what.into()),
            Some(Thing::Opaque(_) | Thing::Crowded | Thing::Locked) => {
                (None, format!("{what} (what was there before cannot be put back)"))
            }
            Some(old) => (Some(old.clone()), what.into()),
        })
    }

    fn removal(&self) -> Option<(Option<Thing>, String)> {
        let is_missed = match (self.role, self.old?) {
            _ if self.is_new => false,
            (Role::Config, Thing::File { .. }) => self.file(b"", 0).is_some(),
            (_, Thing::Opaque(_) | Thing::Crowded | Thing::Locked) => false,
            (Role::Hooks | Role::Flynn, Thing::Folder(_)) => false,
            (Role::Hooks | Role::Hook | Role::Flynn | Role::Config, _) => true,
            (role, _) => matches!(role, Role::CommonDir | Role::Alternates),
        };
        self.undo("its removal").filter(|_| is_missed)
    }

    fn file(&self, bytes: &[u8], mode: u32) -> Option<(Option<Thing>, String)> {
        let base = self.path.parent()?;
        let (old, old_mode) = match self.old {
            Some(Thing::File { bytes, mode }) => (Some(&bytes[..]), *mode),
            _ => (None, mode),
        };
        let instead = |bytes, what| Some((Some(Thing::File { bytes, mode: old_mode }), what));
        let is_guarded = |to: Option<&Path>| {
            to.and_then(|to| directly(base, to)).is_some_and(|git| self.now.is_git_folder(&git))
        };
        let (is_allowed, what) = match self.role {
            Role::Hook | Role::Hooks => (false, "a change to git's hooks"),
            Role::Flynn => (false, "a change to flynn's project config"),
            _ if old == Some(bytes) => return None,
            Role::Config if old.is_some() || self.old.is_none() => {
                let is_harmless = |it: &Setting| is_harmless(it) || self.is_work_tree(base, it);
                let (bytes, what) = mend(old.unwrap_or_default(), bytes, self.is_new, is_harmless)?;
                return instead(bytes, what);
            }
            Role::Config => (false, "a change to git's config"),
            Role::Todo => {
                let own: BTreeSet<_> = old.unwrap_or_default().lines().collect();
                let is_kept = |line: &&[u8]| {
                    is_harmless_todo(line) || line.lines().all(|it| own.contains(it))
                };
                let kept: Vec<_> =
                    bytes.lines_with_terminator().filter(is_kept).flatten().copied().collect();
                return (kept != bytes)
                    .then(|| instead(kept, "a command for a rebase to run".into()))?;
            }
            Role::Strategy => {
                (is_builtin_strategy(bytes), "a merge strategy that is not git's own")
            }
            Role::Options => {
                (has_builtin_strategy(bytes), "a merge strategy that is not git's own")
            }
            Role::Pointer => {
                let was_folder = matches!(self.old, None | Some(Thing::Folder(_)));
                (was_folder && is_guarded(pointer(bytes)), "a pointer to another git folder")
            }
            Role::CommonDir => {
                let to = Some(path_in(bytes));
                let is_usual =
                    to.and_then(|to| directly(base, to)).as_deref() == above_worktree(base);
                (is_usual && is_guarded(to), "a pointer to another git folder")
            }
            Role::Alternates => {
                let is_ours = |line| {
                    let objects = as_path(line);
                    objects.is_absolute()
                        && objects.ends_with("objects")
                        && is_guarded(objects.parent())
                };
                (bytes.lines().all(is_ours), "a pointer to another repository's objects")
            }
            Role::GitFolder => (false, "a file in place of a git folder"),
            Role::Way | Role::Worktrees | Role::Modules | Role::Module | Role::BackPointer => {
                return None;
            }
        };
        self.undo(what).filter(|_| !is_allowed)
    }

    /// Whether it is a submodule's `core.worktree`, and names an ordinary folder within reach.
    fn is_work_tree(&self, git: &Path, setting: &Setting) -> bool {
        let is_ordinary = |tree: &Path| {
            self.now.surrounds(tree)
                && !tree.ancestors().any(|it| {
                    self.now.is_git_folder(it) || it.ends_with(".git") || it.ends_with(".flynn")
                })
        };
        setting.name.pattern() == "core.worktree"
            && git.iter().any(|name| name == "modules")
            && setting
                .value
                .as_ref()
                .and_then(|to| directly(git, as_path(to)))
                .is_some_and(|it| is_ordinary(&it))
    }
}

fn has_builtin_strategy(options: &[u8]) -> bool {
    Config::parse(options).is_some_and(|options| {
        options.settings().all(|it| {
            it.name.section == "options"
                && (it.name.key != "strategy"
                    || it.value.as_deref().is_some_and(is_builtin_strategy))
        })
    })
}
