//! Taking back a call's changes to what would later run outside the sandbox, such as git hooks.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use flynn_driver::{Log, RunId};
use flynn_workspace::Reverted;

const UNGUARDED: &str = "git's hooks and config cannot be checked";

/// For a run whose process died in a call: takes back what that left in git's hooks and config, and says what.
pub fn recover(log: &dyn Log, run: RunId) -> Vec<String> {
    let crashed = log.summary(run).ok().flatten().filter(|it| it.status.is_none() && !it.erased);
    let Some(_lease) = crashed.and_then(|_| log.lease(run).ok()) else { return Vec::new() };
    let workspace = flynn_driver::fold(log, run).map(|it| it.settings().place.workspace.clone());
    workspace.map(|folder| Guard::new(log, run, &folder, true).take_untold()).unwrap_or_default()
}

pub(crate) struct Guard(Mutex<State>);

struct State {
    guard: flynn_workspace::Guard,
    /// Whether something of the run may have been alive since the latest review.
    is_busy: bool,
    /// Why it failed. Nothing more may write after that.
    fault: Option<String>,
    /// What was reverted, and is in no event yet.
    untold: Vec<String>,
}

impl Guard {
    /// `recover` first reverts what a crash left.
    pub(crate) fn new(log: &dyn Log, run: RunId, workspace: &str, recover: bool) -> Self {
        let state = log.folder().map(|folder| folder.join("guards").join(run.to_string()));
        let guard = flynn_workspace::Guard::new(workspace.as_ref(), state);
        let mut state = State { guard, is_busy: false, fault: None, untold: Vec::new() };
        if recover {
            let found = state.guard.recover();
            state.note(found);
        }
        Self(Mutex::new(state))
    }

    /// Before a writing call. What changed while nothing of the run was alive is the user's own.
    pub(crate) fn before(&self, repositories: &[PathBuf]) -> Result<(), String> {
        let mut state = self.state();
        if state.is_busy {
            state.review(repositories);
        } else if state.fault.is_none() {
            state.guard.include(repositories);
            state.fault = state.guard.arm().err().map(|cause| cause.to_string());
        }
        state.is_busy = state.fault.is_none();
        state.fault.as_ref().map_or(Ok(()), |cause| Err(format!("{UNGUARDED}: {cause}")))
    }

    /// After a writing call. `repositories` are folders in which a `.git` has appeared or changed.
    pub(crate) fn review(&self, repositories: &[PathBuf]) {
        self.state().review(repositories);
    }

    /// Once all is reviewed and nothing of the run is alive. Later changes are the user's, even after a crash.
    pub(crate) fn rest(&self) {
        let mut state = self.state();
        // Left armed, it is tried again on recovery.
        if std::mem::take(&mut state.is_busy) && state.fault.is_none() {
            state.guard.disarm();
        }
    }

    /// Once the run's processes are gone. Gives what is still untold.
    pub(crate) fn close(&self) -> Vec<String> {
        if self.state().is_busy {
            self.review(&[]);
        }
        self.rest();
        self.take_untold()
    }

    pub(crate) fn take_untold(&self) -> Vec<String> {
        std::mem::take(&mut self.state().untold)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn review(&mut self, repositories: &[PathBuf]) {
        let found = self.guard.review(repositories);
        self.note(found);
    }

    fn note(&mut self, found: std::io::Result<Vec<Reverted>>) {
        match found {
            Ok(reverted) => self.untold.extend(reverted.iter().map(Reverted::to_string)),
            Err(cause) => {
                self.untold.push(format!("{UNGUARDED}, so look at them: {cause}"));
                self.fault = Some(cause.to_string());
            }
        }
    }
}
