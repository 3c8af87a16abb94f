//! Snapshots of the workspace around each call that can write, so that its changes are told from the user's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flynn_core::{Change, Input, Mission, Rules, Snapshot};
use flynn_driver::{Log, LogError, RunId};
use flynn_tree::{Archive, Node, ObjectId, Omission, Secrets, WorkspaceLock};
use flynn_workspace::Tracker;
use smol::Timer;
use smol::channel::{Receiver, Sender, bounded, unbounded};
use smol::lock::{Mutex, MutexGuardArc};

use crate::Stop;
use crate::sandbox::Sandbox;

const MOST_LISTED_FILES: usize = 100;
const MOST_DIFF_BYTES: usize = 64 << 10;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// Something for the loop to record, and what it drops once that is durable. An error ends the run,
/// as a failed append does: nothing may change that could not be taken back.
pub(crate) type Notice = (Result<Input, LogError>, Sender<()>);

pub(crate) struct History {
    state: Arc<Mutex<State>>,
    log: Arc<dyn Log>,
    workspace: String,
    closing: Arc<AtomicBool>,
    sandbox: Option<Arc<Sandbox>>,
    sender: Sender<Notice>,
    pub(crate) notices: Receiver<Notice>,
}

struct State {
    run: RunId,
    tracker: Tracker,
    /// The tracker's latest snapshot, and the latest in the log.
    seen: Option<ObjectId>,
    logged: Option<ObjectId>,
    /// The first in the log, and all that has been private since, which no diff may show.
    first: Option<ObjectId>,
    secrets: Secrets,
    /// Whether the run had something in the background at the latest look.
    job_ran: bool,
    /// The folders in which a `.git` has appeared or changed, since they were last asked for.
    repositories: Vec<PathBuf>,
}

type Held = MutexGuardArc<State>;

/// The right to change the workspace, which has just been snapshotted.
pub(crate) struct Writing {
    state: Held,
    _lock: WorkspaceLock,
}

impl Writing {
    /// The folders in which a `.git` has been found, or has changed, since the latest call.
    pub(crate) fn take_repositories(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.state.repositories)
    }
}

impl History {
    /// `earlier` is the run as its log has it.
    pub(crate) fn new(
        log: Arc<dyn Log>,
        run: RunId,
        workspace: String,
        tracker: Tracker,
        earlier: &Mission,
        sandbox: Option<Arc<Sandbox>>,
    ) -> flynn_tree::Result<Self> {
        let parse = |tree: Option<&String>| tree.map(|tree| tree.parse()).transpose();
        let (first, logged) = (parse(earlier.first_tree())?, parse(earlier.tree())?);
        let state = Arc::new(Mutex::new(State {
            run,
            tracker,
            seen: None,
            logged,
            first,
            secrets: earlier.withheld().iter().collect(),
            job_ran: false,
            repositories: Vec::new(),
        }));
        let (sender, notices) = unbounded();
        Ok(Self { state, log, workspace, closing: Arc::default(), sandbox, sender, notices })
    }

    /// Has whatever changed since the latest snapshot recorded, as no call's doing.
    pub(crate) async fn look(&self) {
        self.look_with(self.state.lock_arc().await).await;
    }

    /// The same, unless that means waiting for another look, such as the first.
    pub(crate) async fn glance(&self) {
        if let Some(state) = self.state.try_lock_arc() {
            self.look_with(state).await;
        }
    }

    /// Waits until no other run is writing here, and looks. `None` if `stop` came first.
    pub(crate) async fn begin(&self, stop: &Stop) -> Option<Writing> {
        let ready = async {
            let lock = loop {
                match archive(&*self.log).and_then(|archive| archive.try_lock(&self.workspace)) {
                    Ok(Some(lock)) => break lock,
                    Ok(None) => _ = Timer::after(LOCK_PAUSE).await,
                    Err(error) => return self.fail(error).await,
                }
            };
            Writing { state: self.look_with(self.state.lock_arc().await).await, _lock: lock }
        };
        stop.or(ready).await
    }

    /// What the call changed, if anything, and in which folders a `.git`. It cannot be stopped, or that would pass for the user's work.
    pub(crate) async fn end(
        &self,
        Writing { state, _lock }: Writing,
    ) -> (Option<Snapshot>, Vec<PathBuf>) {
        let (mut state, snapshot) = self.compare(state, true).await;
        (snapshot, std::mem::take(&mut state.repositories))
    }

    /// Returns once no scan is at work.
    pub(crate) async fn close(self) {
        self.closing.store(true, Ordering::Relaxed);
        drop(self.state.lock().await);
        // The kernel takes tens of milliseconds to remove the watches.
        smol::unblock(move || drop(self.state)).detach();
    }

    async fn look_with(&self, state: Held) -> Held {
        let job_ran = state.job_ran;
        let (state, snapshot) = self.compare(state, false).await;
        if let Some(snapshot) = snapshot {
            self.tell(Ok(Input::Files { snapshot, job_ran })).await;
        }
        state
    }

