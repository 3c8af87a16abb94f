//! A file as the model sees it, and the way back to its real bytes.

use bstr::ByteSlice;

use crate::disk::content::split_mark;

pub struct Document<'a> {
    mark: &'a [u8],
    raw: &'a [u8],
    /// The content with no byte order mark and with LF line ends. Offsets are into this.
    pub text: Vec<u8>,
    /// The offset of every LF.
    line_ends: Vec<usize>,
    /// The offset of every LF that is a CRLF in the file.
    crlf_ends: Vec<usize>,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (mark, raw) = split_mark(bytes);
        let text = raw.replace("\r\n", "\n");
        let line_ends = text.find_iter("\n").collect();
        let crlf_ends = raw.find_iter("\r\n").enumerate().map(|(before, at)| at - before).collect();
        Self { mark, raw, text, line_ends, crlf_ends }
    }

    /// The line that holds an offset, counted from 0.
    pub fn line_index(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset)
    }

    /// The file with `new` in place of the `old` at each of `starts`.
    pub fn replace(&self, starts: &[usize], old: &[u8], new: &[u8]) -> Vec<u8> {
        // What the two share at either end is only there to find the place, and stays untouched.
        let lead = shared_length(old.iter(), new.iter());
        let trail = shared_length(old[lead..].iter().rev(), new[lead..].iter().rev());
        let inserted = &new[lead..new.len() - trail];

        let mut edited = self.mark.to_vec();
        let mut copied = 0;
        for start in starts {
            let (from, to) = (start + lead, start + old.len() - trail);
            edited.extend(&self.raw[copied..self.raw_offset(from)]);
            // Each new line ends as the line that it replaces did; extra ones as the last did.
            let (first_line, last_line) = (self.line_index(from), self.line_index(to));
            for (index, piece) in inserted.split_str("\n").enumerate() {
                if index > 0 {
                    edited.extend(self.line_end(last_line.min(first_line + index - 1)));
                }
                edited.extend(piece);
            }
            copied = self.raw_offset(to);
        }
        edited.extend(&self.raw[copied..]);
        edited
    }

    fn raw_offset(&self, offset: usize) -> usize {
        offset + self.crlf_ends.partition_point(|&end| end < offset)
    }

    /// How a line ends in the file. A last line that has no end goes by the one before it.
    fn line_end(&self, line: usize) -> &'static [u8] {
        let end = self.line_ends.get(line).or(self.line_ends.last());
        if end.is_some_and(|end| self.crlf_ends.binary_search(end).is_ok()) {
            b"\r\n"
        } else {
            b"\n"
        }
    }
}

fn shared_length<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
