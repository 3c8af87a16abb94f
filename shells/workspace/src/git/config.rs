//! Git's config format. Whatever git might read in another way is refused.

use std::ops::Range;

use crate::disk::content::split_mark;

/// Each setting holds its section's name, so a long one would multiply a file's size.
const MAX_HEADER_BYTES: usize = 1024;

/// One value of one key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub name: Name,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<Vec<u8>>,
}

/// The section and the key are in lower case.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub key: String,
}

/// A config file that is well formed.
pub struct Config<'a> {
    text: &'a [u8],
    settings: Vec<(Setting, Range<usize>)>,
}

impl Name {
    /// Such as `remote.*.url`. A subsection is left out, since it can be a URL with a token.
    pub fn pattern(&self) -> String {
        let between = if self.subsection.is_some() { ".*." } else { "." };
        [&self.section, between, &self.key].concat()
    }

    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.key == key
    }
}

impl Setting {
    /// Adds it to the end of a well-formed text.
    pub fn append_to(&self, text: &mut Vec<u8>) {
        // The last line may be unfinished, or ask to be continued.
        while !text.is_empty() && !text.ends_with(b"\n")
            || text.ends_with(b"\\\n")
            || text.ends_with(b"\\\r\n")
        {
            text.push(b'\n');
        }
        text.extend(format!("[{}", self.name.section).bytes());
        if let Some(subsection) = &self.name.subsection {
            text.push(b' ');
            quote(subsection, text);
        }
        text.extend(format!("]\n\t{}", self.name.key).bytes());
        if let Some(value) = &self.value {
            text.extend(b" = ");
            quote(value, text);
        }
        text.push(b'\n');
    }
}

fn quote(bytes: &[u8], text: &mut Vec<u8>) {
    text.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}

impl<'a> Config<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        if text.contains(&0) {
            return None;
        }
        let mut reader = Reader { text, at: split_mark(text).0.len() };
        let (mut header, mut settings) = (None, Vec::new());
        while reader.at < text.len() {
            let start = reader.at;
            match reader.next() {
                b' ' | b'\t' | b'\r' | b'\n' => {}
                b'#' | b';' => reader.skip_comment(),
                b'[' => {
                    header =
                        Some(reader.header().filter(|_| reader.at - start <= MAX_HEADER_BYTES)?)
                }
                first if first.is_ascii_alphabetic() => {
                    reader.at = start;
                    let name = Name { key: reader.word(), ..header.clone()? };
                    settings
                        .push((Setting { name, value: reader.assignment()? }, start..reader.at));
                }
                _ => return None,
            }
        }
        Some(Self { text, settings })
    }

    pub fn settings(&self) -> impl DoubleEndedIterator<Item = &Setting> {
        self.settings.iter().map(|(setting, _)| setting)
    }

    /// The text less some settings, and otherwise as it was written.
    pub fn without(&self, is_dropped: impl Fn(&Setting) -> bool) -> Vec<u8> {
        let (mut kept, mut done) = (Vec::new(), 0);
        for (_, span) in self.settings.iter().filter(|(setting, _)| is_dropped(setting)) {
            let before = &self.text[done..span.start];
            // Its line goes with it, unless a backslash would then continue into the next.
            let trimmed = Some(before.trim_ascii_end()).filter(|it| !it.ends_with(b"\\"));
            kept.extend(trimmed.unwrap_or(before));
            done = span.end;
        }
        kept.extend(&self.text[done..]);
        kept
    }
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// As in git, a CRLF and the end of the text both read as LF.
    fn peek(&self) -> (u8, usize) {
        match self.text[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        }
    }

    fn next(&mut self) -> u8 {
        let (byte, length) = self.peek();
        self.at += length;
        byte
    }

    fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        is_wanted(self.peek().0).then(|| self.next())
    }

    fn next_in_line(&mut self) -> Option<u8> {
        self.next_if(|byte| byte != b'\n')
    }

    fn skip_comment(&mut self) {
        while self.next_in_line().is_some() {}
    }

    fn skip_blanks(&mut self) -> bool {
        let start = self.at;
        while self.next_if(|byte| byte == b' ' || byte == b'\t').is_some() {}
        self.at > start
    }

    fn word(&mut self) -> String {
        let next = || self.next_if(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        std::iter::from_fn(next).map(|byte| char::from(byte.to_ascii_lowercase())).collect()
    }

    fn header(&mut self) -> Option<Name> {
        let section = Some(self.word()).filter(|word| !word.is_empty())?;
        let mut parts = Vec::new();
        while self.next_if(|byte| byte == b'.').is_some() {
            parts.push(self.word().into_bytes());
        }
        if self.skip_blanks() {
            self.next_if(|byte| byte == b'"')?;
            let mut quoted = Vec::new();
            loop {
                match self.next_in_line()? {
                    b'"' => break,
                    b'\\' => quoted.push(self.next_in_line()?),
                    byte => quoted.push(byte),
                }
            }
            parts.push(quoted);
        }
        self.next_if(|byte| byte == b']')?;
        let subsection = (!parts.is_empty()).then(|| parts.join(&b'.'));
        Some(Name { section, subsection, key: String::new() })
    }

    /// What follows a key, up to the end of its line.
    fn assignment(&mut self) -> Option<Option<Vec<u8>>> {
        self.skip_blanks();
        match self.next_in_line() {
            None => Some(None),
            Some(b'=') => self.value().map(Some),
            Some(_) => None,
        }
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let (mut value, mut length, mut is_quoted) = (Vec::new(), 0, false);
        while let Some(byte) = self.next_in_line() {
            match byte {
                b' ' | b'\t' | b'\r' if !is_quoted => {
                    value.extend((!value.is_empty()).then_some(byte));
                    continue;
                }
                b'#' | b';' if !is_quoted => {
                    self.skip_comment();
                    break;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    b'n' => value.push(b'\n'),
                    byte @ (b'\\' | b'"') => value.push(byte),
                    _ => return None,
                },
                _ => value.push(byte),
            }
            length = value.len();
        }
        value.truncate(length);
        (!is_quoted).then_some(value)
    }
}
