//! flynn's use of the format: an event's content is a private body, and its envelope shows only facts.
//!
//! The envelope is derived from the body here, for the runtime and the verifier alike.

mod disclose;
pub(crate) mod fact;

use sha2::{Digest, Sha256};

use self::disclose::Payload;
use crate::cbor::{Value, Writer};
use crate::failure::require;
use crate::{Code, Event, Failure, Hash};

/// The `schema_version` of every envelope and body written today.
pub const SCHEMA_VERSION: i64 = 1;
/// The `profile` in the first event of a record that carries flynn's facts.
const NAME: &str = "flynn";

/// Random, so that a body's digest does not let anyone test guesses at it.
pub type Salt = [u8; 16];
/// The start of the previous event's leaf hash. It locates a change; only the root detects one.
pub type Link = [u8; 4];

/// The link to the event with this leaf hash.
pub fn link(&[a, b, c, d, ..]: &Hash) -> Link {
    [a, b, c, d]
}

/// What an envelope has besides what its body gives.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The run.
    pub stream: &'a str,
    /// The event's number.
    pub seq: i64,
    /// Unix nanoseconds.
    pub time: i64,
    /// `None` for the first event.
    pub link: Option<Link>,
}

impl<'a> Place<'a> {
    pub(crate) fn of(event: &Event<'a>) -> Self {
        Self { stream: event.stream, seq: event.seq, time: event.time, link: link_in(event) }
    }
}

pub(crate) fn link_in(event: &Event<'_>) -> Option<Link> {
    event.payload.get("prev")?.bytes()?.try_into().ok()
}

pub(crate) fn is_declared_by(first: &Event<'_>) -> bool {
    first.payload.get("profile").and_then(Value::text) == Some(NAME)
}

/// The envelope for `body`, which is a map from the event's type to its fields.
pub fn envelope(place: &Place<'_>, salt: &Salt, body: &[u8]) -> Result<Vec<u8>, Failure> {
    let unreadable =
        || Code::Decode.because("its body lacks a field, or has one of the wrong type");
    let mut fields = Value::parse(body)?.fields();
    let (kind, event) = fields.next().filter(|_| fields.next().is_none()).ok_or_else(unreadable)?;
    let kind = str::from_utf8(kind).map_err(|_| unreadable())?;
    let digest = salted_digest(salt, body);

    let mut payload = Payload::default();
    let actor = payload.disclose(kind, event).ok_or_else(unreadable)?;
    payload.bytes("body", &digest);
    place.link.as_ref().inspect(|link| payload.bytes("prev", *link));
    Ok(Writer::collect(|to| {
        to.map(7).text("seq").integer(place.seq).text("time").integer(place.time);
        to.text("type").text(kind).text("actor").text(actor.name());
        to.text("stream").text(place.stream).text("payload");
        payload.write(to).text("schema_version").integer(SCHEMA_VERSION)
    }))
}

/// Checks that `event` commits to `body`, in a version that this code knows.
pub fn check_body(event: &Event<'_>, salt: &Salt, body: &[u8]) -> Result<(), Failure> {
    check_version(event)?;
    let committed = event.payload.get("body").and_then(Value::bytes);
    require!(
        committed == Some(&salted_digest(salt, body)),
        RootMismatch,
        "its body does not match its digest"
    );
    Ok(())
}

fn check_version(event: &Event<'_>) -> Result<(), Failure> {
    require!(
        event.schema_version == SCHEMA_VERSION,
        Decode,
        "its schema version is {}, so it needs a newer version of flynn",
        event.schema_version
    );
    Ok(())
}

fn salted_digest(salt: &Salt, body: &[u8]) -> Hash {
    Sha256::new().chain_update(salt).chain_update(body).finalize().into()
}
