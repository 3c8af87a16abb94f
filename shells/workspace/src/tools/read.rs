//! `read`: numbered lines of a file.

use std::io::{self, BufRead, BufReader, Read as _};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use bstr::ByteSlice;
use flynn_core::ToolOutput;
use serde::Deserialize;

use super::{Outcome, Target, image, proceed};
use crate::disk::content::{MAX_FILE_BYTES, is_binary, split_mark};
use crate::page::{PAGE_BYTES, Page, counted, numbered, without_line_end};

const DEFAULT_LINES: usize = 2000;
const LINE_BYTES: usize = 2000;
/// A line asked for alone may fill the page, even if each byte widens into a U+FFFD.
const LONE_LINE_BYTES: usize = PAGE_BYTES / 3 - 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Debug)]
pub struct Read {
    pub target: Target,
    first: usize,
    limit: usize,
}

/// Why no more lines are shown.
enum End {
    OfFile,
    OfPage,
    EndlessLine,
}

/// The lines that were shown, and what stood out in them.
#[derive(Default)]
struct Shown {
    page: Page,
    /// The number of the last line that was shown or skipped.
    last: usize,
    has_cut_line: bool,
    has_invalid_bytes: bool,
    has_crlf: bool,
}

impl Read {
    pub fn new(root: &Path, arguments: Arguments) -> Result<Self, String> {
        Ok(Self {
            target: Target::file(root, &arguments.path)?,
            // Small models fill in 0 for an argument that they do not care about.
            first: arguments.offset.unwrap_or(1).max(1),
            limit: arguments.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES),
        })
    }

    pub fn run(self, stop: &AtomicBool) -> Outcome {
        let failure = |error| self.target.failure("read", &error);
        let content = self.target.load().map_err(failure)?;
        let mut reader: Box<dyn BufRead> = match &content.bytes {
            Some(bytes) => Box::new(&bytes[..]),
            None => Box::new(BufReader::with_capacity(64 << 10, &content.file)),
        };
        let head = reader.fill_buf().map_err(failure)?;
        let output = if is_binary(head) {
            let size = content.metadata.len();
            image::show(&self.target, head, size).unwrap_or_else(|| {
                ToolOutput::text(format!(
                    "[{} is not shown: its {size} bytes are binary, or text that is not UTF-8. \
                     Inspect it with a command such as file, xxd or iconv.]",
                    self.target.shown
                ))
            })
        } else {
            let mark = split_mark(head).0.len();
            reader.consume(mark);
            let (shown, end) = self.collect(reader, stop).map_err(failure)?;
            proceed(stop)?;
            let total = content.bytes.as_deref().map(|all| all.lines_with_terminator().count());
            ToolOutput::text(self.annotate(shown, end, total)?)
        };
        Ok(self.target.report(output, None, Some(content.version())))
    }

    fn collect(&self, mut reader: impl BufRead, stop: &AtomicBool) -> io::Result<(Shown, End)> {
        let width = if self.limit == 1 { LONE_LINE_BYTES } else { LINE_BYTES };
        let mut shown = Shown::default();
        let mut raw = Vec::new();
        while proceed(stop).is_ok() {
            raw.clear();
            if reader.by_ref().take(MAX_FILE_BYTES as u64 + 1).read_until(b'\n', &mut raw)? == 0 {
                return Ok((shown, End::OfFile));
            }
            let number = shown.last + 1;
            if number >= self.first {
                let line = without_line_end(&raw);
                if number - self.first == self.limit
                    || !shown.page.push(&numbered(number, line, width))
                {
                    break;
                }
                shown.has_cut_line |= line.len() > width;
                shown.has_invalid_bytes |= !line.is_utf8();
                shown.has_crlf |= raw.ends_with(b"\r\n");
            }
            shown.last = number;
            if raw.len() > MAX_FILE_BYTES {
                return Ok((shown, End::EndlessLine));
            }
        }
        Ok((shown, End::OfPage))
    }

    fn annotate(&self, shown: Shown, end: End, total: Option<usize>) -> Result<String, String> {
        let Shown { page, last, .. } = shown;
        let mut notes = Vec::new();
        match end {
            End::OfFile if last == 0 => notes.push("The file is empty.".into()),
            End::OfFile if last < self.first => {
                let why = format!("offset is {}, but it has {}", self.first, counted(last, "line"));
                return Err(self.target.refusal("read", &why));
            }
            End::OfFile => {}
            End::OfPage => notes.push(format!(
                "Lines {}-{last} of {}. Continue with offset {}.",
                self.first,
                total.map_or("a very large file".into(), |total| total.to_string()),
                last + 1
            )),
            End::EndlessLine => notes.push(format!(
                "Line {last} runs on for over {} MiB, so reading ended there. \
                 Use a command such as tail -c for the rest.",
                MAX_FILE_BYTES >> 20
            )),
        }
        if shown.has_cut_line {
            let alone = if self.limit == 1 { "" } else { "read one with limit 1, " };
            notes.push(format!("Long lines are cut. For more, {alone}grep it or use cut -b."));
        }
        if shown.has_invalid_bytes {
            notes.push("Bytes that are not UTF-8 are shown as \u{fffd}.".into());
        }
        if shown.has_crlf {
            notes.push("The file has CRLF line ends, which edit keeps.".into());
        }
        Ok(page.finish(notes))
    }
}
