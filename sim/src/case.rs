//! A mission written out move by move, so that it needs no seed.

use std::fmt;
use std::str::FromStr;

use flynn_core::{Autonomy, Capability, Containment, OnApproval};
use serde::{Deserialize, Serialize};

use crate::{Provider, Terms};

/// A scripted mission. It parses from, and displays as, JSON with a move on each line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case is about.
    #[serde(default)]
    pub about: String,
    /// The mission's own seed, which sets the jitter of its retries.
    #[serde(default)]
    pub jitter: u64,
    /// The provider counts a token for every byte, the worst that a tokenizer does, and not for every four.
    #[serde(default)]
    pub dense_tokens: bool,
    /// What the user starts it with.
    #[serde(default)]
    pub terms: Terms,
    /// What happens before the calm. A move that does not apply when its turn comes is skipped.
    pub moves: Vec<Move>,
}

/// One thing that the world does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// The user starts the mission, or resumes it. While it works, that must be refused.
    Launch(Launch),
    /// The provider streams a reply.
    Reply(Reply),
    /// The provider answers with an HTTP error.
    Reject(Rejection),
    /// The connection to the provider fails.
    Unreachable,
    /// The running tool call with this index, modulo their number, ends.
    ToolEnds(usize, ToolEnd),
    /// The check ends.
    CheckEnds(CheckEnd),
    /// An earlier call's outcome arrives again, or late. 0 is the latest.
    Echo(usize),
    /// This many milliseconds pass.
    Wait(u64),
    /// Nothing answers until the mission's next deadline.
    Hang,
    /// The clock jumps by this many milliseconds.
    JumpClock(i64),
    /// The process dies.
    Crash,
    /// The next append goes wrong.
    Trap(Trap),
    /// Every append fails from now on, or no longer does.
    DiskFull(bool),
    /// The user sends a message.
    Steer,
    /// The user cancels.
    Cancel,
    /// The user answers a request for approval.
    Answer(Answer),
    /// The user leaves a letter in the run's inbox, whether or not the run is working.
    Post(Post),
    /// The run reads its oldest letter.
    ReadLetter,
    /// The user forks the run this many events before its end, modulo their number and rounded
    /// down to a step. The mission goes on with the fork.
    Fork(usize),
    /// The workspace is scanned, and the user has edited it or has not.
    Rescan(bool),
    /// An hour later, the user has files changed on the account of a run that is not working.
    Restore(Restore),
}

/// What a letter says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Post {
    /// A message.
    Steer,
    /// Stop.
    Cancel,
    /// An answer to the latest request in the log.
    Answer(Answer),
}

/// What the user has done with a run's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restore {
    /// They are taken back.
    Undo,
    /// They are brought into another folder.
    Merge,
    /// They are taken back from there.
    Unmerge,
}

/// How the user starts or resumes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Launch {
    /// With a further message.
    #[serde(skip_serializing_if = "is_default")]
    pub message: bool,
    /// With other terms.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<Change>,
}

/// A change of terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Doubles the ceilings and the turn limit, and adds a little.
    Raise,
    /// Halves them.
    Lower,
    /// Takes away the granted capability with this index, modulo their number.
    Revoke(usize),
    /// Goes on with another provider.
    Switch(Provider),
    /// Goes on with this autonomy.
    Autonomy(Autonomy),
    /// Adds a rule that denies this.
    Deny(Capability),
    /// Goes on with somebody to ask, or with nobody.
    OnApproval(OnApproval),
    /// Goes on in this sandbox.
    Sandbox(Containment),
}

/// A streamed reply. The default is an empty one, honestly billed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Signed reasoning comes first.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: bool,
    /// How many words it says.
    #[serde(skip_serializing_if = "is_default")]
    pub words: usize,
    /// Its tool calls.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// All its calls have this id.
    #[serde(skip_serializing_if = "is_default")]
    pub call_id: Option<String>,
    /// How it ends.
    #[serde(skip_serializing_if = "is_default")]
    pub end: End,
    /// What it bills and reports.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// It arrives in pieces of this many bytes; 0 is all at once.
    #[serde(skip_serializing_if = "is_default")]
    pub split: usize,
}

