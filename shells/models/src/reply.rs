//! A reply while it is being assembled, in no protocol's format.

use flynn_core::{Billing, Delta, Fault, FaultKind, Finish, Part, Response, ToolUse, Usage};

use crate::limits;
use crate::sendable::is_blank;

/// How a stream ended.
pub(crate) enum Ending {
    Finish(Finish),
    /// The provider sent this error in place of the rest.
    Error(Vec<u8>),
}

impl Ending {
    pub fn fault(kind: FaultKind, message: impl Into<String>) -> Self {
        Self::Finish(Finish::Fault(Fault::new(kind, message)))
    }

    pub fn not_json(error: &serde_json::Error) -> Self {
        Self::fault(FaultKind::Malformed, format!("an event is not JSON: {error}"))
    }

    /// Gateways pass one protocol's stop reasons through another, so one table serves them all.
    pub fn from_stop_reason(reason: &str, explanation: &str) -> Self {
        let kind = match reason {
            "" => return Self::fault(FaultKind::Cut, "the stream closed with no stop reason"),
            "max_tokens" | "length" | "model_length" | "pause_turn" => {
                return Self::Finish(Finish::Truncated);
            }
            "refusal" | "content_filter" => FaultKind::Refused,
            "schema_enforcement_failed" => FaultKind::Malformed,
            "model_context_window_exceeded" => FaultKind::ContextOverflow,
            "error" | "network_error" | "insufficient_system_resource" => FaultKind::Unavailable,
            _ => return Self::Finish(Finish::Complete),
        };
        match explanation {
            "" => Self::fault(kind, format!("it stopped with `{reason}`")),
            _ => Self::fault(kind, explanation),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Reasoning,
    Call,
    /// A kind of block that we do not know; its content is dropped.
    Unknown,
}

/// The growing strings of a [`Block`].
#[derive(Clone, Copy)]
pub(crate) enum Field {
    /// Words, thinking or arguments.
    Content,
    Opaque,
    Id,
    Name,
    /// Arguments that count only if none are streamed.
    InitialArguments,
}

/// Names a block of the [`Reply`] that gave it out.
#[derive(Clone, Copy)]
pub(crate) struct Slot(usize);

pub(crate) struct Block {
    pub kind: Kind,
    pub content: String,
    pub opaque: String,
    pub id: String,
    pub name: String,
    initial_arguments: String,
}

#[derive(Default)]
pub(crate) struct Reply {
    blocks: Vec<Block>,
    bytes: usize,
    /// What watchers have yet to be shown.
    pub deltas: Vec<Delta>,
    pub usage: Usage,
    pub usage_is_final: bool,
}

impl Reply {
    pub fn open(&mut self, kind: Kind) -> Slot {
        let [content, opaque, id, name, initial_arguments] = Default::default();
        self.blocks.push(Block { kind, content, opaque, id, name, initial_arguments });
        Slot(self.blocks.len() - 1)
    }

    pub fn block(&self, slot: Slot) -> &Block {
        &self.blocks[slot.0]
    }

    pub fn append(&mut self, slot: Slot, field: Field, text: &str) {
        if text.is_empty() {
            return;
        }
        self.bytes += text.len();
        let block = &mut self.blocks[slot.0];
        match (field, block.kind) {
            (Field::Content, Kind::Text) => self.deltas.push(Delta::Text(text.into())),
            (Field::Content, Kind::Reasoning) => self.deltas.push(Delta::Reasoning(text.into())),
            _ => {}
        }
        let string = match field {
            Field::Content => &mut block.content,
            Field::Opaque => &mut block.opaque,
            Field::Id => &mut block.id,
            Field::Name => &mut block.name,
            Field::InitialArguments => &mut block.initial_arguments,
        };
        string.push_str(text);
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes > limits::REPLY_BYTES || self.blocks.len() > limits::REPLY_PARTS
    }

    pub fn into_response(self, finish: Finish) -> Response {
        let complete = finish == Finish::Complete;
        let blocks = self.blocks.into_iter().take(limits::REPLY_PARTS);
        let parts: Vec<_> = blocks.filter_map(|block| block.into_part(complete)).collect();
        let billing = if self.usage_is_final { Billing::Final } else { Billing::Open };
        Response { parts, finish, billing: billing(self.usage) }
    }
}

impl Block {
    fn into_part(self, complete: bool) -> Option<Part> {
        let Self { kind, mut content, opaque, id, name, initial_arguments } = self;
        match kind {
            Kind::Text if !content.is_empty() => Some(Part::Text(content.into())),
            Kind::Reasoning if !content.is_empty() || !opaque.is_empty() => {
                Some(Part::Reasoning { text: content.into(), opaque: opaque.into() })
            }
            Kind::Call => {
                // In a reply that was cut, blank arguments may be ones that had not begun.
                if complete && is_blank(&content) {
                    content =
                        if initial_arguments.is_empty() { "{}".into() } else { initial_arguments };
                }
                Some(Part::ToolUse(ToolUse { id, name, arguments: content.into() }))
            }
            Kind::Text | Kind::Reasoning | Kind::Unknown => None,
        }
    }
}
