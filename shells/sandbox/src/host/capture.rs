//! Collects a command's output in bounded space, and words it for a model.

use std::borrow::Cow;
use std::mem;
use std::sync::Weak;

use super::scratch::{Scratch, ScratchFile};
use crate::Output;

const MAX_TEXT: usize = 30_000;
const MAX_SPILL: usize = 4 << 20;

/// How much is shown from each end of a longer output.
const SIDE: usize = MAX_TEXT / 2;

#[derive(Default)]
pub struct Capture {
    /// The first `MAX_TEXT` bytes.
    head: Vec<u8>,
    /// The last `SIDE` bytes.
    tail: Vec<u8>,
    total: u64,
    spill: Option<Spill>,
}

struct Spill {
    file: Weak<ScratchFile>,
    written: usize,
    room: usize,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8], scratch: &Scratch) {
        self.total += bytes.len() as u64;
        self.tail.extend_from_slice(last(bytes, SIDE));
        self.tail.drain(..self.tail.len().saturating_sub(SIDE));

        let (fits, rest) = bytes.split_at(bytes.len().min(MAX_TEXT - self.head.len()));
        self.head.extend_from_slice(fits);
        if !rest.is_empty() {
            self.spill.get_or_insert_with(|| Spill::new(&self.head, scratch)).append(rest);
        }
    }

    /// Returns what came since the last call. While there is `more_to_come`, half a character at
    /// the end waits for its other half.
    pub fn take(&mut self, more_to_come: bool, scratch: &Scratch) -> Output {
        let mut taken = mem::take(self);
        if more_to_come {
            let unfinished = taken.tail.split_off(without_cut_end(&taken.tail).len());
            taken.total -= unfinished.len() as u64;
            taken.head.truncate(taken.total.min(MAX_TEXT as u64) as usize);
            self.push(&unfinished, scratch);
        }
        taken.into_output(scratch)
    }

    fn into_output(self, scratch: &Scratch) -> Output {
        let whole = String::from_utf8_lossy(&self.head);
        if self.spill.is_none() && whole.len() <= MAX_TEXT {
            let text = format!("{whole}{}", invalid_note(matches!(whole, Cow::Owned(_))));
            return Output { text, bytes: self.total, spill: None };
        }

        let ends = |side: usize| {
            let start = without_cut_end(&self.head[..side.min(self.head.len())]);
            [start, without_cut_start(last(&self.tail, side))]
        };
        let is_invalid = |ends: [&[u8]; 2]| ends.iter().any(|end| str::from_utf8(end).is_err());
        // An invalid byte takes three to show.
        let shown = ends(if is_invalid(ends(SIDE)) { SIDE / 3 } else { SIDE });
        let omitted = self.total.saturating_sub((shown[0].len() + shown[1].len()) as u64);
        let invalid = invalid_note(is_invalid(shown));
        let [start, end] = shown.map(String::from_utf8_lossy);

        let spill = self.spill.unwrap_or_else(|| Spill::new(&self.head, scratch));
        let path = spill.file.upgrade().map(|file| file.path.clone());
        let saved = match &path {
            Some(path) if spill.written as u64 >= self.total => {
                format!("; the whole output is in {}", path.display())
            }
            Some(path) => format!("; the first {} bytes are in {}", spill.written, path.display()),
            None => String::new(),
        };
        let text = format!("{start}\n[{omitted} bytes omitted{saved}]\n{end}{invalid}");
        Output { text, bytes: self.total, spill: path }
    }
}

impl Spill {
    fn new(head: &[u8], scratch: &Scratch) -> Self {
        Self { file: scratch.create_spill(head), written: head.len(), room: MAX_SPILL - head.len() }
    }

    fn append(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(self.room)];
        if self.file.upgrade().is_some_and(|file| file.append(bytes).is_ok()) {
            self.written += bytes.len();
            self.room -= bytes.len();
        } else {
            self.room = 0;
        }
    }
}

fn invalid_note(invalid: bool) -> &'static str {
    if invalid { "\n[bytes that are not valid UTF-8 are shown as \u{fffd}]" } else { "" }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

/// Drops the first part of a character from the end.
fn without_cut_end(bytes: &[u8]) -> &[u8] {
    let rest = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(rest).is_err_and(|error| error.error_len().is_none());
    if is_cut { &bytes[..bytes.len() - rest.len()] } else { bytes }
}

/// Drops the last part of a character from the start.
fn without_cut_start(bytes: &[u8]) -> &[u8] {
    let is_continuation = |byte: &&u8| **byte & 0b1100_0000 == 0b1000_0000;
    &bytes[bytes.iter().take(3).take_while(is_continuation).count()..]
}
