//! The hunks of a text file.

use std::ops::Range;

use crate::lines::{hunks, split};

const CONTEXT_LINES: usize = 3;

/// Writes `labels` and the hunks, or nothing if there are none.
pub fn write(out: &mut Vec<u8>, labels: &str, old: &[u8], new: &[u8], most_searched: usize) {
    let (old, new) = (split(old), split(new));
    let hunks = hunks(&old, &new, most_searched);
    if !hunks.is_empty() {
        out.extend(labels.bytes());
    }
    for group in hunks.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let lead = first.old.start.min(CONTEXT_LINES);
        let trail = (old.len() - last.old.end).min(CONTEXT_LINES);
        let old_span = span(first.old.start - lead..last.old.end + trail);
        let new_span = span(first.new.start - lead..last.new.end + trail);
        out.extend(format!("@@ -{old_span} +{new_span} @@\n").bytes());
        let mut done = first.old.start - lead;
        for hunk in group {
            write_lines(out, b' ', &old[done..hunk.old.start]);
            write_lines(out, b'-', &old[hunk.old.clone()]);
            write_lines(out, b'+', &new[hunk.new.clone()]);
            done = hunk.old.end;
        }
        write_lines(out, b' ', &old[done..done + trail]);
    }
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.end),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn write_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend(*line);
        if !line.ends_with(b"\n") {
            out.extend(b"\n\\ No newline at end of file\n");
        }
    }
}