    /// The workspace as it is, if the log has it otherwise. The caller must see that it is recorded.
    async fn compare(&self, mut state: Held, with_diff: bool) -> (Held, Option<Snapshot>) {
        // Asked first, so that a job which writes and ends during the scan still counts.
        let job_ran = self.sandbox.as_ref().is_some_and(|it| it.shell.has_background());
        let mut snapshot = None;
        if state.seen != state.logged || !state.tracker.is_unchanged() {
            let (log, closing) = (self.log.clone(), self.closing.clone());
            let scan = move || state.scan(&*log, &closing, with_diff).map(|found| (state, found));
            (state, snapshot) = match smol::unblock(scan).await {
                Ok(scanned) => scanned,
                Err(error) => return self.fail(error).await,
            };
        }
        (state.logged, state.job_ran) = (state.seen, job_ran);
        (state, snapshot)
    }

    async fn tell(&self, notice: Result<Input, LogError>) {
        let (receipt, recorded) = bounded(1);
        _ = self.sender.try_send((notice, receipt));
        _ = recorded.recv().await;
    }

    async fn fail<Never>(&self, error: flynn_tree::Error) -> Never {
        self.tell(Err(LogError::storage(format!(
            "the workspace could not be snapshotted: {error}"
        ))))
        .await;
        smol::future::pending().await
    }
}

impl State {
    fn scan(
        &mut self,
        log: &dyn Log,
        stop: &AtomicBool,
        with_diff: bool,
    ) -> flynn_tree::Result<Option<Snapshot>> {
        let archive = archive(log)?;
        let tree = keep_snapshot(archive, self.run, &mut self.tracker, stop)?;
        if self.seen.replace(tree).is_none() {
            // Best effort for the first, which `gc` may have dropped.
            _ = self
                .first
                .filter(|first| *first != tree)
                .map(|first| self.secrets.learn_tree(archive, first));
            self.secrets.learn_tree(archive, tree)?;
            let omitted = flynn_tree::omissions(archive, tree)?.into_iter();
            let nested = omitted.filter(|(_, why)| matches!(why, Omission::Git { .. }));
            self.repositories.extend(nested.filter_map(|(path, _)| Some(path.parent()?.into())));
        }
        if self.logged == self.seen {
            return Ok(None);
        }
        let mut changes = match self.logged.map(|before| flynn_tree::changes(archive, before, tree))
        {
            // There is nothing to compare with at the start, or after `gc` dropped the run's snapshots.
            None | Some(Err(flynn_tree::Error::Missing(_))) => Vec::new(),
            Some(changes) => changes?,
        };
        let repositories =
            changes.iter().filter(|it| it.path.ends_with(".git") && it.after.is_some());
        self.repositories
            .extend(Vec::from_iter(repositories.filter_map(|it| Some(it.path.parent()?.into()))));
        let withheld = self
            .secrets
            .hide(&mut changes)
            .iter()
            .map(|path| path.to_string_lossy().into())
            .collect();
        let mut files = changes
            .iter()
            .filter_map(|it| Some((it.path.to_string_lossy().into(), file_change(it)?)));
        let listed = files.by_ref().take(MOST_LISTED_FILES).collect();
        let diff = if with_diff {
            flynn_tree::preview(archive, &changes, MOST_DIFF_BYTES)?
        } else {
            String::new()
        };
        Ok(Some(Snapshot {
            tree: tree.to_string(),
            changes: listed,
            unlisted: files.count() as u64,
            diff: diff.into(),
            withheld,
        }))
    }
}

/// Snapshots a folder once, durably, on the account of `run`.
pub fn snapshot(
    log: &dyn Log,
    run: RunId,
    folder: &Path,
    rules: &Rules,
) -> flynn_tree::Result<ObjectId> {
    let mut tracker = Tracker::new(folder.into()).denying(crate::denied(rules));
    // No sandbox has vouched for this folder, so the store may be in it.
    if let Some(store) = log.folder().and_then(|store| store.canonicalize().ok()) {
        tracker = tracker.leaving_out(store);
    }
    keep_snapshot(archive(log)?, run, &mut tracker, &AtomicBool::new(false))
}

fn keep_snapshot(
    archive: &dyn Archive,
    run: RunId,
    tracker: &mut Tracker,
    stop: &AtomicBool,
) -> flynn_tree::Result<ObjectId> {
    let kept = archive.keeping(&run.to_string(), |deposit| {
        tracker.snapshot(deposit, stop).map(|tree| (tree, vec![tree]))
    });
    kept.inspect_err(|_| tracker.forget())
}

/// Where `log` keeps snapshots.
pub fn archive(log: &dyn Log) -> flynn_tree::Result<&dyn Archive> {
    log.archive().ok_or_else(|| flynn_tree::Error::other("this log keeps no snapshots"))
}

/// What a change is to a list of files, which has no folders and nothing that was left out.
pub fn file_change(change: &flynn_tree::Change) -> Option<Change> {
    let is_file = |node: &Option<Node>| matches!(node, Some(Node::File { .. } | Node::Link { .. }));
    match (is_file(&change.before), is_file(&change.after)) {
        (false, false) => None,
        _ if [&change.before, &change.after]
            .iter()
            .any(|it| matches!(it, Some(Node::Omitted(_)))) =>
        {
            Some(Change::Modified)
        }
        (false, true) => Some(Change::Created),
        (true, false) => Some(Change::Deleted),
        (true, true) => Some(Change::Modified),
    }
}
