//! The name of a run, and of its stream.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Twelve hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(u64);

/// The text was not a whole run id.
#[derive(Debug, thiserror::Error)]
#[error("a run id is {} hexadecimal digits", RunId::DIGITS)]
pub struct InvalidRunId;

impl RunId {
    /// The length of an id.
    pub const DIGITS: usize = 12;

    /// An id from the low bits of a random number.
    pub fn from_random(bits: u64) -> Self {
        Self(bits % (1 << (4 * Self::DIGITS)))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:01$x}", self.0, Self::DIGITS)
    }
}

impl FromStr for RunId {
    type Err = InvalidRunId;

    fn from_str(text: &str) -> Result<Self, InvalidRunId> {
        let whole = text.len() == Self::DIGITS && !text.starts_with('+');
        u64::from_str_radix(text, 16).ok().filter(|_| whole).map(Self).ok_or(InvalidRunId)
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = InvalidRunId;

    fn try_from(text: String) -> Result<Self, InvalidRunId> {
        text.parse()
    }
}
