//! Merging path by path can lose text that a run moved: its new place is taken back, and its old one
//! cannot be restored. Files that hold such text are left as they are.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flynn_tree::{Change, Deposit, Edit, Merged, Node, ObjectId, Objects, Omission, Result};

/// Like [`flynn_tree::merge`], and also gives the files that were left for that reason.
pub(crate) fn merge(
    deposit: &dyn Deposit,
    onto: ObjectId,
    edits: &[Edit],
) -> Result<(Merged, BTreeSet<PathBuf>)> {
    let mut merged = flynn_tree::merge(deposit, onto, edits)?;
    let mut left = BTreeSet::new();
    if merged.conflicts.is_empty() && !merged.uncovered.iter().any(cannot_come_back) {
        return Ok((merged, left));
    }
    // A file that is left is one more place that is not restored, and can strand another.
    loop {
        let mut more = &stranded(deposit, onto, edits, &merged, &left)? - &left;
        if more.is_empty() {
            return Ok((merged, left));
        }
        left.append(&mut more);
        let narrow = |edit: &Edit| {
            let mut paths = flynn_tree::touched(deposit, std::slice::from_ref(edit))?;
            paths.retain(|path| !left.contains(path));
            Ok(Edit { from: edit.from, to: edit.to, only: Some(paths.into_iter().collect()) })
        };
        let narrowed: Vec<Edit> = edits.iter().map(narrow).collect::<Result<_>>()?;
        merged = flynn_tree::merge(deposit, onto, &narrowed)?;
    }
}

fn stranded(
    objects: &dyn Objects,
    onto: ObjectId,
    edits: &[Edit],
    merged: &Merged,
    left: &BTreeSet<PathBuf>,
) -> Result<BTreeSet<PathBuf>> {
    let conflicts = merged.conflicts.iter().map(|(path, _)| path).chain(left);
    let conflicts: BTreeSet<_> = conflicts.map(PathBuf::as_path).collect();
    let (mut unrestored, mut suspect) = (BTreeSet::new(), BTreeSet::new());
    for edit in edits {
        let changes = flynn_tree::changes(objects, edit.from, edit.to)?;
        // What left the uncovered place may be in any file that the same call made.
        if changes.iter().any(cannot_come_back) {
            suspect
                .extend(changes.iter().filter(|it| it.after.is_none()).map(|it| it.path.clone()));
        }
        for change in
            changes.iter().filter(|it| it.path.ancestors().any(|path| conflicts.contains(path)))
        {
            unrestored.extend(&lines(objects, &change.after)? - &lines(objects, &change.before)?);
        }
    }

    let planned = flynn_tree::changes(objects, onto, merged.tree)?;
    for change in &planned {
        lines(objects, &change.after)?.iter().for_each(|line| _ = unrestored.remove(line));
    }
    let mut stranded = BTreeSet::new();
    for Change { path, before, .. } in planned {
        let is_file = matches!(before, Some(Node::File { .. }));
        if is_file
            && (suspect.contains(&path) || !lines(objects, &before)?.is_disjoint(&unrestored))
        {
            stranded.insert(path);
        }
    }
    Ok(stranded)
}

/// Whether it would bring back something that no snapshot holds and no build makes again.
fn cannot_come_back(change: &Change) -> bool {
    let is_lost = matches!(
        change.after,
        Some(Node::Omitted(Omission::TooLarge | Omission::OverLimit | Omission::Unreadable))
    );
    change.before.is_none() && is_lost
}

/// The digests of a file's lines, less those that any file could have, and of the whole.
fn lines(objects: &dyn Objects, node: &Option<Node>) -> Result<BTreeSet<ObjectId>> {
    let Some(Node::File { content: whole, size: 1.., .. }) = node else {
        return Ok(BTreeSet::new());
    };
    let content = objects.get(*whole)?;
    let says_something =
        |line: &&[u8]| line.iter().any(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric());
    let lines = content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(says_something);
    Ok(lines.map(ObjectId::of).chain([*whole]).collect())
}
