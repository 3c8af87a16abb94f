//! A view into an item that is known to be canonical.

use std::fmt;

use super::{FALSE, Head, Major, NULL, Reader, TRUE};
use crate::Failure;
use crate::failure::quoted;

/// One item. Asking it for what it is not gives `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<'a>(&'a [u8]);

impl<'a> Value<'a> {
    /// Checks that `bytes` are one canonical item whose map keys are texts.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Failure> {
        let mut reader = Reader::wide(bytes);
        let value = reader.value()?;
        reader.end()?;
        Ok(value)
    }

    pub(super) fn checked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// A map's keys and values, in order.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut reader = Reader::wide(self.0);
        let count = reader.head().and_then(|head| head.of(Major::Map));
        reader.fields(count.unwrap_or(0))
    }

    /// A map's value for `key`, unless that is null.
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        let (_, value) = self.fields().find(|(name, _)| *name == key.as_bytes())?;
        (value.0 != [NULL]).then_some(value)
    }

    /// The value that these keys lead to, through maps within maps.
    pub fn path<const N: usize>(self, keys: [&str; N]) -> Option<Self> {
        keys.into_iter().try_fold(self, Self::get)
    }

    /// Whether it is a map.
    #[inline]
    pub fn is_map(self) -> bool {
        matches!(Reader::wide(self.0).head(), Ok(Head(Major::Map, _)))
    }

    /// An integer that fits.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        Reader::wide(self.0).integer().ok()
    }

    /// An integer that is not negative.
    #[inline]
    pub fn unsigned(self) -> Option<u64> {
        Reader::wide(self.0).head().and_then(|head| head.of(Major::Unsigned)).ok()
    }

    /// A text.
    #[inline]
    pub fn text(self) -> Option<&'a str> {
        Reader::wide(self.0).text().ok()
    }

    /// A byte string.
    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        Reader::wide(self.0).bytes().ok()
    }

    /// True or false.
    #[inline]
    pub fn flag(self) -> Option<bool> {
        matches!(self.0, [FALSE | TRUE]).then(|| self.0 == [TRUE])
    }

    /// Every byte string in it, at any depth, in order.
    pub fn byte_strings(self) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader::wide(self.0);
        std::iter::from_fn(move || {
            loop {
                match reader.head().ok()? {
                    Head(Major::Bytes, length) => return reader.take(length).ok(),
                    Head(Major::Text, length) => _ = reader.take(length),
                    _ => {}
                }
            }
        })
    }
}

/// Briefly, and safe for a terminal. What it holds in turn is left out.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.integer(), self.flag(), self.text(), self.bytes()) {
            (Some(integer), ..) => integer.fmt(f),
            (_, Some(flag), ..) => flag.fmt(f),
            (.., Some(text), _) => f.write_str(&quoted(text)),
            (.., Some(bytes)) if bytes.len() <= 32 => f.write_str(&hex::encode(bytes)),
            _ => f.write_str("…"),
        }
    }
}
