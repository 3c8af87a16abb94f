//! Deterministic CBOR (RFC 8949, section 4.2.1) for serde types.

use std::borrow::Cow;
use std::error::Error;

use minicbor::data::Type;
use minicbor::{Decoder, Encoder};
use serde::{Deserialize, Serialize};

/// Why a value could not be encoded or decoded.
pub type CborError = Box<dyn Error + Send + Sync>;

/// Offered each text value. If it returns a digest, that is written in the text's place.
type Swap<'a> = &'a mut dyn FnMut(&str) -> Option<[u8; 32]>;

/// How a byte string of 32 bytes begins.
const DIGEST_HEAD: [u8; 2] = [0x58, 32];

/// Encodes `value`.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, CborError> {
    encode_swapping(value, &mut |_| None)
}

/// Decodes what [`encode`] wrote.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, CborError> {
    Ok(minicbor_serde::from_slice(bytes)?)
}

pub(crate) fn encode_swapping(
    value: &impl Serialize,
    swap: Swap<'_>,
) -> Result<Vec<u8>, CborError> {
    // The library already writes shortest heads and definite lengths; only the key order is left.
    let unsorted = minicbor_serde::to_vec(value)?;
    let mut out = Vec::with_capacity(unsorted.len().min(1024));
    copy_sorted(&mut Decoder::new(&unsorted), &mut out, swap)?;
    Ok(out)
}

fn copy_sorted(from: &mut Decoder<'_>, out: &mut Vec<u8>, swap: Swap<'_>) -> Result<(), CborError> {
    match from.datatype()? {
        Type::Array => {
            let length = from.array()?.unwrap_or_default();
            Encoder::new(&mut *out).array(length)?;
            (0..length).try_for_each(|_| copy_sorted(from, out, swap))?;
        }
        Type::Map => {
            let length = from.map()?.unwrap_or_default();
            Encoder::new(&mut *out).map(length)?;
            let start = out.len();
            let mut fields = Vec::new();
            for _ in 0..length {
                let (key, at) = (raw_item(from)?, out.len() - start);
                out.extend(key);
                copy_sorted(from, out, swap)?;
                fields.push((key, at..out.len() - start));
            }
            if !fields.is_sorted_by_key(|(key, _)| *key) {
                let unsorted = out.split_off(start);
                fields.sort_unstable_by_key(|(key, _)| *key);
                fields.into_iter().for_each(|(_, place)| out.extend(&unsorted[place]));
            }
        }
        Type::String => {
            let text = from.str()?;
            match swap(text) {
                Some(digest) => Encoder::new(out).bytes(&digest)?,
                None => Encoder::new(out).str(text)?,
            };
        }
        Type::ArrayIndef | Type::MapIndef => return Err("a length is not known in advance".into()),
        _ => out.extend(raw_item(from)?),
    }
    Ok(())
}

fn raw_item<'a>(from: &mut Decoder<'a>) -> Result<&'a [u8], CborError> {
    let start = from.position();
    from.skip()?;
    Ok(&from.input()[start..from.position()])
}

/// Undoes the swap: each byte string gives way to the text that `look_up` finds for it.
pub(crate) fn restore_texts<'a>(
    bytes: &'a [u8],
    mut look_up: impl FnMut(&[u8]) -> Result<String, CborError>,
) -> Result<Cow<'a, [u8]>, CborError> {
    // Most bodies name no blob, and this is far quicker than walking them.
    if !bytes.windows(2).any(|head| head == DIGEST_HEAD) {
        return Ok(bytes.into());
    }
    let mut from = Decoder::new(bytes);
    let (mut out, mut copied) = (Vec::new(), 0);
    while from.position() < bytes.len() {
        let start = from.position();
        match from.datatype()? {
            Type::Array => _ = from.array()?,
            Type::Map => _ = from.map()?,
            Type::Bytes => {
                out.extend(&bytes[copied..start]);
                Encoder::new(&mut out).str(&look_up(from.bytes()?)?)?;
                copied = from.position();
            }
            _ => from.skip()?,
        }
    }
    out.extend(&bytes[copied..]);
    Ok(out.into())
}
