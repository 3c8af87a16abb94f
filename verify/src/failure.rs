//! Why something did not verify.

use std::fmt;

use serde::{Serialize, Serializer};

/// The codes of the standard's registry that a verifier gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the registry defines them")]
pub enum Code {
    ChainEmpty,
    NonMonotonicSeq,
    StreamMismatch,
    Decode,
    DuplicateMapKey,
    IndefiniteLength,
    InvalidActor,
    InvalidUtf8,
    NonCanonicalCbor,
    TrailingBytes,
    DeniedButExecuted,
    ContainmentDowngrade,
    GateContradiction,
    UnadmittedAction,
    ConsistencyInvalid,
    InclusionInvalid,
    MissingNode,
    RecordDecode,
    RecordEmpty,
    IndexOutOfRange,
    RecordNonCanonical,
    RootMismatch,
    SizeMismatch,
    NoGroundTruth,
    SelfGraded,
    BadContentType,
    CheckpointDecode,
    SignatureInvalid,
    UnknownKey,
}

impl Code {
    /// The registered name.
    pub fn name(self) -> &'static str {
        match self {
            Self::ChainEmpty => "chain.empty",
            Self::NonMonotonicSeq => "chain.non_monotonic_seq",
            Self::StreamMismatch => "chain.stream_mismatch",
            Self::Decode => "enc.decode",
            Self::DuplicateMapKey => "enc.duplicate_map_key",
            Self::IndefiniteLength => "enc.indefinite_length",
            Self::InvalidActor => "enc.invalid_actor",
            Self::InvalidUtf8 => "enc.invalid_utf8",
            Self::NonCanonicalCbor => "enc.non_canonical_cbor",
            Self::TrailingBytes => "enc.trailing_bytes",
            Self::DeniedButExecuted => "gov.admission_denied_but_executed",
            Self::ContainmentDowngrade => "gov.containment_downgrade",
            Self::GateContradiction => "gov.gate_result_contradiction",
            Self::UnadmittedAction => "gov.unadmitted_action",
            Self::ConsistencyInvalid => "merkle.consistency_invalid",
            Self::InclusionInvalid => "merkle.inclusion_invalid",
            Self::MissingNode => "merkle.missing_node",
            Self::RecordDecode => "record.decode",
            Self::RecordEmpty => "record.empty",
            Self::IndexOutOfRange => "record.index_out_of_range",
            Self::RecordNonCanonical => "record.non_canonical",
            Self::RootMismatch => "record.root_mismatch",
            Self::SizeMismatch => "record.size_mismatch",
            Self::NoGroundTruth => "shallow.no_ground_truth",
            Self::SelfGraded => "shallow.self_graded",
            Self::BadContentType => "sign.bad_content_type",
            Self::CheckpointDecode => "sign.checkpoint_decode",
            Self::SignatureInvalid => "sign.signature_invalid",
            Self::UnknownKey => "sign.unknown_key",
        }
    }

    /// A failure with this code, at no event in particular.
    #[cold]
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, seq: None, message: message.into() }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// Its registered code.
    pub code: Code,
    /// The event that breaks it. For one that cannot be read, this is the `seq` that was due.
    pub seq: Option<i64>,
    /// What is wrong, for a person. It quotes nothing from the input unescaped.
    pub message: String,
}

impl Failure {
    /// Names the event, unless one is named already.
    pub fn at(self, seq: i64) -> Self {
        Self { seq: self.seq.or(Some(seq)), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seq {
            Some(seq) => write!(f, "{} at event {seq}: {}", self.code, self.message),
            None => write!(f, "{}: {}", self.code, self.message),
        }
    }
}

impl std::error::Error for Failure {}

/// Fails with `code` unless `holds`. The message is formatted only then.
macro_rules! require {
    ($holds:expr, $code:ident, $($message:tt)+) => {
        if !$holds {
            return Err($crate::Code::$code.because(format!($($message)+)).into());
        }
    };
}
pub(crate) use require;

/// Text from the input, short and unable to act on a terminal.
pub(crate) fn quoted(text: &str) -> String {
    const MOST_BYTES: usize = 100;
    let shown = &text[..text.floor_char_boundary(MOST_BYTES)];
    format!("{}{}", shown.escape_debug(), if shown.len() < text.len() { "…" } else { "" })
}
