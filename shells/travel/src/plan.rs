//! What an undo or a merge would change in a folder, and changing it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use flynn_agent::{Recorder, archive, denied};
use flynn_core::{Purpose, Restoration};
use flynn_driver::Log;
use flynn_tree::{Change, Edit, ObjectId};

use crate::{Error, stranded};

const STRANDED: &str = "it may hold what was moved from a place that cannot be restored";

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
    pub(crate) gap: Option<ObjectId>,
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
    pub(crate) fn new(
        log: Arc<dyn Log>,
        recorder: Recorder,
        folder: String,
        purpose: Purpose,
        edits: &[Edit],
    ) -> Result<Self, Error> {
        let (trees, merged, stranded) =
            archive(&*log)?.keeping(&recorder.run().to_string(), |deposit| {
                let paths = flynn_tree::touched(deposit, edits)?;
                let now = flynn_workspace::capture_except(
                    folder.as_ref(),
                    &paths,
                    &denied(&recorder.mission().settings().rules),
                    deposit,
                )?;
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
