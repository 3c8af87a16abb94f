//! Output of a bounded size, and the pieces that go into it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

/// The most that one call shows, closing notes aside.
pub const PAGE_BYTES: usize = 30_000;

const BRIEF_BYTES: usize = 120;

/// Whole lines, up to the first that does not fit.
#[derive(Default)]
pub struct Page {
    text: String,
    left_out: usize,
}

impl Page {
    /// Adds a line, and tells whether there was room.
    pub fn push(&mut self, line: &str) -> bool {
        if self.is_full() || self.text.len() + line.len() >= PAGE_BYTES {
            self.left_out += 1;
            return false;
        }
        self.text.push_str(line);
        self.text.push('\n');
        true
    }

    /// Adds as much of another page as fits.
    pub fn append(&mut self, other: &Self) {
        for line in other.text.split_terminator('\n') {
            self.push(line);
        }
        self.left_out += other.left_out;
    }

    /// Its size in bytes, or more than a page if it has overflowed.
    pub fn room_needed(&self) -> usize {
        if self.is_full() { PAGE_BYTES + 1 } else { self.text.len() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && !self.is_full()
    }

    pub fn is_full(&self) -> bool {
        self.left_out > 0
    }

    pub fn left_out(&self) -> usize {
        self.left_out
    }

    /// The lines, then each note in brackets.
    pub fn finish(mut self, notes: impl IntoIterator<Item = String>) -> String {
        self.text.extend(notes.into_iter().map(|note| format!("[{note}]\n")));
        self.text.pop();
        self.text
    }
}

/// About `width` bytes of a line from `start` on, with a mark for each part left out.
pub fn excerpt(line: &[u8], start: usize, width: usize) -> String {
    let start = character_start(line, start);
    let end = character_start(line, start + width);
    let mut shown = String::from_utf8_lossy(&line[start..end]).into_owned();
    if start > 0 {
        shown.insert_str(0, &format!("[{start} bytes]…"));
    }
    if end < line.len() {
        shown.push_str(&format!("…[{} more bytes]", line.len() - end));
    }
    shown
}

fn character_start(line: &[u8], at: usize) -> usize {
    let continues = |index: usize| line.get(index).is_some_and(|byte| byte & 0xC0 == 0x80);
    let at = at.min(line.len());
    (at.saturating_sub(3)..=at).rev().find(|&index| !continues(index)).unwrap_or(at)
}

/// A line as `read` shows it.
pub fn numbered(number: usize, line: &[u8], width: usize) -> String {
    format!("{number}\t{}", excerpt(line, 0, width))
}

/// A line without its LF or CRLF.
pub fn without_line_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)
}

/// A name on one line: control characters and invalid bytes become escapes.
pub fn printable(name: &[u8]) -> String {
    let mut shown = String::with_capacity(name.len());
    for chunk in ByteSlice::utf8_chunks(name) {
        for character in chunk.valid().chars() {
            if character.is_control() {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown
}

/// A path as the model should write it: relative to `root` if it is inside, otherwise absolute.
pub fn shown_path(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root).unwrap_or(path).as_os_str().as_bytes() {
        b"" => ".".into(),
        path => printable(path),
    }
}

/// Text short enough for a progress line. Its middle gives way, since a path ends in its name.
pub fn brief(text: &str) -> String {
    let text = printable(text.as_bytes());
    if text.len() <= BRIEF_BYTES {
        return text;
    }
    let head = text.floor_char_boundary(BRIEF_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - BRIEF_BYTES / 2);
    format!("{}…{}", &text[..head], &text[tail..])
}

/// Such as "1 line" or "2 lines".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
