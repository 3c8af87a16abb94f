//! A push parser for server-sent events.

use crate::limits;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(crate) struct Event {
    pub name: String,
    pub data: Vec<u8>,
}

/// An event passed [`limits::FRAME_BYTES`].
pub(crate) struct TooLarge;

#[derive(Default)]
pub(crate) struct Parser {
    line: Vec<u8>,
    /// The last line ended with a carriage return, so a line feed may follow in the next push.
    after_return: bool,
    name: String,
    data: Vec<u8>,
}

impl Parser {
    /// Consumes `input` up to the end of the next event, or all of it if none ends there.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Event>, TooLarge> {
        while !input.is_empty() {
            if std::mem::take(&mut self.after_return) {
                *input = input.strip_prefix(b"\n").unwrap_or(input);
            }
            let length = memchr::memchr2(b'\n', b'\r', input).unwrap_or(input.len());
            let (piece, rest) = input.split_at(length);
            if self.data.len() + self.line.len() + piece.len() > limits::FRAME_BYTES {
                return Err(TooLarge);
            }
            self.line.extend_from_slice(piece);
            *input = rest;
            if let Some(terminator) = input.split_off_first() {
                self.after_return = *terminator == b'\r';
                if let Some(event) = self.end_line() {
                    return Ok(Some(event));
                }
            }
        }
        Ok(None)
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.line.is_empty() {
            let name = std::mem::take(&mut self.name);
            let data = std::mem::take(&mut self.data);
            return (!data.trim_ascii().is_empty()).then_some(Event { name, data });
        }
        let line = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.name = String::from_utf8_lossy(name.trim_ascii()).into_owned();
        }
        self.line.clear();
        None
    }
}
