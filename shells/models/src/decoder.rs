//! Bytes to a response, however the call ends.

use std::sync::Arc;

use flynn_core::{Billing, Delta, Fault, FaultKind, Finish, Response};

use crate::endpoint::Endpoint;
use crate::failure::Head;
use crate::protocol::Reader;
use crate::reply::{Ending, Reply};
use crate::{limits, sse};

/// Reads the answer to one request: [`head`](Self::head), then [`push`](Self::push) until it
/// [`is_done`](Self::is_done) or the body ends, then [`finish`](Self::finish).
pub struct Decoder {
    endpoint: Arc<Endpoint>,
    reader: Box<dyn Reader>,
    head: Option<Head>,
    content: Content,
    reply: Reply,
    ending: Option<Ending>,
}

/// What the body turned out to be. Its first byte tells; content types are too often wrong.
enum Content {
    Undecided,
    Stream { parser: sse::Parser, bytes: usize },
    Document(Vec<u8>),
}

impl Decoder {
    pub(crate) fn new(reader: Box<dyn Reader>, endpoint: Arc<Endpoint>) -> Self {
        let reply = Reply::default();
        Self { endpoint, reader, head: None, content: Content::Undecided, reply, ending: None }
    }

    /// Takes the status and the headers, which it asks for in lower case. The time serves to read
    /// a `Retry-After` that is a date.
    pub fn head(&mut self, status: u16, header: impl Fn(&str) -> Option<String>, now_unix_ms: u64) {
        let head = Head::new(status, header, now_unix_ms);
        if head.rejection.is_some() {
            self.content = Content::Document(Vec::new());
        }
        self.head = Some(head);
    }

    /// Takes more of the body, split anywhere. Bytes that come once it is done are ignored.
    pub fn push(&mut self, mut bytes: &[u8], on_delta: &mut dyn FnMut(Delta)) {
        if self.is_done() {
            return;
        }
        if let Content::Undecided = self.content {
            bytes = bytes.trim_ascii_start();
            self.content = match bytes.first() {
                None => return,
                Some(b'<' | b'{' | b'[') => Content::Document(Vec::new()),
                Some(_) => Content::Stream { parser: sse::Parser::default(), bytes: 0 },
            };
        }
        match &mut self.content {
            Content::Undecided => {}
            Content::Document(body) => {
                body.extend(bytes.iter().take(limits::ERROR_BODY_BYTES - body.len()));
            }
            Content::Stream { parser, bytes: total } => {
                *total = total.saturating_add(bytes.len());
                self.ending = if *total > limits::STREAM_BYTES {
                    Some(too_large("the stream"))
                } else {
                    read_events(parser, bytes, &mut *self.reader, &mut self.reply, on_delta)
                };
            }
        }
    }

    /// Whether the final event, an error event or a size limit was reached, so that more bytes
    /// would change nothing.
    pub fn is_done(&self) -> bool {
        match &self.content {
            Content::Document(body) => body.len() >= limits::ERROR_BODY_BYTES,
            _ => self.ending.is_some(),
        }
    }

    /// The outcome. `broken` is the transport's fault, or `None` if the body ended in good order;
    /// it counts only if what was read does not already settle the matter.
    pub fn finish(mut self, broken: Option<Fault>) -> Response {
        if broken.is_none() {
            // Some servers leave out the blank line after their last event.
            self.end_last_event();
        }
        let cost_nothing = match &self.head {
            Some(head) => head.rejection.is_some(),
            None => broken.as_ref().is_some_and(|fault| fault.kind == FaultKind::Unreachable),
        };
        let mut finish = self.conclude(broken);
        if let Finish::Fault(fault) = &mut finish {
            fault.message = self.endpoint.fit_to_show(&fault.message);
        }
        let response = self.reply.into_response(finish);
        if cost_nothing { Response { billing: Billing::Nothing, ..response } } else { response }
    }

    fn end_last_event(&mut self) {
        if let (Content::Stream { parser, .. }, None) = (&mut self.content, &self.ending)
            && let Ok(Some(event)) = parser.next(&mut &b"\n\n"[..])
            && is_whole(&event.data)
        {
            self.ending = self.reader.event(&event.name, &event.data, &mut self.reply);
        }
    }

    fn conclude(&mut self, broken: Option<Fault>) -> Finish {
        let head = self.head.take().unwrap_or_default();
        let address = &self.endpoint.address;
        let ending =
            self.ending.take().or_else(|| self.reader.at_eof().filter(|_| broken.is_none()));
        Finish::Fault(match (ending, &self.content, broken) {
            (Some(Ending::Finish(finish)), ..) => return finish,
            (Some(Ending::Error(event)), ..) => head.fault(&event, address),
            (None, _, Some(fault)) if fault.kind == FaultKind::Stopped => fault,
            (None, Content::Document(body), _) if head.rejection.is_some() => {
                head.fault(body, address)
            }
            (None, _, Some(fault)) => fault,
            (None, Content::Document(body), None) => head.not_a_stream(body, address),
            (None, _, None) => Fault::new(FaultKind::Cut, "the stream ended with no final event"),
        })
    }
}

fn read_events(
    parser: &mut sse::Parser,
    mut bytes: &[u8],
    reader: &mut dyn Reader,
    reply: &mut Reply,
    on_delta: &mut dyn FnMut(Delta),
) -> Option<Ending> {
    loop {
        let Ok(event) = parser.next(&mut bytes) else { return Some(too_large("an event")) };
        let sse::Event { name, data } = event?;
        if name == "error" {
            return Some(Ending::Error(data));
        }
        let ending = reader.event(&name, &data, reply);
        reply.deltas.drain(..).for_each(&mut *on_delta);
        if reply.is_too_large() {
            return Some(too_large("the reply"));
        }
        if ending.is_some() {
            return ending;
        }
    }
}

/// Whether an event with no blank line after it has all its data.
fn is_whole(data: &[u8]) -> bool {
    data.trim_ascii() == crate::chat::DONE
        || serde_json::from_slice::<serde::de::IgnoredAny>(data).is_ok()
}

fn too_large(what: &str) -> Ending {
    Ending::fault(FaultKind::Malformed, format!("{what} is over the size limit"))
}
