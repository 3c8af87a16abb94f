//! Undo and merge: working out what would change in a folder, and then changing it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flynn_agent::{Recorder, archive, real_folder};
use flynn_core::{Purpose, Record, Restoration};
use flynn_driver::{Log, RunId};
use flynn_replay::{Author, Moment, Timeline};
use flynn_tree::{Change, Deposit, Edit, ObjectId};
use flynn_workspace::Tracker;

use crate::{Error, keeping, stranded};

const STRANDED: &str = "it may hold what was moved from a place that cannot be restored";

/// What to take back.
#[derive(Clone, Debug, Default)]
pub struct Undo {
    /// What came up to this event stays.
    pub to: u64,
    /// In place of `to`: just the latest undo, and what came after it.
    pub redo: bool,
    /// Also what changed beside a background job or in a crash, which may be the user's own work.
    pub unsure_too: bool,
    /// Where the user is. If the run was merged into this folder, that is what is taken back.
    pub here: PathBuf,
    /// Whether `here` is where the run's project is now, after a move.
    pub has_moved: bool,
}

/// What an undo or a merge would do. It holds the run's lease, and has changed nothing yet.
pub struct Plan {
    /// Where.
    pub folder: String,
    /// What would change there.
    pub changes: Vec<Change>,
    /// Paths that keep what they have, each with the reason: mostly that someone else changed it too.
    pub conflicts: Vec<(PathBuf, String)>,
    /// Changes to what snapshots leave out, from the state that is wanted to the one that stays.
    pub uncovered: Vec<Change>,
    /// Changes that stay because they may be the user's.
    pub unsure: Vec<PathBuf>,
    /// What else the run did that stays done, in words.
    pub beyond: Vec<String>,
    /// The workspace as a crash left it, which the log lacks.
    gap: Option<ObjectId>,
    purpose: Purpose,
    trees: (ObjectId, ObjectId),
    log: Arc<dyn Log>,
    recorder: Recorder,
}

/// What came of a plan.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The event that records it; `None` if there was nothing to change.
    pub seq: Option<u64>,
    /// The changes that could not be made.
    pub failed: Vec<(PathBuf, io::Error)>,
}

impl Plan {
    /// Plans to take back a run's changes, and nobody else's.
    pub fn undo(log: Arc<dyn Log>, run: RunId, undo: &Undo) -> Result<Self, Error> {
        let (recorder, records) = Recorder::open(log.clone(), run)?;
        let mut timeline = timeline(run, &records)?;
        let last = recorder.mission().seq();
        if undo.to > last {
            return Err(Error::Usage(format!("run {run} has only {last} events")));
        }
        let here = real_folder(&undo.here)?;
        if timeline.merges(&here).next().is_some() {
            let is_unmerge =
                |it: &&Moment| matches!(it.author, Author::Restoration(Purpose::Unmerge { .. }, _));
            let to = undo.bound(timeline.merges(&here).rfind(is_unmerge))?;
            let edits = timeline.unmerging(to, &here);
            return Self::new(log, recorder, here, Purpose::Unmerge { to }, &edits);
        }

        let place = &recorder.mission().settings().place;
        if place.copy_of.is_some() {
            return Err(Error::Usage(format!(
                "run {run} is a dry run, and was not merged into {here}"
            )));
        }
        let folder = if undo.has_moved { here } else { place.workspace.clone() };
        if real_folder(folder.as_ref()).ok().as_ref() != Some(&folder) {
            return Err(Error::Usage(format!(
                "run {run} worked in {folder}, which is no longer there; give --cwd DIR if it has moved"
            )));
        }
        let is_undo =
            |it: &&Moment| matches!(it.author, Author::Restoration(Purpose::Undo { .. }, _));
        let to = undo.bound(timeline.own().iter().rfind(is_undo))?;
        let archive = archive(&*log)?;
        let now = |deposit: &dyn Deposit| {
            let tree =
                Tracker::new(folder.clone().into()).snapshot(deposit, &AtomicBool::new(false))?;
            Ok((tree, vec![tree]))
        };
        let gap = timeline.has_gap().then(|| keeping(archive, run, now)).transpose()?;
        gap.inspect(|now| timeline.fill_gap(last, *now));

        let unsure = timeline
            .own()
            .iter()
            .filter(|it| it.seq > to && it.author == Author::Unsure && !undo.unsure_too);
        let unsure =
            flynn_tree::touched(archive, &unsure.filter_map(Moment::forward).collect::<Vec<_>>())?;
        let edits = timeline.undoing(to, undo.unsure_too);
        let plan = Self::new(log.clone(), recorder, folder, Purpose::Undo { to }, &edits)?;
        let beyond = flynn_replay::beyond_files(&records, to);
        Ok(Self { unsure: unsure.into_iter().collect(), beyond, gap, ..plan })
    }

