//! The checkers. Each keeps books of its own, from what the world saw and what the disk holds.

mod admitted;
mod bounded;
mod budget;
mod context;
mod fair;
mod files;
mod forks;
mod heard;
mod once;
mod policy;
mod replies;
mod requests;
mod rules;
mod sealed;
mod state;
mod story;
mod verdict;

use std::fmt;

use flynn_core::{CallId, Input, Mission, Record, Time};
use flynn_fake::wire::{Request, Tokens};
use serde::Serialize;

pub(crate) use self::rules::rests_on;
use crate::Terms;
use crate::terms::only_reads;

pub(crate) type Verdict = Result<(), Violation>;

/// Something that the world saw. They come in the order in which they happened.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Observation<'a> {
    /// The user is starting or resuming the mission under these terms.
    Launched(&'a Terms),
    /// The user has left the run for a fork of it, which inherits these events. All that follows is the fork's.
    Forked(&'a [Record]),
    /// This can now be read back from the log.
    Stored(&'a Record),
    /// The driver is about to be given this.
    Fed(&'a Input),
    /// That step is stored and its effects have begun. This is the live state.
    Stepped(&'a Mission),
    /// The state that flynn folded from the log.
    Folded(&'a Mission),
    /// This call was told to stop.
    ToldToStop(CallId),
    /// The process has gone, and its calls with it.
    Exited,
    /// The provider received a request of this many tokens.
    Requested { request: &'a Request, input_tokens: u64, at: Time },
    /// It received one that a real provider would refuse, for this reason.
    Unacceptable(&'a str),
    /// It billed the latest request, perhaps nothing. `reported` says that the whole of that was in its answer.
    Billed { tokens: Tokens, reported: bool },
    /// It will serve nothing before this time.
    Throttled { until: Time },
    /// It wrote a good reply to the latest request, with this much text and arguments. Less may arrive.
    Wrote { bytes: usize },
    /// The model finished asking for a tool call.
    Issued { name: &'a str, arguments: &'a str },
    /// The user approved or declined one.
    Answered { name: &'a str, arguments: &'a str, approved: bool },
    /// The user left the letter with this number in the run's inbox.
    Posted(u64),
    /// The driver is about to read the oldest letter.
    LetterOpened,
    /// It has done so, or `failed` to. The letters with these numbers are left.
    LetterClosed { failed: bool, left: &'a [u64] },
    /// A tool call began to run.
    ToolStarted { name: &'a str, arguments: &'a str },
    /// It ended.
    ToolEnded { name: &'a str, arguments: &'a str },
    /// The check began to run.
    CheckStarted,
    /// It ended.
    CheckEnded { passed: bool },
    /// What the verifier says of all that is stored, once the mission has settled or the run is left.
    Verified(&'a flynn_verify::Report),
}

/// Watches one mission. A closure can be one.
pub trait Checker {
    /// An error says which property the observation breaks, and ends the mission.
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String>;
}

impl<F: FnMut(&Observation<'_>) -> Result<(), String>> Checker for F {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        self(observation)
    }
}

/// A broken property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The checker that found it.
    pub checker: &'static str,
    /// What it saw.
    pub message: String,
}

impl Violation {
    pub(crate) fn new(checker: &'static str, message: impl Into<String>) -> Self {
        Self { checker, message: message.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.checker, self.message)
    }
}

/// The checkers of one mission. The default has the built-in ones, which can judge a real run too.
pub struct Books(Vec<(&'static str, Box<dyn Checker>)>);

impl Default for Books {
    fn default() -> Self {
        Self(vec![
            ("budget", Box::<budget::Budget>::default()),
            ("admitted", Box::<admitted::Admitted>::default()),
            ("policy", Box::<policy::Obeyed>::default()),
            ("fair", Box::<fair::Fair>::default()),
            ("heard", Box::<heard::Heard>::default()),
            ("once", Box::<once::Once>::default()),
            ("replies", Box::<replies::Whole>::default()),
            ("requests", Box::<requests::Requests>::default()),
            ("context", Box::<context::Context>::default()),
            ("files", Box::<files::Files>::default()),
            ("forks", Box::<forks::Fresh>::default()),
            ("verdict", Box::<verdict::Earned>::default()),
            ("bounded", Box::<bounded::Bounded>::default()),
            ("sealed", Box::<sealed::Sealed>::default()),
            ("state", Box::<state::State>::default()),
        ])
    }
}

impl Books {
    /// Shows every checker the observation.
    pub fn observe(&mut self, observation: &Observation<'_>) -> Result<(), Violation> {
        self.0.iter_mut().try_for_each(|(name, checker)| {
            checker.observe(observation).map_err(|message| Violation::new(name, message))
        })
    }

    pub(crate) fn add(&mut self, name: &'static str, checker: Box<dyn Checker>) {
        self.0.push((name, checker));
    }
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message()) }
}

/// Tool calls by name and arguments. The same one can be in it several times.
#[derive(Default)]
struct Calls(Vec<(String, String)>);

impl Calls {
    fn add(&mut self, name: &str, arguments: &str) {
        self.0.push((name.into(), arguments.into()));
    }

    fn position(&self, name: &str, arguments: &str) -> Option<usize> {
        self.0.iter().rposition(|call| call.0 == name && call.1 == arguments)
    }

    /// Whether there was one to remove.
    fn remove(&mut self, name: &str, arguments: &str) -> bool {
        self.position(name, arguments).map(|at| self.0.swap_remove(at)).is_some()
    }
}
