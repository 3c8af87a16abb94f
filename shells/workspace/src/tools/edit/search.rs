//! Finding the old text, as written or with tabs and spaces exchanged in its indentation.

use bstr::ByteSlice;

const TAB_WIDTHS: [usize; 4] = [2, 3, 4, 8];

/// Where the old text is, and both texts in the form that fits the file.
pub struct Found {
    pub old: String,
    pub new: String,
    /// In order, and never overlapping.
    pub starts: Vec<usize>,
    /// Another occurrence begins inside the first, as "aa" does in "aaa".
    pub overlaps: bool,
}

pub fn find(text: &[u8], old: &str, new: &str) -> Option<Found> {
    locate(text, old.into(), new.into(), false).or_else(|| find_reindented(text, old, new))
}

fn find_reindented(text: &[u8], old: &str, new: &str) -> Option<Found> {
    // One level of indentation must not match the tail of two.
    let at_line_start = old.starts_with([' ', '\t']);
    let mut readings = TAB_WIDTHS
        .map(|width| " ".repeat(width))
        .into_iter()
        .flat_map(|spaces| [(spaces.clone(), "\t".to_owned()), ("\t".to_owned(), spaces)])
        .filter_map(|(from, to)| {
            locate(text, reindent(old, &from, &to), reindent(new, &from, &to), at_line_start)
        });
    // If two tab widths both fit, either could be the one that was meant.
    let only = readings.next()?;
    readings.next().is_none().then_some(only)
}

fn locate(text: &[u8], old: String, new: String, at_line_start: bool) -> Option<Found> {
    let fits = |&start: &usize| !at_line_start || start == 0 || text[start - 1] == b'\n';
    let starts: Vec<_> = text.find_iter(&old).filter(fits).collect();
    let after = starts.first()? + 1;
    let overlaps = text[after..].find(&old).is_some_and(|at| at + 1 < old.len());
    Some(Found { old, new, starts, overlaps })
}

fn reindent(text: &str, from: &str, to: &str) -> String {
    let reindent_line = |line: &str| {
        let body = line.trim_start_matches([' ', '\t']);
        line[..line.len() - body.len()].replace(from, to) + body
    };
    text.split_inclusive('\n').map(reindent_line).collect()
}
