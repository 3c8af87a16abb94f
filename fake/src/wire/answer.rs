//! A turn as an HTTP response, and what it is billed.

use std::ops::AddAssign;
use std::time::Duration;

use super::{Protocol, Request, chat, messages};
use crate::turn::{Charge, Stop, Turn};

/// Billed tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Read; none of it is cached.
    pub input: u64,
    /// Written.
    pub output: u64,
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
    }
}

/// How content turns into tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meter {
    /// Four is typical; one is the worst that a tokenizer does.
    pub bytes_per_token: usize,
    /// For each image.
    pub image_tokens: u64,
}

impl Default for Meter {
    fn default() -> Self {
        Self { bytes_per_token: 4, image_tokens: 1000 }
    }
}

impl Meter {
    fn tokens(self, bytes: usize) -> u64 {
        bytes.div_ceil(self.bytes_per_token.max(1)).max(1) as u64
    }

    /// The tokens of a request.
    pub fn input(self, request: &Request) -> u64 {
        let images: usize = request.results().iter().map(|result| result.images.len()).sum();
        self.tokens(request.content_bytes()) + images as u64 * self.image_tokens
    }
}

/// What happens once an answer's body has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The response ends properly.
    Orderly,
    /// The connection drops.
    Cut,
    /// The connection stays open and silent.
    Stall,
}

/// An HTTP response, and its cost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// The wait before the head.
    pub delay: Duration,
    /// The HTTP status.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// As much of the body as is sent.
    pub body: Vec<u8>,
    /// What follows it.
    pub end: End,
    /// What goes in the provider's books, whatever the body reports.
    pub billed: Tokens,
    /// How many of the turn's tool calls it finished and stood by. Only those may run.
    pub whole_calls: usize,
    /// The bytes of its text and arguments, unless it ends in a refusal or an error.
    pub written: Option<usize>,
}

/// A turn once the output limit has been applied: what each protocol streams.
pub(super) struct Reply<'a> {
    pub id: String,
    pub model: &'a str,
    pub redacted_reasoning: bool,
    pub reasoning: Option<&'a str>,
    pub text: &'a str,
    pub calls: Vec<ReplyCall<'a>>,
    pub stop: &'a Stop,
    pub usage: Option<Tokens>,
}

pub(super) struct ReplyCall<'a> {
    pub id: String,
    pub name: &'a str,
    pub arguments: &'a str,
}

/// Answers a request. `serial` keeps the ids in one answer apart from those in others.
pub fn render(request: &Request, turn: &Turn, serial: u64, meter: Meter) -> Answer {
    if let Some((status, body)) = &turn.document {
        return document(turn, *status, body);
    }
    let (reply, billed) = generate(request, turn, serial, meter);
    let events = match request.protocol {
        Protocol::Messages => messages::stream(&reply),
        Protocol::Chat => chat::stream(&reply),
    };
    let whole_calls = match reply.stop {
        Stop::Natural => turn.calls.len(),
        Stop::Truncated => {
            let but_last =
                reply.calls.iter().zip(&turn.calls).take(turn.calls.len().saturating_sub(1));
            but_last.filter(|(sent, meant)| sent.arguments == meant.1).count()
        }
        Stop::Refused | Stop::Error { .. } => 0,
    };
    let arguments: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
    let written = matches!(reply.stop, Stop::Natural | Stop::Truncated)
        .then_some(reply.text.len() + arguments);
    Answer { billed, whole_calls, written, ..answer(turn, 200, "text/event-stream", events) }
}

/// The 400 for a request that [`parse`](super::parse) refused.
pub fn refusal(violation: &str) -> Answer {
    let body = crate::turn::error_json("invalid_request_error", violation).to_string();
    document(&Turn::empty(), 400, &body)
}

fn document(turn: &Turn, status: u16, body: &str) -> Answer {
    answer(turn, status, "application/json", body.into())
}

fn answer(turn: &Turn, status: u16, content_type: &str, body: String) -> Answer {
    let mut headers = turn.headers.clone();
    if !headers.iter().any(|(name, _)| name == "content-type") {
        headers.push(("content-type".into(), content_type.into()));
    }
    let (length, end) = turn.break_off.unwrap_or((usize::MAX, End::Orderly));
    let mut body = body.into_bytes();
    body.truncate(length);
    Answer {
        delay: turn.delay,
        status,
        headers,
        body,
        end,
        billed: Tokens::default(),
        whole_calls: 0,
        written: None,
    }
}

fn generate<'a>(
    request: &'a Request,
    turn: &'a Turn,
    serial: u64,
    meter: Meter,
) -> (Reply<'a>, Tokens) {
    let limit = usize::try_from(request.output_limit).unwrap_or(usize::MAX);
    let mut room = Room { limit: limit.saturating_mul(meter.bytes_per_token.max(1)), wanted: 0 };
    let reasoning = turn.reasoning.as_deref().map(|text| room.take(text));
    let text = room.take(&turn.text);
    let calls = turn.calls.iter().enumerate().map_while(|(position, (name, arguments))| {
        let id = turn.call_id.clone().unwrap_or_else(|| format!("fake_{serial}_{position}"));
        let name = room.take(name);
        (!room.ran_out()).then(|| ReplyCall { id, name, arguments: room.take(arguments) })
    });
    let calls = calls.collect();
    let input = meter.input(request);
    let billed = match turn.charge {
        Charge::BySize => Tokens { input, output: meter.tokens(room.wanted.min(room.limit)) },
        Charge::WholeLimit => Tokens { input, output: request.output_limit },
        Charge::Exactly(tokens) => tokens,
    };
    let reply = Reply {
        id: format!("reply_{serial}"),
        model: &request.model,
        redacted_reasoning: turn.redacted_reasoning,
        reasoning,
        text,
        calls,
        stop: if room.ran_out() { &Stop::Truncated } else { &turn.stop },
        usage: (request.wants_usage && !turn.hides_usage).then_some(billed),
    };
    (reply, billed)
}

/// The bytes that the output limit allows.
struct Room {
    limit: usize,
    wanted: usize,
}

impl Room {
    fn take<'a>(&mut self, text: &'a str) -> &'a str {
        let left = self.limit.saturating_sub(self.wanted);
        self.wanted += text.len();
        &text[..text.floor_char_boundary(left)]
    }

    fn ran_out(&self) -> bool {
        self.wanted > self.limit
    }
}

/// Text as two deltas, so that a client has to join them and a cut can fall between.
pub(super) fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}
