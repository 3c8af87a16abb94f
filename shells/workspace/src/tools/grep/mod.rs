//! `grep`: matching lines, searched on several threads and reported in path order.

mod file;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_core::ToolOutput;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use serde::Deserialize;

use super::earliest::Earliest;
use super::scope::{NO_FILES, Scope, empty_note};
use super::{Outcome, proceed};
use crate::disk::folder::open_file;
use crate::disk::walk::{Entry, Skipped};
use crate::page::{Page, excerpt};
use file::{FileSearcher, Finding, Gap};

const NO_MATCHES: &str = "No matches.";
const MAX_CONTEXT_LINES: usize = 50;
const MAX_REGEX_BYTES: usize = 10 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    ignore_case: Option<bool>,
    context: Option<usize>,
}

#[derive(Debug)]
pub struct Grep {
    pub scope: Scope,
    pub pattern: String,
    matcher: RegexMatcher,
    context: usize,
}

struct Search {
    /// In path order.
    findings: Vec<(PathBuf, Finding)>,
    skipped: Skipped,
    /// What to say if there is no line to show.
    nothing: &'static str,
}

impl Grep {
    pub fn new(root: &Path, arguments: Arguments) -> Result<Self, String> {
        let Arguments { pattern, path, glob, ignore_case, context } = arguments;
        if pattern.is_empty() {
            return Err("`pattern` is empty. Give a regular expression to search for.".into());
        }
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case == Some(true))
            .multi_line(true)
            // In this order, `$` matches before a CRLF and lines still end at any LF.
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_REGEX_BYTES)
            .build(&pattern)
            .map_err(|error| {
                // The lines before the last repeat the pattern.
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!(
                    "Bad pattern: {}. It is a regular expression that matches within one line; \
                     put \\ before a literal ( [ {{ * + or ?.",
                    excerpt(cause.as_bytes(), 0, 200)
                )
            })?;
        let scope = Scope::new(root, &path.unwrap_or_default(), &glob.unwrap_or_default())?;
        Ok(Self { scope, pattern, matcher, context: context.unwrap_or(0).min(MAX_CONTEXT_LINES) })
    }

    pub fn run(self, stop: &AtomicBool) -> Outcome {
        let start = &self.scope.start;
        let search = match open_file(start.path()) {
            Ok((file, _)) => {
                let finding = self.searcher(stop).search(Ok(file), start.path());
                let findings = finding.map(|finding| (start.path().into(), finding));
                Search {
                    findings: Vec::from_iter(findings),
                    skipped: Skipped::default(),
                    nothing: NO_MATCHES,
                }
            }
            Err(error) if error.kind() == ErrorKind::IsADirectory => self.search_tree(stop)?,
            Err(error) => return Err(start.failure("search", &error)),
        };
        proceed(stop)?;
        Ok(ToolOutput::text(self.report(search)))
    }

    fn searcher<'a>(&'a self, stop: &'a AtomicBool) -> FileSearcher<'a> {
        FileSearcher::new(&self.scope, self.matcher.clone(), self.context, stop)
    }

    /// Passes over the files that come after a full page of matches.
    fn search_tree(&self, stop: &AtomicBool) -> Result<Search, String> {
        let (earliest, met_file) = (&Earliest::new(), &AtomicBool::new(false));
        let skipped = self.scope.walk(stop, || {
            let mut searcher = self.searcher(stop);
            move |entry: &Entry| {
                if entry.kind.is_file() && self.scope.selects(entry) && earliest.wants(entry.path) {
                    met_file.store(true, Ordering::Relaxed);
                    let file = entry.folder.listed_file(entry.name).map(|(file, _)| file);
                    if let Some(finding) = searcher.search(file, entry.path) {
                        earliest.add(entry.path, finding.lines.room_needed(), finding);
                    }
                }
                entry.kind.is_dir() && earliest.wants(entry.path)
            }
        })?;
        let nothing = if met_file.load(Ordering::Relaxed) { NO_MATCHES } else { NO_FILES };
        Ok(Search { findings: earliest.take().collect(), skipped, nothing })
    }

    fn report(&self, Search { findings, mut skipped, nothing }: Search) -> String {
        let mut page = Page::default();
        let (mut binary, mut partial) = (Vec::new(), Vec::new());
        for (path, Finding { lines, gap }) in findings {
            if self.context > 0 && !page.is_empty() && !lines.is_empty() {
                page.push("--");
            }
            page.append(&lines);
            if page.is_full() {
                // How far the threads got beyond this point varies, so say nothing of it.
                return page.finish([format!(
                    "More matches are not shown, from {} on. Narrow the pattern, path or glob.",
                    self.scope.shown(&path)
                )]);
            }
            match gap {
                Some(Gap::Binary) => binary.push(path),
                Some(Gap::Partial) => partial.push(path),
                Some(Gap::Unreadable) => skipped.unreadable.push(path),
                None => {}
            }
        }
        let notes = [
            page.is_empty().then(|| empty_note(nothing, &skipped)),
            self.scope.note("Binary, so not searched (the command grep -a can)", binary),
            self.scope.note("Searched only up to a NUL byte or a huge line", partial),
            self.scope.note("Could not be read", skipped.unreadable),
        ];
        page.finish(notes.into_iter().flatten())
    }
}
