//! Merging two sets of changes to one text.

use crate::lines::{MOST_SEARCHED, hunks, split};

/// `None` if they overlap. Changes to neighbouring lines do not; two insertions at one place do.
pub fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let (base, sides) = (split(base), [split(ours), split(theirs)]);
    let mut edits = Vec::new();
    for side in &sides {
        let hunks = hunks(&base, side, MOST_SEARCHED).into_iter();
        edits.extend(hunks.map(|hunk| (hunk.old, &side[hunk.new])));
    }
    edits.sort_by_key(|(old, _)| (old.start, old.end));
    edits.dedup();

    let mut merged: Vec<&[u8]> = Vec::new();
    let mut previous = None;
    let mut done = 0;
    for (old, new) in &edits {
        if old.start < done || previous == Some(old) {
            return None;
        }
        merged.extend(&base[done..old.start]);
        merged.extend(*new);
        (previous, done) = (Some(old), old.end);
    }
    merged.extend(&base[done..]);
    // A last line with no newline must stay last, or the next would run into it.
    merged.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| merged.concat())
}
