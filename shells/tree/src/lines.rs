//! Where two texts differ, by lines, in bounded time.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The most lines, of both texts together, that a patch or a merge searches for matches.
pub const MOST_SEARCHED: usize = 200_000;

/// Lines of the old text, and those of the new that take their place.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// A NUL near the start, as for git.
pub fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].contains(&0)
}

/// Each line keeps its ending.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// In order, with unchanged lines between them. If more than `most_searched` lines lie between the
/// first difference and the last, they are one hunk: coarse, but right.
pub fn hunks(old: &[&[u8]], new: &[&[u8]], most_searched: usize) -> Vec<Hunk> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    if old.len() + new.len() > most_searched {
        return vec![Hunk { old: start..start + old.len(), new: start..start + new.len() }];
    }

    // Numbers compare in the same time however long their lines are.
    let mut numbers = HashMap::new();
    let [old, new] = [old, new].map(|lines| {
        let number = |line| {
            let next = numbers.len();
            *numbers.entry(line).or_insert(next)
        };
        lines.iter().map(number).collect::<Vec<_>>()
    });
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old_at, mut new_at) = (start, start);
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let old = old_at..old_at + step.old_range().len();
        let new = new_at..new_at + step.new_range().len();
        (old_at, new_at) = (old.end, new.end);
        match hunks.last_mut() {
            _ if step.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == old.start => {
                (last.old.end, last.new.end) = (old.end, new.end);
            }
            _ => hunks.push(Hunk { old, new }),
        }
    }
    hunks
}