    /// Plans to bring all that changed in a dry run's or a fork's folder into `into`.
    pub fn merge(log: Arc<dyn Log>, run: RunId, into: &Path) -> Result<Self, Error> {
        let (recorder, records) = Recorder::open(log.clone(), run)?;
        let (timeline, folder) = (timeline(run, &records)?, real_folder(into)?);
        if folder == recorder.mission().settings().place.workspace {
            return Err(Error::Usage(format!(
                "run {run} worked in this very folder, so its changes are here already"
            )));
        }
        let last = keeping(archive(&*log)?, run, |deposit| {
            timeline.tree_at(deposit, u64::MAX).map(|tree| (tree, Vec::from_iter(tree)))
        })?;
        let span = timeline.span().map(|(first, _)| first).zip(last);
        let edits: Vec<Edit> =
            span.map(|(from, to)| Edit { from, to, only: None }).into_iter().collect();
        Self::new(log.clone(), recorder, folder, Purpose::Merge, &edits)
    }

    /// Records the plan, and then carries it out. A file that has changed since is left alone.
    pub fn apply(&mut self) -> Result<Outcome, Error> {
        if self.changes.is_empty() {
            return Ok(Outcome::default());
        }
        let archive = archive(&*self.log)?;
        let _lock =
            archive.try_lock(&self.folder)?.ok_or_else(|| Error::Busy(self.folder.clone()))?;
        self.gap.map(|tree| self.recorder.fill_gap(tree.to_string())).transpose()?;
        let (before, after) = (self.trees.0.to_string(), self.trees.1.to_string());
        self.recorder.restore(Restoration {
            purpose: self.purpose,
            folder: self.folder.clone(),
            before,
            after,
        })?;
        let failed = flynn_workspace::apply(self.folder.as_ref(), archive, &self.changes)?;
        Ok(Outcome { seq: Some(self.recorder.mission().seq()), failed })
    }

    /// Both the files as they are and as they would be are kept, so that it can be undone in turn.
    fn new(
        log: Arc<dyn Log>,
        recorder: Recorder,
        folder: String,
        purpose: Purpose,
        edits: &[Edit],
    ) -> Result<Self, Error> {
        let (trees, merged, stranded) = keeping(archive(&*log)?, recorder.run(), |deposit| {
            let paths = flynn_tree::touched(deposit, edits)?;
            let now = flynn_workspace::capture(folder.as_ref(), &paths, deposit)?;
            let (merged, stranded) = stranded::merge(deposit, now, edits)?;
            let trees = (now, merged.tree);
            Ok(((trees, merged, stranded), vec![trees.0, trees.1]))
        })?;
        let mut conflicts: Vec<_> =
            merged.conflicts.into_iter().map(|(path, why)| (path, why.to_string())).collect();
        conflicts.extend(stranded.into_iter().map(|path| (path, STRANDED.into())));
        conflicts.sort();
        Ok(Self {
            changes: flynn_tree::changes(archive(&*log)?, trees.0, trees.1)?,
            conflicts,
            uncovered: merged.uncovered,
            unsure: Vec::new(),
            beyond: Vec::new(),
            gap: None,
            folder,
            purpose,
            trees,
            log,
            recorder,
        })
    }
}

impl Undo {
    fn bound(&self, latest_undo: Option<&Moment>) -> Result<u64, Error> {
        match (self.redo, latest_undo) {
            (false, _) => Ok(self.to),
            (true, Some(undo)) => Ok(undo.seq - 1),
            (true, None) => Err(Error::Usage("nothing of this run has been undone here".into())),
        }
    }
}

fn timeline(run: RunId, records: &[Record]) -> Result<Timeline, Error> {
    let timeline = Timeline::of(records)?;
    timeline.span().ok_or(Error::NoSnapshot(run))?;
    Ok(timeline)
}