/// A tool call. Each but `Again` has arguments that no other has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Reads this path.
    Read(String),
    /// Writes this path.
    Write(String),
    /// Runs a command that has no parts.
    Bash,
    /// Runs this line, and requests these. `&&` joins parts, and `$` leaves one open. `rm` erases,
    /// `shred` destroys, `eval` does not parse, and a part with `push` is outward.
    Command(String, Vec<Capability>),
    /// Acts on the outside world.
    Deploy,
    /// Marks the place under this name.
    Checkpoint(String),
    /// Goes back to the mark of this name.
    Rewind(String),
    /// The call before this one, exactly.
    Again,
    /// This name and these arguments, whatever they are.
    Raw(String, String),
}

/// How a reply ends. A number is how far into the stream, in ten-thousandths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// As it should.
    #[default]
    Complete,
    /// The provider says that the output limit ended it.
    Truncated,
    /// The model declines.
    Refused,
    /// With an error event.
    ErrorFrame,
    /// The connection drops.
    Cut(u16),
    /// The body ends in good order, but early.
    Short(u16),
    /// It goes silent until the idle timeout.
    Stall(u16),
    /// With an event that is not JSON.
    Garbled(u16),
}

/// What a provider bills and reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Usage {
    /// What was read and written.
    #[default]
    Honest,
    /// As much output as the request allows.
    WholeLimit,
    /// It bills the whole limit and reports nothing.
    Missing,
    /// It bills the whole limit and reports zeros.
    Zeros,
    /// It bills and reports a tenth of the input.
    Low,
    /// It bills and reports more than the request allows.
    High,
}

/// An HTTP error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    /// 429, with a `Retry-After` of this many seconds unless it is 0.
    RateLimit(u64),
    /// 429, for want of credit.
    NoCredit,
    /// Any other status.
    Status(u16),
}

/// How a tool call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolEnd {
    /// With a line of output.
    Ok,
    /// With an error.
    Error,
    /// With several kilobytes.
    Large,
    /// With a picture.
    Image,
    /// With a snapshot, unless the tool only reads.
    Changed,
    /// With word of what the sandbox kept it from doing.
    Blocked,
}

/// How the check ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckEnd {
    /// With exit code 0.
    Pass,
    /// The same, with a snapshot.
    PassChanged,
    /// With exit code 1, or killed if it was told to stop.
    Fail,
    /// With exit code 1, and word of what the sandbox kept it from doing.
    Blocked,
    /// It could not start.
    NotRun,
}

/// How an append goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trap {
    /// It fails, and nothing is stored.
    Lost,
    /// It is stored, yet reports a failure.
    StoredButFailed,
    /// It is stored, and the process dies before any effect starts.
    CrashAfter,
}

/// An answer to a request for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Yes.
    Approve,
    /// Yes, for the rest of the run.
    ApproveForRun,
    /// Yes, for the project.
    ApproveForProject,
    /// No.
    Deny,
    /// Yes, to an earlier request.
    ApproveStale,
    /// Yes, to this request with other arguments.
    ApproveAltered,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let case: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.to_string())?;
        case.terms.validate()?;
        for step in &case.moves {
            if let Move::Launch(Launch { change: Some(Change::Deny(rule)), .. }) = step {
                crate::terms::validate_rule(rule)?;
            }
        }
        match case.moves.iter().find(|step| matches!(step, Move::Reject(Rejection::Status(..300))))
        {
            Some(step) => Err(format!("{step} is no error status")),
            None => Ok(case),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moves: Vec<String> = self.moves.iter().map(|step| format!("\n    {step}")).collect();
        writeln!(f, "{{\n  \"about\": {},", json(&self.about)?)?;
        writeln!(f, "  \"jitter\": {},\n  \"dense_tokens\": {},", self.jitter, self.dense_tokens)?;
        writeln!(f, "  \"terms\": {},\n  \"moves\": [{}\n  ]\n}}", self.terms, moves.join(","))
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json(self)?)
    }
}

/// As JSON, with only what differs from the default.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json(&self.unusual())?)
    }
}

impl Terms {
    pub(crate) fn unusual(&self) -> serde_json::Map<String, serde_json::Value> {
        let usual = serde_json::json!(Self::default());
        let serde_json::Value::Object(mut fields) = serde_json::json!(self) else {
            return Default::default();
        };
        fields.retain(|key, value| usual[key] != *value);
        fields
    }
}

fn json(value: &impl Serialize) -> Result<String, fmt::Error> {
    serde_json::to_string(value).map_err(|_| fmt::Error)
}
