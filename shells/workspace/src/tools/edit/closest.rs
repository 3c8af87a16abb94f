//! The lines that the model probably meant, when its old text is not in the file.

use bstr::ByteSlice;

use crate::page::{Page, numbered};

/// How many lines of the old text are compared. Each costs a pass over the file.
const COMPARED_LINES: usize = 12;
const SHOWN_LINES: usize = 40;
const SHOWN_LINE_BYTES: usize = 400;
/// Below this average likeness, showing the lines would mislead.
const MIN_LIKENESS: f32 = 0.4;

pub fn hint(text: &[u8], old: &str) -> String {
    let wanted: Vec<_> = old.as_bytes().lines().collect();
    let Some(start) = best_start(text, &wanted) else {
        return "Nothing like it is there; read the file again.".into();
    };
    let actual: Vec<_> = text.lines().skip(start).take(wanted.len()).collect();
    let differing = actual.iter().zip(&wanted).position(|(actual, wanted)| actual != wanted);
    // In a long text, start near the trouble.
    let skipped = differing.unwrap_or(0).saturating_sub(SHOWN_LINES / 2);

    let mut page = Page::default();
    page.push("The closest lines, each after its number and a tab:");
    for (index, line) in actual.iter().enumerate().skip(skipped).take(SHOWN_LINES) {
        page.push(&numbered(start + index + 1, line, SHOWN_LINE_BYTES));
    }
    page.finish(differing.map(|index| {
        let only_blanks = actual[index].trim_ascii() == wanted[index].trim_ascii();
        let how = if only_blanks { ", in white space only" } else { "" };
        format!("Line {} is the first to differ{how}.", start + index + 1)
    }))
}

/// The index of the line from which the file is most like `wanted`.
fn best_start(text: &[u8], wanted: &[&[u8]]) -> Option<usize> {
    let telling = wanted.iter().map(|line| line.trim_ascii()).enumerate();
    let telling: Vec<_> = telling.filter(|(_, line)| line.len() > 1).take(COMPARED_LINES).collect();
    let mut scores = vec![0.0; text.lines().count()];
    for &(offset, line) in &telling {
        let likeness = likeness_to(line);
        for (score, candidate) in scores.iter_mut().zip(text.lines().skip(offset)) {
            *score += likeness(candidate.trim_ascii());
        }
    }
    // `max_by` takes the last of equals, and the first is wanted.
    let (start, score) = scores.iter().enumerate().rev().max_by(|a, b| f32::total_cmp(a.1, b.1))?;
    (*score > MIN_LIKENESS * telling.len() as f32).then_some(start)
}

/// Scores from 0 to 1 by the pairs of adjacent bytes in common (Dice's coefficient), in time
/// linear in the candidate's length.
fn likeness_to(line: &[u8]) -> impl Fn(&[u8]) -> f32 {
    let index = |pair: &[u8]| usize::from(pair[0]) << 8 | usize::from(pair[1]);
    let mut has_pair = vec![false; 1 << 16];
    for pair in line.windows(2) {
        has_pair[index(pair)] = true;
    }
    let pairs = line.windows(2).len();
    move |candidate| {
        let shared = candidate.windows(2).filter(|pair| has_pair[index(pair)]).count().min(pairs);
        2.0 * shared as f32 / (pairs + candidate.windows(2).len()) as f32
    }
}
