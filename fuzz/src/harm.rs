//! Changes that try a CBOR reader's limits.

use arbitrary::Arbitrary;

use crate::{Any, Damage};

/// A change to CBOR.
#[derive(Arbitrary, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Harm {
    /// One that knows nothing of CBOR.
    Bytes(Damage),
    /// Adds two to some power of this head, each inside the last.
    Nest { at: u16, head: Container, power: u8 },
    /// Adds this head, stating any length.
    Length { at: u16, head: Container, length: Any<u64> },
}

/// CBOR's major types that have something in them.
#[derive(Arbitrary, Clone, Copy, Debug)]
#[expect(missing_docs, reason = "RFC 8949 defines them")]
pub enum Container {
    Bytes = 0x40,
    Text = 0x60,
    Array = 0x80,
    Map = 0xa0,
    Tag = 0xc0,
}

impl Harm {
    /// The change to the bytes.
    pub fn into_damage(self) -> Damage {
        match self {
            Self::Bytes(damage) => damage,
            Self::Nest { at, head, power } => {
                // The deepest would overflow the stack of any recursive reader. It is slow, so rare.
                let depth = 1 << if power == u8::MAX { 18 } else { power % 10 };
                Damage::Insert(at, vec![head as u8 | 1; depth])
            }
            Self::Length { at, head, length } => {
                Damage::Insert(at, [&[head as u8 | 27][..], &length.0.to_be_bytes()].concat())
            }
        }
    }
}
