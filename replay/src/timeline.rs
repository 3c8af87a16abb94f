//! The history of a run's files, and who made each change.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flynn_core::{Access, Event, Outcome, Purpose, Record};
use flynn_tree::{Change, Deposit, Edit, ObjectId, Result};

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

    fn is_undo(&self) -> bool {
        matches!(self.author, Author::Restoration(Purpose::Undo { .. }, _))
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
    /// Where the run's own begin among them.
    own_from: usize,
    latest: Option<ObjectId>,
    /// Whether a call that can write has begun, and no snapshot or later result accounts for it.
    unaccounted: bool,
}

impl Timeline {
    /// Reads it from the events.
    pub fn of(records: &[Record]) -> Result<Self> {
        let (mut timeline, mut workspace) = (Self::default(), "");
        let mut writers = BTreeSet::new();
        let mut lost = false;
        for Record { seq, event, .. } in records {
            workspace = event.settings().map_or(workspace, |settings| &settings.place.workspace);
            let (author, only) = match event {
                Event::RunForked(fork) => {
                    (workspace, lost) = (&fork.place.workspace, false);
                    writers.clear();
                    (timeline.own_from, timeline.latest) = (timeline.moments.len(), None);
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
        &self.moments[self.own_from..]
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
        let undos: Vec<Edit> =
            upto[whole..].iter().filter(|it| it.is_undo()).filter_map(Moment::forward).collect();
        Ok(Some(flynn_tree::merge(deposit, upto[whole].after, &undos)?.tree))
    }

    /// What takes back the run's own changes after event `to`, the newest first. An earlier undo is
    /// one of them, so undoing twice changes nothing, and undoing to just before an undo redoes.
    pub fn undoing(&self, to: u64, unsure_too: bool) -> Vec<Edit> {
        let is_the_run_s = |it: &&Moment| {
            it.author == Author::Call || it.is_undo() || (unsure_too && it.author == Author::Unsure)
        };
        backwards(self.own().iter().filter(|moment| moment.seq > to).filter(is_the_run_s))
    }

    /// The same for what merges brought into `folder`.
    pub fn unmerging(&self, to: u64, folder: &str) -> Vec<Edit> {
        backwards(self.merges(folder).filter(|moment| moment.seq > to))
    }

    /// The merges into `folder`, and their undoing.
    pub fn merges(&self, folder: &str) -> impl DoubleEndedIterator<Item = &Moment> {
        let is_there = move |it: &&Moment| matches!(&it.author, Author::Restoration(_, at) if at == folder && !it.is_undo());
        self.own().iter().filter(is_there)
    }

    /// The run's first snapshot and its last.
    pub fn span(&self) -> Option<(ObjectId, ObjectId)> {
        Some((self.own().iter().find(|moment| moment.is_whole())?.after, self.latest?))
    }

    /// What the run changed in all, without the user's edits: from its last snapshot with its own work
    /// taken back, to that snapshot. Where the two cannot be told apart, a file has both, and is also
    /// in the second list.
    pub fn net_changes(&self, deposit: &dyn Deposit) -> Result<(Vec<Change>, Vec<PathBuf>)> {
        let Some((first, last)) = self.span() else { return Ok(Default::default()) };
        let ended = self.own().iter().rposition(Moment::is_whole).map_or(0, |at| at + 1);
        let made = self.own()[..ended]
            .iter()
            .filter(|it| it.author != Author::User && (it.is_whole() || it.is_undo()));
        let without = flynn_tree::merge(deposit, last, &backwards(made))?;
        let mut changes = flynn_tree::changes(deposit, without.tree, last)?;
        let mixed: Vec<PathBuf> = without.conflicts.into_iter().map(|(path, _)| path).collect();
        if !mixed.is_empty() {
            let paths: BTreeSet<&PathBuf> = mixed.iter().collect();
            let is_mixed = |change: &Change| paths.contains(&change.path);
            changes.retain(|change| !is_mixed(change));
            changes.extend(flynn_tree::changes(deposit, first, last)?.into_iter().filter(is_mixed));
            changes.sort_by(|one, other| one.path.cmp(&other.path));
        }
        Ok((changes, mixed))
    }
}

/// Changes that follow one another directly are taken back as one, so that a file which the run wrote
/// a thousand times is merged once.
fn backwards<'a>(moments: impl DoubleEndedIterator<Item = &'a Moment>) -> Vec<Edit> {
    let mut edits: Vec<Edit> = moments.rev().filter_map(Moment::backward).collect();
    edits.dedup_by(|earlier, later| {
        let joins = later.to == earlier.from && later.only.is_none() && earlier.only.is_none();
        if joins {
            later.to = earlier.to;
        }
        joins
    });
    edits
}

/// The paths that a file tool named, unless they are just what its snapshot shows.
fn named_paths(outcome: &Outcome, workspace: &str) -> Option<Vec<PathBuf>> {
    let Outcome::Tool(output) = outcome else { return None };
    output.changed().next()?;
    let named: Vec<&str> = output.changed().filter_map(|path| under(workspace, path)).collect();
    let seen = output.snapshot.iter().flat_map(|snapshot| &snapshot.changes);
    seen.map(|(path, _)| path).ne(&named).then(|| named.iter().map(PathBuf::from).collect())
}
