//! Searching one file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use crate::disk::content::{BINARY_PROBE_BYTES, MAX_FILE_BYTES};
use crate::page::{Page, excerpt, without_line_end};
use crate::tools::scope::Scope;

const LINE_BYTES: usize = 500;
/// How much of a long line is shown ahead of its first match.
const LEAD_BYTES: usize = 100;

/// What there is to say about a file.
pub struct Finding {
    pub lines: Page,
    pub gap: Option<Gap>,
}

/// Why a file was not searched to its end.
pub enum Gap {
    Binary,
    Partial,
    Unreadable,
}

pub struct FileSearcher<'a> {
    scope: &'a Scope,
    matcher: RegexMatcher,
    searcher: Searcher,
    stop: &'a AtomicBool,
}

impl<'a> FileSearcher<'a> {
    pub fn new(
        scope: &'a Scope,
        matcher: RegexMatcher,
        context: usize,
        stop: &'a AtomicBool,
    ) -> Self {
        let searcher = SearcherBuilder::new()
            .before_context(context)
            .after_context(context)
            .heap_limit(Some(MAX_FILE_BYTES))
            .build();
        Self { scope, matcher, searcher, stop }
    }

    /// `None` if the file was searched in full and nothing matched.
    pub fn search(&mut self, file: io::Result<File>, path: &Path) -> Option<Finding> {
        let Self { scope, matcher, searcher, stop } = self;
        let mut printer = Printer { scope, matcher, path, shown: None, lines: Page::default() };
        let gap = file.map_or(Some(Gap::Unreadable), |file| {
            let mut text = UpToNul { file, stop, length: 0, met_nul: false };
            let failed = searcher.search_reader(&*matcher, &mut text, &mut printer).is_err();
            if text.met_nul && text.length < BINARY_PROBE_BYTES {
                printer.lines = Page::default();
                Some(Gap::Binary)
            } else if failed && text.length == 0 {
                Some(Gap::Unreadable)
            } else {
                (failed || text.met_nul).then_some(Gap::Partial)
            }
        });
        let lines = printer.lines;
        (gap.is_some() || !lines.is_empty()).then_some(Finding { lines, gap })
    }
}

/// A file that ends at its first NUL. The searcher's own detection drops a whole buffer there,
/// and the buffer's size depends on which files the thread happened to search before.
struct UpToNul<'a> {
    file: File,
    stop: &'a AtomicBool,
    length: usize,
    met_nul: bool,
}

impl Read for UpToNul<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.met_nul || self.stop.load(Ordering::Relaxed) {
            return Ok(0);
        }
        let filled = self.file.read(buffer)?;
        let nul = buffer[..filled].find_byte(0);
        self.met_nul = nul.is_some();
        self.length += nul.unwrap_or(filled);
        Ok(nul.unwrap_or(filled))
    }
}

/// Writes lines as ripgrep does, and ends the search once they fill a page.
struct Printer<'a> {
    scope: &'a Scope,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    shown: Option<String>,
    lines: Page,
}

impl Printer<'_> {
    fn print(&mut self, separator: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        let line = without_line_end(line);
        let first_match =
            (line.len() > LINE_BYTES).then(|| self.matcher.find(line).ok()?).flatten();
        let start = first_match.map_or(0, |found| found.start().saturating_sub(LEAD_BYTES));
        let text = excerpt(line, start, LINE_BYTES);
        let path = self.shown.get_or_insert_with(|| self.scope.shown(self.path));
        let number = number.unwrap_or_default();
        Ok(self.lines.push(&format!("{path}{separator}{number}{separator}{text}")))
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.print(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.print('-', context.line_number(), context.bytes())
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        Ok(self.lines.push("--"))
    }
}
