//! The paths that a command's output says it was refused.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const MAX_PATHS: usize = 8;
/// How far from a refusal its path is looked for, which keeps the time linear.
const REACH: usize = 1024;
/// Each lacks its first letter, which Go and node print in lower case.
const REFUSALS: [&str; 6] = [
    "ermission denied",
    "ead-only file system",
    "peration not permitted",
    "EACCES",
    "EROFS",
    "EPERM",
];
const QUOTES: [(char, char); 5] = [('\'', '\''), ('"', '"'), ('‘', '’'), ('`', '`'), ('`', '\'')];
/// What comes just before a path that has no quotes.
const LEADS: [&str; 7] = ["create ", "open ", "file ", "mkdir ", "directory ", "remove ", "to "];

/// The paths that `output` says could not be opened or written: at most 8, each as it was printed.
///
/// These are candidates, to be checked against the sandbox's policy.
pub fn refused_paths(output: &str) -> Vec<String> {
    static FINDERS: LazyLock<[Finder<'static>; 6]> = LazyLock::new(|| REFUSALS.map(Finder::new));
    let found = FINDERS.iter().flat_map(|finder| finder.find_iter(output.as_bytes()));
    let mut refusals: Vec<usize> = found.collect();
    refusals.sort_unstable();

    let mut paths: Vec<String> = Vec::new();
    for at in refusals {
        let before = &output[output.floor_char_boundary(at.saturating_sub(REACH))..at];
        let after = &output[at..output.floor_char_boundary(at + REACH)];
        for path in named(before, after.lines().next().unwrap_or_default()) {
            if !path.is_empty() && !paths.iter().any(|known| known == path) {
                paths.push(path.into());
            }
            if paths.len() == MAX_PATHS {
                return paths;
            }
        }
    }
    paths
}

fn named<'a>(before: &'a str, after: &'a str) -> Vec<&'a str> {
    let (above, before) = before.rsplit_once('\n').unwrap_or(("", before));
    let mut paths = quoted(after);
    paths.extend(quoted(before));
    if paths.is_empty() {
        paths.extend(bare(before, after));
    }
    // Cargo names the path first, and the cause some lines below.
    if paths.is_empty() && after.contains("(os error") {
        let mut lines = above.lines().rev().map(str::trim);
        let line = lines.find(|line| !matches!(*line, "" | "Caused by:")).unwrap_or_default();
        paths = quoted(line);
        if paths.is_empty() {
            paths.extend(line.split(' ').filter(|word| word.contains('/')));
        }
    }
    paths
}

fn quoted(line: &str) -> Vec<&str> {
    let (mut found, mut from) = (Vec::new(), 0);
    for (at, mark) in line.char_indices().filter(|(_, mark)| "'\"‘`".contains(*mark)) {
        // The apostrophe of "can't" opens nothing.
        if at < from || line[..at].ends_with(char::is_alphanumeric) {
            continue;
        }
        let start = at + mark.len_utf8();
        let Some(length) = line[start..].find(|close| QUOTES.contains(&(mark, close))) else {
            break;
        };
        found.push(&line[start..start + length]);
        from = start + length + 1;
    }
    found
}

/// The path of `program: cannot open PATH: refusal`, or of `refusal: PATH`.
fn bare<'a>(before: &'a str, after: &'a str) -> Option<&'a str> {
    if let Some(path) = after.split([' ', '(', ')']).find(|word| word.starts_with('/')) {
        return Some(path.trim_end_matches([':', ',']));
    }
    // tar says what it tried after the path.
    let field = before.rsplit(": ").skip(1).find(|field| !field.starts_with("Cannot "))?.trim();
    let led = || LEADS.iter().filter_map(|lead| Some(field.rfind(lead)? + lead.len())).max();
    let start = if field.starts_with('/') { None } else { field.find(" /").or_else(led) };
    Some(field[start.unwrap_or(0)..].trim_start())
}
