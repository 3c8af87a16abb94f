//! The history of a run's files, and who made each change.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flynn_core::{Access, Event, Outcome, Place, Purpose, Record};
use flynn_tree::{Deposit, Edit, ObjectId, Result, Secrets};

use crate::words::under;

/// Who changed the files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// A call of the run.
    Call,
    /// Someone else, between calls.
    User,
    /// Either of them: a background job was running, or a call was lost in a crash.
    Unsure,
    /// An undo or a merge, in this folder. Its trees hold only the paths concerned.
    Restoration(Purpose, String),
}

/// One change to the files.
#[derive(Clone, Debug)]
pub struct Moment {
    /// The event that records it.
    pub seq: u64,
    /// Who made it.
    pub author: Author,
    /// The files before; `None` for the run's first snapshot.
    pub before: Option<ObjectId>,
    /// The files after.
    pub after: ObjectId,
    /// The paths that a file tool named. Any other change in that moment was someone else's.
    only: Option<Vec<PathBuf>>,
}

impl Moment {
    /// Whether `after` is the whole workspace.
    pub fn is_whole(&self) -> bool {
        !matches!(self.author, Author::Restoration(..))
    }

    pub(crate) fn purpose(&self) -> Option<Purpose> {
        let Author::Restoration(purpose, _) = self.author else { return None };
        Some(purpose)
    }

    pub(crate) fn is_undo_or_redo(&self) -> bool {
        self.purpose().is_some_and(Purpose::is_in_own_folder)
    }

    /// The change, to play onto other files.
    pub fn forward(&self) -> Option<Edit> {
        Some(Edit { from: self.before?, to: self.after, only: self.only.clone() })
    }

    /// The change that takes it back.
    pub fn backward(&self) -> Option<Edit> {
        Some(Edit { from: self.after, to: self.before?, only: self.only.clone() })
    }
}

/// Every snapshot that a run's events name.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    moments: Vec<Moment>,
    /// One for each ancestor, and the last for the run itself.
    stints: Vec<Stint>,
    latest: Option<ObjectId>,
    withheld: BTreeSet<String>,
    /// Whether a call that can write has begun, and no snapshot or later result accounts for it.
    unaccounted: bool,
}

/// One run's part of a timeline.
#[derive(Clone, Debug)]
struct Stint {
    /// Where its moments begin.
    from: usize,
    /// Where it worked last.
    place: Place,
}

impl Timeline {
    /// Reads it from the events.
    pub fn of(records: &[Record]) -> Result<Self> {
        let mut timeline = Self::default();
        let mut writers = BTreeSet::new();
        let mut lost = false;
        for Record { seq, event, .. } in records {
            if let Some(settings) = event.settings() {
                let from = timeline.stints.pop().map_or(0, |stint| stint.from);
                timeline.stints.push(Stint { from, place: settings.place.clone() });
            }
            let workspace = timeline.stints.last().map_or("", |stint| &stint.place.workspace);
            let (author, only) = match event {
                Event::RunForked(fork) => {
                    (timeline.latest, lost) = (None, false);
                    writers.clear();
                    timeline
                        .stints
                        .push(Stint { from: timeline.moments.len(), place: fork.place.clone() });
                    fork.tree
                        .iter()
                        .try_for_each(|tree| timeline.add(*seq, Author::User, tree, None))?;
                    continue;
                }
                Event::FilesRestored(it) => {
                    // An undo records what a crash left before it changes anything.
                    if matches!(it.purpose, Purpose::Undo { .. }) {
                        lost = false;
                        writers.clear();
                    }
                    let author = Author::Restoration(it.purpose, it.folder.clone());
                    let (before, after) = (Some(it.before.parse()?), it.after.parse()?);
                    timeline.moments.push(Moment { seq: *seq, author, before, after, only: None });
                    continue;
                }
                Event::DispatchStart { call, access: Access::Write | Access::Execute, .. } => {
                    writers.insert(*call);
                    continue;
                }
                Event::DispatchEnd { call, outcome, .. } => {
                    let wrote = writers.remove(call);
                    lost = matches!(outcome, Outcome::Lost { .. }) && (wrote || lost);
                    (Author::Call, named_paths(outcome, workspace))
                }
                Event::FilesRecorded { job_ran, .. } => (
                    if std::mem::take(&mut lost) || *job_ran {
                        Author::Unsure
                    } else {
                        Author::User
                    },
                    None,
                ),
                _ => continue,
            };
            if let Some(snapshot) = event.snapshot() {
                timeline.add(*seq, author, &snapshot.tree, only)?;
                timeline.withheld.extend(snapshot.withheld.clone());
            }
        }
        timeline.unaccounted = lost || !writers.is_empty();
        Ok(timeline)
    }

