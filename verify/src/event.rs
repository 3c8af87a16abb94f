//! One event, and the order that a stream of them must keep.

use crate::cbor::{Flaw, Major, Reader, Value};
use crate::failure::{quoted, require};
use crate::{Code, Failure};

/// Who caused an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// The model.
    Agent,
    /// A person.
    Human,
    /// The runtime.
    System,
}

impl Actor {
    /// As it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Human => "human",
            Self::System => "system",
        }
    }
}

/// An event's required fields, borrowed from its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// Its place in the stream.
    pub seq: i64,
    /// Unix nanoseconds, as the signer saw them.
    pub time: i64,
    /// Its `type`.
    pub kind: &'a str,
    /// Who caused it.
    pub actor: Actor,
    /// The stream's name.
    pub stream: &'a str,
    /// A map.
    pub payload: Value<'a>,
    /// The version of this type's payload.
    pub schema_version: i64,
}

impl<'a> Event<'a> {
    /// Accepts only the canonical encoding of an event.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Failure> {
        // A flaw in the CBOR itself has the more exact code, wherever it is.
        Self::read(bytes).map_err(|failure| Value::parse(bytes).err().unwrap_or(failure))
    }

    #[inline]
    fn read(bytes: &'a [u8]) -> Result<Self, Failure> {
        let mut reader = Reader::new(bytes);
        let count = reader.head()?.of(Major::Map)?;
        let seq = reader.field("seq")?.integer()?;
        let time = reader.field("time")?.integer()?;
        let kind = reader.field("type")?.text()?;
        let actor = actor(reader.field("actor")?)?;
        let stream = reader.field("stream")?.text()?;
        let payload = reader.field("payload")?.value()?;
        require!(payload.is_map(), Decode, "its payload is not a map");
        let mut fields = 7;
        for name in ["span_id", "trace_id", "principal", "causation_id"] {
            fields += optional(&mut reader, name)?;
        }
        let schema_version = reader.field("schema_version")?.integer()?;
        fields += optional(&mut reader, "origin_instance_id")?;
        if fields != count {
            return Err(Flaw::WrongFields.into());
        }
        reader.end()?;
        Ok(Self { seq, time, kind, actor, stream, payload, schema_version })
    }
}

#[inline]
fn actor(reader: &mut Reader<'_>) -> Result<Actor, Failure> {
    let known = [Actor::Agent, Actor::System, Actor::Human];
    match known.into_iter().find(|actor| reader.has_key(actor.name())) {
        Some(actor) => Ok(actor),
        None => Err(Code::InvalidActor.because(format!(
            "its actor is `{}`, not agent, human or system",
            quoted(reader.text()?)
        ))),
    }
}

/// Steps over an optional field. Returns how many there were.
#[inline(always)]
fn optional(reader: &mut Reader<'_>, name: &str) -> Result<u64, Flaw> {
    if !reader.has_key(name) {
        return Ok(0);
    }
    if reader.text()?.is_empty() { Err(Flaw::WrongFields) } else { Ok(1) }
}

/// Checks events one after another: their encoding, one stream, and a rising `seq`.
#[derive(Debug, Default)]
pub struct Chain {
    stream: String,
    /// Zero before the first event.
    seq: i64,
}

impl Chain {
    /// Takes the next event.
    #[inline]
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Result<Event<'a>, Failure> {
        let event = Event::parse(bytes).map_err(|failure| failure.at(self.due()))?;
        self.follow(&event).map_err(|failure| failure.at(event.seq))?;
        Ok(event)
    }

    /// Fails if no event was pushed.
    pub fn finish(&self) -> Result<(), Failure> {
        require!(self.seq > 0, ChainEmpty, "there are no events");
        Ok(())
    }

    pub(crate) fn stream(&self) -> &str {
        &self.stream
    }

    /// The `seq` that would come next, with no gap.
    pub(crate) fn due(&self) -> i64 {
        self.seq.saturating_add(1)
    }

    #[inline]
    fn follow(&mut self, event: &Event<'_>) -> Result<(), Failure> {
        require!(event.seq > 0, NonMonotonicSeq, "`seq` starts at 1");
        if self.seq == 0 {
            self.stream = event.stream.into();
        }
        require!(
            event.stream == self.stream,
            StreamMismatch,
            "it belongs to `{}`, not `{}`",
            quoted(event.stream),
            quoted(&self.stream)
        );
        require!(event.seq > self.seq, NonMonotonicSeq, "it comes after event {}", self.seq);
        self.seq = event.seq;
        Ok(())
    }
}
