//! The first place where two texts part, short enough to take in at a glance.

use std::ops::Range;

use flynn_replay::words::inert;
use similar::{Algorithm, DiffTag, capture_diff_slices};

const CONTEXT: usize = 2;
const MOST_SHOWN: usize = 4;
/// How far past the first difference the texts are searched for where they meet again.
const LOOKAHEAD: usize = 200;
const MOST_LETTERS: usize = 240;

/// The number of the first line that differs, and the diff there. `None` if they are the same.
pub(crate) fn first_difference<T: AsRef<str>>(old: &[T], new: &[T]) -> Option<(usize, String)> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(T::as_ref)));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let [old_rest, new_rest] = [&old, &new].map(|it| &it[start..it.len().min(start + LOOKAHEAD)]);
    let steps = capture_diff_slices(Algorithm::Myers, old_rest, new_rest);
    let last = steps.iter().take_while(|step| step.tag() != DiffTag::Equal).last()?;

    let mut shown = side(' ', &old, start.saturating_sub(CONTEXT)..start);
    shown += &side('-', old_rest, 0..last.old_range().end);
    shown += &side('+', new_rest, 0..last.new_range().end);
    Some((start + 1, shown.trim_end().into()))
}

fn side(sign: char, lines: &[&str], range: Range<usize>) -> String {
    let lines = lines.get(range).unwrap_or_default();
    let line = |line: &&str| {
        format!("{sign} {}\n", inert(&String::from_iter(line.chars().take(MOST_LETTERS))))
    };
    match lines {
        // The last is kept, since it is often how the run ends.
        [.., last] if lines.len() > MOST_SHOWN + 1 => {
            let first = String::from_iter(lines[..MOST_SHOWN - 1].iter().map(line));
            format!("{first}{sign} … {} more\n{}", lines.len() - MOST_SHOWN, line(last))
        }
        _ => lines.iter().map(line).collect(),
    }
}

/// The first file that two patches change differently, with the diff of their changes.
pub(crate) fn first_file_difference(old: &str, new: &str) -> Option<String> {
    // Context is left out: it was not the run's to write, and may have been scrubbed on one side only.
    let [old, new] = [old, new].map(|patch| {
        let mut in_header = false;
        let is_own = |line: &&str| {
            in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
            !(line.starts_with(' ')
                || in_header && (line.starts_with("--- ") || line.starts_with("+++ ")))
        };
        Vec::from_iter(patch.split('\n').filter(is_own))
    });
    let (line, diff) = first_difference(&old, &new)?;
    let file = |lines: &[&str]| {
        lines.iter().take(line).rev().find_map(|it| it.strip_prefix("diff --git ")).map(inert)
    };
    Some(format!("{}\n{diff}", file(&old).or(file(&new)).unwrap_or_default()))
}
