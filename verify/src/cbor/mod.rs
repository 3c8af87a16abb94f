//! The deterministic CBOR of RFC 8949, section 4.2.1, without floats or tags.

mod read;
mod value;
mod write;

pub(crate) use read::{Head, Reader};
pub use value::Value;
pub use write::Writer;

use crate::{Code, Failure};

/// How far arrays and maps may nest.
pub const MOST_DEPTH: usize = 128;

/// The kinds of item, by their number in a head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Major {
    Unsigned,
    Negative,
    Bytes,
    Text,
    Array,
    Map,
    Tag,
    Simple,
}

const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
const NULL: u8 = 0xf6;

/// Why bytes are not the canonical CBOR that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Truncated,
    Trailing,
    Indefinite,
    NotShortest,
    Unsorted,
    Duplicate,
    NotUtf8,
    TooDeep,
    Unsupported,
    OutOfRange,
    WrongType,
    WrongFields,
}

impl Flaw {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Truncated => "it is cut short",
            Self::Trailing => "bytes follow its end",
            Self::Indefinite => "a length is indefinite",
            Self::NotShortest => "a number or length is not in its shortest form",
            Self::Unsorted => "a map's keys are out of order",
            Self::Duplicate => "a map has a key twice",
            Self::NotUtf8 => "a text is not valid UTF-8",
            Self::TooDeep => "it nests more than 128 deep",
            Self::Unsupported => "it holds a float, a tag or a malformed item",
            Self::OutOfRange => "an integer does not fit in 64 signed bits",
            Self::WrongType => "a field or key has the wrong type",
            Self::WrongFields => "a field is missing, unknown, out of order, or optional and empty",
        }
    }
}

/// The codes for a flaw in an event.
impl From<Flaw> for Failure {
    fn from(flaw: Flaw) -> Self {
        let code = match flaw {
            Flaw::Trailing => Code::TrailingBytes,
            Flaw::Indefinite => Code::IndefiniteLength,
            Flaw::Duplicate => Code::DuplicateMapKey,
            Flaw::NotUtf8 => Code::InvalidUtf8,
            Flaw::NotShortest | Flaw::Unsorted | Flaw::WrongFields => Code::NonCanonicalCbor,
            Flaw::Truncated
            | Flaw::TooDeep
            | Flaw::Unsupported
            | Flaw::OutOfRange
            | Flaw::WrongType => Code::Decode,
        };
        code.because(flaw.words())
    }
}
