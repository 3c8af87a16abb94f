//! Playing edits onto a tree that has moved on: both undo and bringing a fork home.

mod entry;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use entry::Conflict;
use entry::{Outcome, merge_entry};

use crate::draft::{Draft, Found};
use crate::{Change, Deposit, Edit, Node, ObjectId, Result};

/// What came of a [`merge`]. Both lists are sorted by path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merged {
    /// The result.
    pub tree: ObjectId,
    /// Each keeps what it had when the conflict arose; later edits passed it by.
    pub conflicts: Vec<(PathBuf, Conflict)>,
    /// The changes that were not made, because an edit's own trees omit one side of them.
    pub uncovered: Vec<Change>,
}

/// Plays the edits, in order, onto `onto`, each three-way. Nothing in `onto` that the edits did not
/// put there is lost. `onto` need hold no more than the paths that are [`touched`](crate::touched).
pub fn merge(deposit: &dyn Deposit, onto: ObjectId, edits: &[Edit]) -> Result<Merged> {
    let mut merger = Merger {
        deposit,
        ours: Draft::new(deposit, onto),
        conflicts: BTreeMap::new(),
        uncovered: BTreeMap::new(),
        unwanted: BTreeSet::new(),
    };
    edits.iter().try_for_each(|edit| merger.play(edit))?;
    merger.finish()
}

struct Merger<'a> {
    deposit: &'a dyn Deposit,
    ours: Draft<'a>,
    conflicts: BTreeMap<PathBuf, Conflict>,
    uncovered: BTreeMap<PathBuf, Change>,
    /// Folders that are there only for what they hold, and go if they end up empty.
    unwanted: BTreeSet<PathBuf>,
}

impl Merger<'_> {
    fn play(&mut self, edit: &Edit) -> Result<()> {
        let mut theirs = Draft::new(self.deposit, edit.to);
        // A folder is emptied before it goes, and made before it is filled.
        let (leaving, rest): (Vec<_>, Vec<_>) =
            edit.changes(self.deposit)?.into_iter().partition(|change| {
                change.before.is_some() && !matches!(change.after, Some(Node::Folder { .. }))
            });
        for change in leaving.into_iter().rev().chain(rest) {
            if !change.is_covered() {
                self.note_uncovered(change);
            } else if !self.conflicts.contains_key(&change.path)
                && let Err(conflict) = self.make(&change, &mut theirs)?
            {
                self.conflicts.insert(change.path, conflict);
            }
        }
        Ok(())
    }

    fn make(&mut self, change: &Change, theirs: &mut Draft<'_>) -> Result<Outcome<()>> {
        let Change { path, before, after } = change;
        let (ours, missing) = match self.ours.find(path)? {
            Found::At(node) => (node, None),
            Found::Above(missing, None) => (None, Some(missing)),
            Found::Above(_, Some(Node::Omitted(why))) => return Ok(Err(Conflict::Omitted(why))),
            Found::Above(above, node) => {
                let is_agreed = Node::alike(node.as_ref(), theirs.get(above)?.as_ref());
                return Ok(if is_agreed { Ok(()) } else { Err(Conflict::Parent) });
            }
        };
        self.unwanted.remove(path);
        if Node::alike(ours.as_ref(), after.as_ref()) {
            return Ok(Ok(()));
        }
        if let (Some(Node::Folder { .. }), Some(Node::Folder { listing, .. })) = (before, &ours)
            && !matches!(after, Some(Node::Folder { .. }))
            && !self.ours.is_empty(path, *listing)?
        {
            if after.is_some() {
                return Ok(Err(Conflict::NotEmpty));
            }
            self.unwanted.insert(path.clone());
            return Ok(Ok(()));
        }
        let node = match merge_entry(self.deposit, change, ours.as_ref())? {
            Ok(node) => node,
            Err(conflict) => return Ok(Err(conflict)),
        };
        if let Some(missing) = missing
            && let Err(conflict) = self.make_parents(path, missing, theirs)?
        {
            return Ok(Err(conflict));
        }
        self.ours.set(path, node).map(Ok)
    }

    /// Makes the folders from `missing` down to the one that holds `path`, as the edit has them.
    fn make_parents(
        &mut self,
        path: &Path,
        missing: &Path,
        theirs: &mut Draft<'_>,
    ) -> Result<Outcome<()>> {
        let parents: Vec<_> =
            path.ancestors().skip(1).take_while(|parent| parent.starts_with(missing)).collect();
        if parents.iter().any(|parent| self.conflicts.contains_key(*parent)) {
            return Ok(Err(Conflict::Parent));
        }
        for parent in parents.into_iter().rev() {
            self.ours.set(parent, theirs.get(parent)?)?;
            self.unwanted.insert(parent.into());
        }
        Ok(Ok(()))
    }

    fn note_uncovered(&mut self, mut change: Change) {
        // One with equal sides is a write that the trees cannot show, so it cancels nothing.
        let can_cancel = !change.is_void();
        if let Some(earlier) = self.uncovered.remove(&change.path) {
            change.before = earlier.before;
        }
        if !(can_cancel && change.is_void()) {
            self.uncovered.insert(change.path.clone(), change);
        }
    }

    fn finish(mut self) -> Result<Merged> {
        for path in self.unwanted.iter().rev().filter(|it| !self.conflicts.contains_key(*it)) {
            if let Some(Node::Folder { listing, .. }) = self.ours.get(path)?
                && self.ours.is_empty(path, listing)?
            {
                self.ours.set(path, None)?;
            }
        }
        Ok(Merged {
            tree: self.ours.save(self.deposit)?,
            conflicts: self.conflicts.into_iter().collect(),
            uncovered: self.uncovered.into_values().collect(),
        })
    }
}