    fn add(
        &mut self,
        seq: u64,
        author: Author,
        tree: &str,
        only: Option<Vec<PathBuf>>,
    ) -> Result<()> {
        let after = tree.parse()?;
        self.moments.push(Moment { seq, author, before: self.latest.replace(after), after, only });
        Ok(())
    }

    /// All of them, from those that the run inherits.
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    /// The run's own.
    pub fn own(&self) -> &[Moment] {
        &self.moments[self.stints.last().map_or(0, |stint| stint.from)..]
    }

    /// The files that the run moved or copied secrets to.
    pub fn secrets(&self) -> Secrets {
        self.withheld.iter().collect()
    }

    /// Whether the run crashed in a call that can write, so that the log lacks what that did.
    pub fn has_gap(&self) -> bool {
        self.unaccounted
    }

    /// Fills that gap with the workspace as it is now, after event `seq`.
    pub fn fill_gap(&mut self, seq: u64, now: ObjectId) {
        let before = self.latest.replace(now);
        self.moments.push(Moment {
            seq: seq + 1,
            author: Author::Unsure,
            before,
            after: now,
            only: None,
        });
    }

    /// The files as they were at event `seq`. Before the first snapshot they are taken to be as in it.
    pub fn tree_at(&self, deposit: &dyn Deposit, seq: u64) -> Result<Option<ObjectId>> {
        let upto = &self.moments[..self.moments.partition_point(|moment| moment.seq <= seq)];
        let Some(whole) = upto.iter().rposition(Moment::is_whole) else {
            return Ok(self
                .moments
                .iter()
                .find(|moment| moment.is_whole())
                .map(|moment| moment.after));
        };
        let undos: Vec<Edit> = upto[whole..]
            .iter()
            .filter(|it| it.is_undo_or_redo())
            .filter_map(Moment::forward)
            .collect();
        Ok(Some(flynn_tree::merge(deposit, upto[whole].after, &undos)?.tree))
    }

    /// The folders of the run and its ancestors. A dry run's is the one that it copied.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.stints.iter().map(|stint| stint.place.project())
    }

    /// The files that the work began from when it last left `folder`, by a fork or for a dry run. If it
    /// was never there, that is when it left its first project.
    pub(crate) fn left(&self, folder: &str) -> Option<ObjectId> {
        let is_in_a_project = |stint: &Stint| stint.place.copy_of.is_none();
        let there = self.stints.iter().rposition(|stint| stint.place.workspace == folder);
        let first = self.stints.first().filter(|first| is_in_a_project(first)).map(|_| 0);
        let away =
            self.stints.get(there.or(first).map_or(0, |at| at + 1)).or(self.stints.last())?;
        self.moments[away.from..].iter().find(|moment| moment.is_whole()).map(|moment| moment.after)
    }

    /// The run's first snapshot and its last.
    pub fn span(&self) -> Option<(ObjectId, ObjectId)> {
        Some((self.own().iter().find(|moment| moment.is_whole())?.after, self.latest?))
    }
}

/// The paths that a file tool named, unless they are just what its snapshot shows.
fn named_paths(outcome: &Outcome, workspace: &str) -> Option<Vec<PathBuf>> {
    let Outcome::Tool(output) = outcome else { return None };
    output.changed().next()?;
    let named: Vec<&str> = output.changed().filter_map(|path| under(workspace, path)).collect();
    let seen = output.snapshot.iter().flat_map(|snapshot| &snapshot.changes);
    seen.map(|(path, _)| path).ne(&named).then(|| named.iter().map(PathBuf::from).collect())
}
