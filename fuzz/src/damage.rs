//! Changes to well-formed bytes, which reach deeper into a parser than bytes from nowhere.

use arbitrary::Arbitrary;

/// One change. A position wraps around the length.
#[derive(Arbitrary, Debug)]
pub enum Damage {
    /// Gives the byte at a position another value.
    Set(u16, u8),
    /// Removes this many bytes from a position.
    Remove(u16, u8),
    /// Adds bytes at a position.
    Insert(u16, Vec<u8>),
    /// Drops everything from a position on.
    Cut(u16),
    /// Puts other bytes in place of all.
    Replace(Vec<u8>),
}

impl Damage {
    /// `text` after all the changes, made valid UTF-8 again.
    pub fn text(text: String, changes: &[Self]) -> String {
        let mut bytes = text.into_bytes();
        changes.iter().for_each(|change| change.apply(&mut bytes));
        String::from_utf8_lossy(&bytes).into()
    }

    /// Makes the change.
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        let length = bytes.len();
        let span = |at: u16, count: usize| {
            let start = usize::from(at) % (length + 1);
            start..length.min(start + count)
        };
        let (old, new) = match self {
            Self::Set(at, byte) => (span(*at, 1), std::slice::from_ref(byte)),
            Self::Remove(at, count) => (span(*at, (*count).into()), &[][..]),
            Self::Insert(at, new) => (span(*at, 0), &new[..]),
            Self::Cut(at) => (span(*at, length), &[][..]),
            Self::Replace(new) => (0..length, &new[..]),
        };
        bytes.splice(old, new.iter().copied());
    }
}
