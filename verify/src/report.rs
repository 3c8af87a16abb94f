//! The outcome of verifying, tier by tier, for a person or as JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::cbor::Reader;
use crate::failure::quoted;
use crate::rules::Findings;
use crate::{Checkpoint, Failure, PublicKey, Signed, checkpoint};

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A sealed run.
    Record,
    /// A sealed run with its content.
    Bundle,
    /// A proof of one event.
    EventProof,
    /// A proof that one seal extends another.
    ConsistencyProof,
    /// A seal alone.
    Checkpoint,
}

impl Kind {
    /// From an input's first bytes. What is nothing else is judged as a record.
    pub(crate) fn of(start: &[u8]) -> Self {
        let mut reader = Reader::new(start);
        if reader.skip_if(&checkpoint::OPENING) {
            return Self::Checkpoint;
        }
        match reader.head().and_then(|_| reader.text()) {
            Ok("bundle") => Self::Bundle,
            Ok("size") => Self::EventProof,
            Ok("after") => Self::ConsistencyProof,
            _ => Self::Record,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Record => "record",
            Self::Bundle => "record with content",
            Self::EventProof => "proof of one event",
            Self::ConsistencyProof => "proof of consistency",
            Self::Checkpoint => "checkpoint",
        })
    }
}

/// A group of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// The bytes are those that a trusted key signed.
    Integrity,
    /// Every action was admitted, and ran as its verdict said.
    Governance,
    /// The ledger stayed under its ceiling.
    Budget,
    /// A success rests on a check.
    GroundTruth,
}

impl Tier {
    /// In the order of a report.
    pub const ALL: [Self; 4] = [Self::Integrity, Self::Governance, Self::Budget, Self::GroundTruth];

    fn name(self) -> &'static str {
        ["integrity", "governance", "budget", "ground truth"][self as usize]
    }
}

/// What one tier says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Verdict {
    /// Its rules hold.
    Passed {
        /// What was found.
        message: String,
    },
    /// The first that does not.
    Failed(Failure),
    /// It could not be judged.
    Skipped {
        /// Why not.
        message: &'static str,
    },
}

/// What came of verifying one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What the file was taken for.
    pub kind: Kind,
    /// The checkpoint, if integrity holds.
    pub signed: Option<Signed>,
    /// The stream's name, if integrity holds.
    pub stream: Option<String>,
    /// The `result` of the last event, if that is an outcome. A verified record can be of a run that failed.
    pub outcome: Option<String>,
    /// The earlier checkpoint, in a proof of consistency that holds.
    pub before: Option<Checkpoint>,
    verdicts: [Verdict; 4],
    /// The tier that speaks for the whole, if one failed.
    decisive: Option<Tier>,
}

impl Report {
    /// For input whose integrity is broken, so that nothing in it can be believed.
    pub fn refusal(kind: Kind, failure: Failure) -> Self {
        let skipped = || Verdict::Skipped { message: "not checked" };
        let verdicts = [Verdict::Failed(failure), skipped(), skipped(), skipped()];
        let decisive = Some(Tier::Integrity);
        Self { kind, signed: None, stream: None, outcome: None, before: None, verdicts, decisive }
    }

    pub(crate) fn of_proof(kind: Kind, signed: Signed, message: String) -> Self {
        let skipped = || Verdict::Skipped { message: "needs the whole record" };
        let verdicts = [Verdict::Passed { message }, skipped(), skipped(), skipped()];
        let stream = Some(signed.checkpoint.origin.clone());
        Self {
            kind,
            signed: Some(signed),
            stream,
            outcome: None,
            before: None,
            verdicts,
            decisive: None,
        }
    }

    pub(crate) fn of_run(kind: Kind, stream: &str, signed: Signed, findings: Findings) -> Self {
        let Findings { verdicts: [governance, budget, truth], decisive, outcome } = findings;
        let content = if kind == Kind::Bundle { " and their content" } else { "" };
        let message = format!("{} events{content} match the signed root", signed.checkpoint.size);
        let verdicts = [Verdict::Passed { message }, governance, budget, truth];
        Self {
            kind,
            signed: Some(signed),
            stream: Some(stream.into()),
            outcome,
            before: None,
            verdicts,
            decisive,
        }
    }

    /// What one tier says.
    pub fn verdict(&self, tier: Tier) -> &Verdict {
        &self.verdicts[tier as usize]
    }

    /// Why it is not verified; `None` if it is. One of the standard's rules comes before flynn's own.
    pub fn failure(&self) -> Option<&Failure> {
        match self.verdict(self.decisive?) {
            Verdict::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

/// Safe for a terminal.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure() {
            None => write!(f, "verified: {}", self.kind)?,
            Some(failure) => write!(f, "NOT VERIFIED: {}", failure.code)?,
        }
        for tier in Tier::ALL {
            write!(f, "\n  {:<14}", tier.name())?;
            match self.verdict(tier) {
                Verdict::Passed { message } => write!(f, "ok      {message}")?,
                Verdict::Failed(failure) => write!(f, "FAILED  {failure}")?,
                Verdict::Skipped { message } => write!(f, "-       {message}")?,
            }
        }
        if let Some((stream, signed)) = self.stream.as_ref().zip(self.signed.as_ref()) {
            write!(f, "\n  {:<14}{}", "stream", quoted(stream))?;
            write!(f, "\n  {:<14}{}", "root", hex::encode(signed.checkpoint.root))?;
            write!(f, "\n  {:<14}{}", "signed by", signed.key)?;
        }
        Ok(())
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            ok: bool,
            #[serde(flatten)]
            failure: Option<&'a Failure>,
            #[serde(skip_serializing_if = "Option::is_none")]
            tier: Option<Tier>,
            kind: Kind,
            stream: Option<&'a str>,
            events: Option<u64>,
            root: Option<String>,
            key: Option<PublicKey>,
            outcome: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            earlier_root: Option<String>,
            tiers: BTreeMap<Tier, &'a Verdict>,
        }
        let signed = self.signed.as_ref();
        let json = Json {
            ok: self.failure().is_none(),
            failure: self.failure(),
            tier: self.decisive,
            kind: self.kind,
            stream: self.stream.as_deref(),
            events: signed.map(|it| it.checkpoint.size),
            root: signed.map(|it| hex::encode(it.checkpoint.root)),
            key: signed.map(|it| it.key),
            outcome: self.outcome.as_deref(),
            earlier_root: self.before.as_ref().map(|it| hex::encode(it.root)),
            tiers: Tier::ALL.into_iter().zip(&self.verdicts).collect(),
        };
        json.serialize(to)
    }
}
