//! The guard on what would later run outside the sandbox: git's hooks and config, and `.flynn`.
//!
//! A [`survey`] takes a [`picture`] before a call and another after it. What [`judge`] finds
//! between them that is not [`harmless`] goes to [`revert`].

mod harmless;
mod judge;
mod leads;
mod picture;
mod revert;
mod settings;
mod state;
mod survey;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fmt, io};

use self::picture::{Picture, Role, Thing};
use self::state::State;
use self::survey::survey;
use crate::git::folders::git_folders;
use crate::page::shown_path;

/// Putting one thing right can uncover another, and a job may still be writing.
const MAX_PASSES: usize = 16;

/// Reverts the changes to one workspace that would make git or flynn run something.
pub struct Guard {
    workspace: PathBuf,
    state: Option<State>,
    /// The `.git` of each repository that it was told of.
    repositories: BTreeSet<OsString>,
    baseline: Option<Picture>,
    is_armed: bool,
}

/// A change that was taken back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reverted {
    /// From the workspace, or absolute if it is outside.
    pub path: PathBuf,
    /// What the change was and where it is kept, on one line. It holds no config value.
    pub what: String,
}

impl fmt::Display for Reverted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: reverted {}", shown_path(Path::new(""), &self.path), self.what)
    }
}

impl Guard {
    /// For the real folder `workspace`. It does no I/O.
    ///
    /// `state` is a folder for this run that commands cannot reach. Without one, the baseline is
    /// only in memory, and what is reverted stays beside its place under another name.
    pub fn new(workspace: &Path, state: Option<PathBuf>) -> Self {
        Self {
            workspace: workspace.into(),
            state: state.map(State::new),
            repositories: [workspace.join(".git").into()].into(),
            baseline: None,
            is_armed: false,
        }
    }

    /// Names folders, from the workspace, that hold a `.git`. A nested repository that was not
    /// named before [`arm`](Self::arm) is unguarded until a review names it, and is then judged as
    /// new. Submodules and linked worktrees need no naming.
    pub fn include(&mut self, repositories: &[PathBuf]) {
        let is_below =
            |path: &&PathBuf| path.components().all(|it| matches!(it, Component::Normal(_)));
        let dot_git = |path| self.workspace.join(path).join(".git").into();
        self.repositories.extend(repositories.iter().filter(is_below).map(dot_git));
    }

    /// After a crash: reverts against the baseline in `state`, if it was left armed, and disarms.
    pub fn recover(&mut self) -> io::Result<Vec<Reverted>> {
        let Some(baseline) = self.state.as_ref().map(State::load).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        (self.baseline, self.is_armed) = (Some(baseline), true);
        self.review(&[]).inspect(|_| self.disarm())
    }

    /// Takes what is there now for the user's own, so nothing of the run may be running. Once it
    /// returns, the baseline outlives this process.
    pub fn arm(&mut self) -> io::Result<()> {
        // Found once: later, a command has had the chance to remove the workspace's own `.git`.
        let reach = match &self.baseline {
            Some(baseline) => baseline.reach.clone(),
            None => [self.workspace.clone()]
                .into_iter()
                .chain(git_folders(&self.workspace))
                .map(Into::into)
                .collect(),
        };
        let mut start = Picture { reach, ..Picture::default() };
        start.roots.extend(start.reach.iter().skip(1).map(|git| (git.clone(), Role::GitFolder)));
        start.roots.extend(self.repositories.iter().map(|git| (git.clone(), Role::Pointer)));
        start.roots.insert((self.workspace.join(".flynn").into(), Role::Flynn));
        let baseline = survey(start, true)?;
        if let Some(state) = &mut self.state {
            if self.baseline.as_ref() != Some(&baseline) {
                state.save(&baseline)?;
            }
            if !self.is_armed {
                state.set_armed(true)?;
            }
        }
        (self.baseline, self.is_armed) = (Some(baseline), true);
        Ok(())
    }

    /// Reverts what has changed since [`arm`](Self::arm) and is not harmless. `repositories` are
    /// as for [`include`](Self::include). Unless it is armed, it reverts nothing.
    ///
    /// It fails if something unsafe may be left, having reverted all that it could.
    pub fn review(&mut self, repositories: &[PathBuf]) -> io::Result<Vec<Reverted>> {
        self.include(repositories);
        let Some(baseline) = self.baseline.as_mut().filter(|_| self.is_armed) else {
            return Ok(Vec::new());
        };
        let known = baseline.roots.len();
        baseline.roots.extend(self.repositories.iter().map(|git| (git.clone(), Role::Pointer)));
        let saved = self
            .state
            .as_ref()
            .filter(|_| baseline.roots.len() > known)
            .map(|it| it.save(baseline));
        let reverted =
            put_right(baseline, &self.workspace, self.state.as_ref().map(State::folder))?;
        saved.transpose().map(|_| reverted)
    }

    /// For when the run's processes are all gone and reviewed: later changes are the user's.
    pub fn disarm(&mut self) {
        if let Some(state) = self.state.as_mut().filter(|_| self.is_armed) {
            // If this fails, a recovery sets the user's later changes aside, and says so.
            _ = state.set_armed(false);
        }
        self.is_armed = false;
    }
}

fn put_right(
    baseline: &Picture,
    workspace: &Path,
    state: Option<&Path>,
) -> io::Result<Vec<Reverted>> {
    let (mut reverted, mut failure) = (Vec::new(), String::new());
    for pass in 0..MAX_PASSES {
        let start = Picture {
            reach: baseline.reach.clone(),
            roots: baseline.roots.clone(),
            ..Picture::default()
        };
        let now = survey(start, false)?;
        let mut faults = if now.entries == baseline.entries {
            Vec::new()
        } else {
            judge::faults(baseline, &now)
        };
        if faults.is_empty() {
            return Ok(reverted);
        }
        // What is hidden would seem to have been removed, so it is uncovered first.
        let is_locked = |fault: &judge::Fault| fault.found == Some(&Thing::Locked);
        if pass < MAX_PASSES / 2 && faults.iter().any(is_locked) {
            faults.retain(is_locked);
        }
        for fault in faults {
            let shown = shown_path(workspace, fault.path);
            let kept = match revert::revert(&fault, &now, state) {
                Ok(kept) => kept,
                Err(error) => {
                    failure = format!("cannot revert {} in {shown}: {error}", fault.what);
                    continue;
                }
            };
            failure = format!("{shown} keeps changing, or cannot be read");
            let what = match kept {
                Some(kept) => format!("{}; kept as {}", fault.what, shown_path(workspace, &kept)),
                None => fault.what,
            };
            reverted.push(Reverted {
                path: fault.path.strip_prefix(workspace).unwrap_or(fault.path).into(),
                what,
            });
        }
    }
    Err(io::Error::other(format!("{failure}; check it before you run git here")))
}
