//! Which changes an undo, a redo, a merge or a diff is made of.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flynn_core::Purpose;
use flynn_tree::{Change, Deposit, Edit, ObjectId, Result};

use crate::{Author, Moment, Timeline};

/// What a run changed in all.
#[derive(Clone, Debug, Default)]
pub struct NetChanges {
    /// From its last snapshot with its own work taken back, to that snapshot. Secrets are marked private.
    pub changes: Vec<Change>,
    /// Paths whose change may hold the user's edits too.
    pub mixed: BTreeSet<PathBuf>,
}

impl Timeline {
    /// What takes back the run's own changes after event `to`, the newest first, and the changes
    /// that stay because they may be the user's. Earlier undos are taken back with the rest, so
    /// undoing twice changes nothing, and a conflict is tried again.
    pub fn undoing(&self, to: u64, unsure_too: bool) -> (Vec<Edit>, Vec<Edit>) {
        let asked = standing_undos(self.own().iter().filter(|it| it.is_undo_or_redo()));
        // What the user has once claimed for the run stays the run's.
        let is_claimed = |moment: &Moment| {
            let claims = |undo: &&Moment| matches!(undo.purpose(), Some(Purpose::Undo { to, unsure_too: true }) if (to..undo.seq).contains(&(moment.seq - 1)));
            unsure_too || asked.iter().any(claims)
        };
        let later = self.own().iter().filter(|moment| moment.seq > to);
        let (taken, kept): (Vec<_>, Vec<_>) = later
            .filter(|it| it.author != Author::User && (it.is_whole() || it.is_undo_or_redo()))
            .partition(|it| it.author != Author::Unsure || is_claimed(it));
        (backwards(taken), kept.into_iter().filter_map(Moment::forward).collect())
    }

    /// What takes back all that merges brought into `folder` after event `to`.
    pub fn unmerging(&self, to: u64, folder: &str) -> Vec<Edit> {
        backwards(self.merges(folder).filter(|moment| moment.seq > to).collect())
    }

    /// What takes back the latest undo that still stands: in the run's own folder, or of a merge into another.
    pub fn redoing(&self, merged_into: Option<&str>) -> Option<Edit> {
        let mut standing = match merged_into {
            Some(folder) => standing_undos(self.merges(folder)),
            None => standing_undos(self.own().iter().filter(|it| it.is_undo_or_redo())),
        };
        standing.pop()?.backward()
    }

    /// The folders that the run has been merged into.
    pub fn merged_into(&self) -> impl Iterator<Item = &str> {
        self.own().iter().filter_map(|moment| match &moment.author {
            Author::Restoration(Purpose::Merge, folder) => Some(folder.as_str()),
            _ => None,
        })
    }

    /// What brings the run's folder, which now has `last`, into `folder`. Earlier merges are taken
    /// back first, so that what the run has dropped since then goes too.
    pub fn merging(&self, folder: &str, last: ObjectId) -> Vec<Edit> {
        let forward = self.left(folder).map(|from| Edit { from, to: last, only: None });
        self.unmerging(0, folder).into_iter().chain(forward).collect()
    }

    /// What the run changed, without the user's edits where the two can be told apart.
    pub fn net_changes(&self, deposit: &dyn Deposit) -> Result<NetChanges> {
        let Some((first, last)) = self.span() else { return Ok(NetChanges::default()) };
        let ended = self.own().iter().rposition(Moment::is_whole).map_or(0, |at| at + 1);
        let made = self.own()[..ended]
            .iter()
            .filter(|it| it.author != Author::User && (it.is_whole() || it.is_undo_or_redo()));
        let unsure: Vec<Edit> = made
            .clone()
            .filter(|it| it.author == Author::Unsure)
            .filter_map(Moment::forward)
            .collect();
        let without = flynn_tree::merge(deposit, last, &backwards(made.collect()))?;
        let mut mixed: BTreeSet<PathBuf> =
            without.conflicts.into_iter().map(|(path, _)| path).collect();

        let all = flynn_tree::changes(deposit, first, last)?;
        let mut secrets = self.secrets();
        secrets.learn(&all);
        let mut changes = flynn_tree::changes(deposit, without.tree, last)?;
        changes.retain(|change| !mixed.contains(&change.path));
        changes.extend(all.into_iter().filter(|change| mixed.contains(&change.path)));
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        secrets.hide(&mut changes);
        mixed.append(&mut flynn_tree::touched(deposit, &unsure)?);
        Ok(NetChanges { changes, mixed })
    }

    /// The merges into `folder`, and their undoing and redoing.
    fn merges(&self, folder: &str) -> impl Iterator<Item = &Moment> {
        let is_there =
            move |it: &&Moment| matches!(&it.author, Author::Restoration(_, at) if at == folder);
        self.own().iter().filter(|it| !it.is_undo_or_redo()).filter(is_there)
    }
}

/// The undos among `moments` that no redo has taken back, the oldest first.
fn standing_undos<'a>(moments: impl Iterator<Item = &'a Moment>) -> Vec<&'a Moment> {
    let mut standing = Vec::new();
    for moment in moments {
        match moment.purpose() {
            Some(Purpose::Undo { .. } | Purpose::Unmerge { .. }) => standing.push(moment),
            Some(Purpose::Redo | Purpose::Remerge) => _ = standing.pop(),
            Some(Purpose::Merge) | None => standing.clear(),
        }
    }
    standing
}

/// Changes that follow one another directly are taken back as one, so that a file which the run wrote
/// a thousand times is merged once.
fn backwards(moments: Vec<&Moment>) -> Vec<Edit> {
    let mut edits: Vec<Edit> = moments.into_iter().rev().filter_map(Moment::backward).collect();
    edits.dedup_by(|earlier, later| {
        let joins = later.to == earlier.from && later.only.is_none() && earlier.only.is_none();
        if joins {
            later.to = earlier.to;
        }
        joins
    });
    edits
}
