//! What another decoder makes of the same bytes.

use std::collections::BTreeMap;

use flynn_verify::Event;
use flynn_verify::cbor::{MOST_DEPTH, Value};
use minicbor::Decoder;
use minicbor::data::{Int, Type};

const OPTIONAL: [&str; 5] =
    ["span_id", "trace_id", "principal", "causation_id", "origin_instance_id"];

/// Panics unless the verifier accepts exactly the bytes that minicbor would write again.
pub fn compare(bytes: &[u8]) {
    let canonical =
        |depth| Item::read(&mut Decoder::new(bytes), depth).filter(|it| it.encode() == bytes);
    assert_eq!(Value::parse(bytes).is_ok(), canonical(MOST_DEPTH).is_some(), "{bytes:02x?}");
    let ours = Event::parse(bytes)
        .ok()
        .map(|it| ([it.seq, it.time, it.schema_version], [it.kind, it.actor.name(), it.stream]));
    assert_eq!(ours, canonical(MOST_DEPTH + 1).and_then(Item::event), "{bytes:02x?}");
}

enum Item<'a> {
    Integer(Int),
    Flag(Option<bool>),
    Bytes(&'a [u8]),
    Text(&'a str),
    Array(Vec<Self>),
    Map(BTreeMap<&'a str, Self>),
}

impl<'a> Item<'a> {
    fn read(from: &mut Decoder<'a>, depth: usize) -> Option<Self> {
        Some(match from.datatype().ok()? {
            Type::Null => Self::Flag(from.decode().ok()?),
            Type::Bool => Self::Flag(Some(from.bool().ok()?)),
            Type::Bytes => Self::Bytes(from.bytes().ok()?),
            Type::String => Self::Text(from.str().ok()?),
            Type::Array => {
                let (count, depth) = (from.array().ok()??, depth.checked_sub(1)?);
                Self::Array((0..count).map(|_| Self::read(from, depth)).collect::<Option<_>>()?)
            }
            Type::Map => {
                let (count, depth) = (from.map().ok()??, depth.checked_sub(1)?);
                let fields = (0..count).map(|_| Some((from.str().ok()?, Self::read(from, depth)?)));
                Self::Map(fields.collect::<Option<_>>()?)
            }
            _ => Self::Integer(from.int().ok()?),
        })
    }

    fn encode(&self) -> Vec<u8> {
        let mut to = minicbor::Encoder::new(Vec::new());
        let mut inside = Vec::new();
        match self {
            Self::Integer(number) => to.int(*number),
            Self::Flag(flag) => to.encode(flag),
            Self::Bytes(bytes) => to.bytes(bytes),
            Self::Text(text) => to.str(text),
            Self::Array(items) => {
                inside.extend(items.iter().map(Self::encode));
                to.array(items.len() as u64)
            }
            Self::Map(fields) => {
                let field = |(key, value): (&&'a str, &Self)| {
                    [Self::Text(key).encode(), value.encode()].concat()
                };
                inside.extend(fields.iter().map(field));
                inside.sort();
                to.map(fields.len() as u64)
            }
        }
        .unwrap();
        [to.into_writer(), inside.concat()].concat()
    }

    /// The required numbers and texts, if it is an event as the standard defines one.
    fn event(self) -> Option<([i64; 3], [&'a str; 3])> {
        let Self::Map(mut fields) = self else { return None };
        let [seq, time, version] =
            ["seq", "time", "schema_version"].map(|key| fields.remove(key)?.integer());
        let [kind, actor, stream] =
            ["type", "actor", "stream"].map(|key| fields.remove(key)?.text());
        let payload = fields.remove("payload")?;
        let holds = matches!(payload, Self::Map(_))
            && payload.fits()
            && matches!(actor?, "agent" | "human" | "system")
            && fields.iter().all(|(key, value)| {
                OPTIONAL.contains(key) && value.text().is_some_and(|text| !text.is_empty())
            });
        holds.then_some(([seq?, time?, version?], [kind?, actor?, stream?]))
    }

    fn fits(&self) -> bool {
        match self {
            Self::Integer(_) => self.integer().is_some(),
            Self::Array(items) => items.iter().all(Self::fits),
            Self::Map(fields) => fields.values().all(Self::fits),
            _ => true,
        }
    }

    fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = *self { number.try_into().ok() } else { None }
    }

    fn text(&self) -> Option<&'a str> {
        if let Self::Text(text) = *self { Some(text) } else { None }
    }
}
