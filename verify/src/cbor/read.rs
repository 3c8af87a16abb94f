//! Reads canonical CBOR from memory, and refuses any other form. It allocates nothing.

use std::cmp::Ordering;

use super::{FALSE, Flaw, MOST_DEPTH, Major, NULL, Value};

/// An item's kind, and its number: a value, a length or a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Head(pub(crate) Major, pub(crate) u64);

impl Head {
    /// How many bytes follow a head's first.
    pub(crate) fn width(first: u8) -> usize {
        match first & 31 {
            info @ 24..28 => 1 << (info - 24),
            _ => 0,
        }
    }

    /// The number, if the item is of this kind.
    #[inline]
    pub(crate) fn of(self, major: Major) -> Result<u64, Flaw> {
        if self.0 == major { Ok(self.1) } else { Err(Flaw::WrongType) }
    }
}

/// Holds what is left to read.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(super) rest: &'a [u8],
    /// The standard's integers are signed; a body's can fill 64 unsigned bits.
    most_integer: u64,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, most_integer: i64::MAX.unsigned_abs() }
    }

    pub(crate) fn wide(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, most_integer: u64::MAX }
    }

    #[inline(always)]
    pub(crate) fn head(&mut self) -> Result<Head, Flaw> {
        use Major::*;
        let [first] = self.take_array()?;
        let major =
            [Unsigned, Negative, Bytes, Text, Array, Map, Tag, Simple][usize::from(first >> 5)];
        if major == Simple && !(FALSE..=NULL).contains(&first) {
            return Err(Flaw::Unsupported);
        }
        let (number, least) = match first & 31 {
            small @ ..24 => return Ok(Head(major, small.into())),
            24 => (u8::from_be_bytes(self.take_array()?).into(), 24),
            25 => (u16::from_be_bytes(self.take_array()?).into(), 1 << 8),
            26 => (u32::from_be_bytes(self.take_array()?).into(), 1 << 16),
            27 => (u64::from_be_bytes(self.take_array()?), 1 << 32),
            31 if matches!(major, Bytes | Text | Array | Map) => return Err(Flaw::Indefinite),
            _ => return Err(Flaw::Unsupported),
        };
        if number < least { Err(Flaw::NotShortest) } else { Ok(Head(major, number)) }
    }

    /// Steps over `expected` if it comes next.
    #[inline(always)]
    pub(crate) fn skip_if(&mut self, expected: &[u8]) -> bool {
        self.rest.strip_prefix(expected).inspect(|rest| self.rest = rest).is_some()
    }

    /// Steps over the text `name` if it comes next. It must be under 24 bytes.
    #[inline(always)]
    pub(crate) fn has_key(&mut self, name: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.skip_if(&[0x60 | name.len() as u8]) && ahead.skip_if(name.as_bytes());
        if found {
            *self = ahead;
        }
        found
    }

    /// Steps over a key that must come next.
    #[inline(always)]
    pub(crate) fn field(&mut self, name: &str) -> Result<&mut Self, Flaw> {
        if self.has_key(name) { Ok(self) } else { Err(Flaw::WrongFields) }
    }

    #[inline(always)]
    pub(crate) fn integer(&mut self) -> Result<i64, Flaw> {
        let Head(major, number) = self.head()?;
        let number = i64::try_from(number).map_err(|_| Flaw::OutOfRange);
        match major {
            Major::Unsigned => number,
            Major::Negative => Ok(!number?),
            _ => Err(Flaw::WrongType),
        }
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], Flaw> {
        self.string(Major::Bytes)
    }

    #[inline(always)]
    pub(crate) fn text(&mut self) -> Result<&'a str, Flaw> {
        str::from_utf8(self.string(Major::Text)?).map_err(|_| Flaw::NotUtf8)
    }

    /// Checks one whole item, with all that it holds.
    #[inline]
    pub(crate) fn value(&mut self) -> Result<Value<'a>, Flaw> {
        let start = self.rest;
        self.check_item(MOST_DEPTH)?;
        Ok(Value::checked(self.since(start)))
    }

    #[inline]
    pub(crate) fn end(&self) -> Result<(), Flaw> {
        if self.rest.is_empty() { Ok(()) } else { Err(Flaw::Trailing) }
    }

    #[inline(always)]
    fn check_item(&mut self, depth: usize) -> Result<(), Flaw> {
        let Head(major, number) = self.head()?;
        match major {
            Major::Unsigned | Major::Negative if number > self.most_integer => {
                Err(Flaw::OutOfRange)
            }
            Major::Unsigned | Major::Negative | Major::Simple => Ok(()),
            Major::Bytes => self.take(number).map(drop),
            Major::Text => check_utf8(self.take(number)?),
            Major::Tag => Err(Flaw::Unsupported),
            Major::Array | Major::Map if depth == 0 => Err(Flaw::TooDeep),
            Major::Array => self.check_array(number, depth - 1),
            Major::Map => self.check_map(number, depth - 1),
        }
    }

    fn check_array(&mut self, count: u64, depth: usize) -> Result<(), Flaw> {
        (0..count).try_for_each(|_| self.check_item(depth))
    }

    fn check_map(&mut self, count: u64, depth: usize) -> Result<(), Flaw> {
        let first = *self;
        let mut previous = None;
        for index in 0..count {
            let key = self.string(Major::Text)?;
            check_utf8(key)?;
            // Encoded keys sort by length first.
            let rank = Some((key.len(), key));
            if rank.cmp(&previous) != Ordering::Greater {
                let repeated = first.fields(index).any(|(earlier, _)| earlier == key);
                return Err(if repeated { Flaw::Duplicate } else { Flaw::Unsorted });
            }
            previous = rank;
            self.check_item(depth)?;
        }
        Ok(())
    }

    /// The next `count` keys and values, which have been checked.
    #[inline]
    pub(super) fn fields(mut self, count: u64) -> impl Iterator<Item = (&'a [u8], Value<'a>)> {
        (0..count).map_while(move |_| Some((self.string(Major::Text).ok()?, self.skip().ok()?)))
    }

    /// Steps over an item that has been checked.
    #[inline(always)]
    pub(super) fn skip(&mut self) -> Result<Value<'a>, Flaw> {
        let start = self.rest;
        let mut pending = 1u64;
        while pending > 0 {
            pending -= 1;
            match self.head()? {
                Head(Major::Bytes | Major::Text, length) => _ = self.take(length)?,
                Head(Major::Array, count) => pending += count,
                Head(Major::Map, count) => pending += 2 * count,
                _ => {}
            }
        }
        Ok(Value::checked(self.since(start)))
    }

    #[inline(always)]
    fn string(&mut self, major: Major) -> Result<&'a [u8], Flaw> {
        let length = self.head()?.of(major)?;
        self.take(length)
    }

    #[inline(always)]
    pub(super) fn take(&mut self, length: u64) -> Result<&'a [u8], Flaw> {
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        self.rest.split_off(..length).ok_or(Flaw::Truncated)
    }

    #[inline(always)]
    fn take_array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Flaw::Truncated)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline(always)]
    fn since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }
}

#[inline(always)]
fn check_utf8(text: &[u8]) -> Result<(), Flaw> {
    if text.is_ascii() || str::from_utf8(text).is_ok() { Ok(()) } else { Err(Flaw::NotUtf8) }
}
