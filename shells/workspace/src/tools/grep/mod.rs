//! `grep`: matching lines, searched on several threads and reported in path order.

mod file;

use std::io::ErrorKind;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use flynn_core::ToolOutput;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use serde::Deserialize;

use super::scope::{NO_FILES, Scope, empty_note};
use super::{Outcome, proceed};
use crate::disk::folder::open_file;
use crate::disk::walk::Entry;
use crate::page::{PAGE_BYTES, Page, excerpt};
use file::{FileSearcher, Finding, Gap};

const NO_MATCHES: &str = "No matches.";
const MAX_CONTEXT_LINES: usize = 50;
const MAX_REGEX_BYTES: usize = 10 << 20;
const MAX_THREADS: usize = 8;
/// Files that a thread takes at a time. Each can hold a folder open.
const BATCH_FILES: usize = 16;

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
        let report = match open_file(start.path()) {
            Ok((file, _)) => {
                let finding = self.searcher(stop).search(Ok(file), start.path());
                self.report(finding, NO_MATCHES.into(), Vec::new())
            }
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                let mut walk = self.scope.walk(stop)?;
                let files = walk.by_ref().filter(|it| it.kind.is_file() && self.scope.selects(it));
                let mut files = files.peekable();
                let nothing = if files.peek().is_some() { NO_MATCHES } else { NO_FILES };
                let findings = self.search_all(files, stop);
                self.report(findings, empty_note(nothing, &walk), walk.unreadable)
            }
            Err(error) => return Err(start.failure("search", &error)),
        };
        proceed(stop)?;
        Ok(ToolOutput::text(report))
    }

    fn searcher<'a>(&'a self, stop: &'a AtomicBool) -> FileSearcher<'a> {
        FileSearcher::new(&self.scope, self.matcher.clone(), self.context, stop)
    }

    /// The findings in the order of `files`, for at least as many as fill a page.
    ///
    /// Files are handed out in order and none is abandoned, so whenever the threads stop, what
    /// they found is complete up to some file.
    fn search_all(
        &self,
        files: impl Iterator<Item = Entry> + Send,
        stop: &AtomicBool,
    ) -> Vec<Finding> {
        let queue = Mutex::new(files.enumerate());
        let findings = Mutex::new(Vec::new());
        let found_bytes = AtomicUsize::new(0);
        let work = || {
            let mut searcher = self.searcher(stop);
            while found_bytes.load(Ordering::Relaxed) <= PAGE_BYTES {
                let batch: Vec<_> = lock(&queue).by_ref().take(BATCH_FILES).collect();
                if batch.is_empty() {
                    break;
                }
                for (position, entry) in batch {
                    let file = entry.folder.listed_file(entry.name()).map(|(file, _)| file);
                    if let Some(finding) = searcher.search(file, &entry.path) {
                        found_bytes.fetch_add(finding.lines.len(), Ordering::Relaxed);
                        lock(&findings).push((position, finding));
                    }
                }
            }
        };
        thread::scope(|threads| {
            for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
                // If a thread cannot be had, the others do its share.
                _ = thread::Builder::new().spawn_scoped(threads, work);
            }
            work();
        });
        let mut findings = std::mem::take(&mut *lock(&findings));
        findings.sort_unstable_by_key(|(position, _)| *position);
        findings.into_iter().map(|(_, finding)| finding).collect()
    }

    fn report(
        &self,
        findings: impl IntoIterator<Item = Finding>,
        if_empty: String,
        mut unreadable: Vec<PathBuf>,
    ) -> String {
        let mut page = Page::default();
        let (mut binary, mut partial) = (Vec::new(), Vec::new());
        for Finding { path, lines, gap } in findings {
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
                Some(Gap::Unreadable) => unreadable.push(path),
                None => {}
            }
        }
        let notes = [
            page.is_empty().then_some(if_empty),
            self.scope.note("Binary, so not searched (the command grep -a can)", &binary),
            self.scope.note("Searched only up to a NUL byte or a huge line", &partial),
            self.scope.note("Could not be read", &unreadable),
        ];
        page.finish(notes.into_iter().flatten())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
