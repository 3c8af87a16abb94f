//! Writes items in their shortest form. The order of a map's keys is the caller's to keep.

use super::{FALSE, Major, TRUE};

/// Appends to the bytes that it holds.
#[derive(Clone, Debug, Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    /// The bytes that `write` writes.
    pub fn collect(write: impl FnOnce(&mut Self) -> &mut Self) -> Vec<u8> {
        let mut writer = Self(Vec::with_capacity(256));
        write(&mut writer);
        writer.0
    }

    /// An integer.
    pub fn integer(&mut self, number: i64) -> &mut Self {
        match u64::try_from(number) {
            Ok(number) => self.unsigned(number),
            Err(_) => self.head(Major::Negative, (!number).unsigned_abs()),
        }
    }

    /// An integer that is not negative.
    pub fn unsigned(&mut self, number: u64) -> &mut Self {
        self.head(Major::Unsigned, number)
    }

    /// A byte string.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.head(Major::Bytes, bytes.len() as u64).raw(bytes)
    }

    /// A text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.head(Major::Text, text.len() as u64).raw(text.as_bytes())
    }

    /// True or false.
    pub fn flag(&mut self, flag: bool) -> &mut Self {
        self.raw(&[if flag { TRUE } else { FALSE }])
    }

    /// The start of an array of `count` items.
    pub fn array(&mut self, count: u64) -> &mut Self {
        self.head(Major::Array, count)
    }

    /// The start of a map of `count` keys, each followed by its value.
    pub fn map(&mut self, count: u64) -> &mut Self {
        self.head(Major::Map, count)
    }

    /// Bytes that are CBOR already.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn head(&mut self, major: Major, number: u64) -> &mut Self {
        let (info, width) = match number {
            ..24 => (number as u8, 0),
            24..0x100 => (24, 1),
            0x100..0x1_0000 => (25, 2),
            0x1_0000..0x1_0000_0000 => (26, 4),
            _ => (27, 8),
        };
        self.raw(&[(major as u8) << 5 | info]).raw(&number.to_be_bytes()[8 - width..])
    }
}
