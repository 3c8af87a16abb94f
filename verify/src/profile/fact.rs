//! flynn's facts, read back from an envelope.

use crate::cbor::Value;
use crate::{Code, Event, Failure};

const TERMS: [&str; 3] = ["sandbox", "ceiling_cost", "ceiling_tokens"];

/// Money in billionths of a dollar, then tokens.
pub(crate) type Amount = [u64; 2];

/// What an event means to flynn's rules.
#[derive(Clone, Copy)]
pub(crate) enum Fact<'a> {
    /// The run started, was forked or resumed, perhaps under new terms.
    Launched(Option<Terms>),
    /// It was told to stop.
    Halting,
    Asked {
        index: i64,
    },
    Answered {
        request: i64,
        approved: bool,
    },
    Started {
        call: i64,
        action: Action,
        access: Access,
        containment: Containment,
        hold: Amount,
    },
    Rejected {
        call: i64,
        action: Action,
        declined: bool,
    },
    Stopping {
        call: i64,
    },
    Ended {
        call: i64,
        charge: Amount,
        exited_well: bool,
        /// Nobody saw it end.
        lost: bool,
    },
    Checked {
        check: i64,
        passed: bool,
    },
    Stopped {
        result: &'a str,
        check: Option<i64>,
    },
    /// The user had files changed while it was stopped.
    Restored {
        undone: bool,
    },
    Other,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub(crate) ceiling: [Option<u64>; 2],
    pub(crate) sandbox: Containment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Model,
    Tool { index: i64 },
    Check,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    Execute,
}

/// The weakest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Containment {
    #[default]
    InProcess,
    Unconfined,
    Basic,
    Seatbelt,
    Full,
}

impl Containment {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::InProcess => "in_process",
            Self::Unconfined => "unconfined",
            Self::Basic => "basic",
            Self::Seatbelt => "seatbelt",
            Self::Full => "full",
        }
    }
}

impl<'a> Fact<'a> {
    pub(crate) fn of(event: &Event<'a>) -> Result<Self, Failure> {
        super::check_version(event)?;
        Self::read(event.kind, event.payload).ok_or_else(|| {
            Code::Decode.because("one of flynn's facts is missing from it, or is not a known value")
        })
    }

    fn read(kind: &str, payload: Value<'a>) -> Option<Self> {
        let integer = |key| payload.get(key)?.integer();
        let flag = |key| payload.get(key)?.flag();
        let word = |key| payload.get(key)?.text();
        let amount = |keys: [&str; 2]| Some(if_any(payload, keys)?.map(Option::unwrap_or_default));
        let action = || match word("kind")? {
            "model" => Some(Action::Model),
            "tool" => Some(Action::Tool { index: integer("index")? }),
            "check" => Some(Action::Check),
            _ => None,
        };
        Some(match kind {
            "run.resumed" if TERMS.iter().all(|key| payload.get(key).is_none()) => {
                Self::Launched(None)
            }
            "run.started" | "run.forked" | "run.resumed" => Self::Launched(Some(Terms {
                ceiling: if_any(payload, ["ceiling_cost", "ceiling_tokens"])?,
                sandbox: containment(word("sandbox")?)?,
            })),
            "run.cancelled" | "run.halting" => Self::Halting,
            "files.restored" => Self::Restored { undone: word("purpose")? == "undo" },
            "approval.requested" => Self::Asked { index: integer("index")? },
            "approval.answered" => {
                Self::Answered { request: integer("request")?, approved: flag("approved")? }
            }
            "dispatch.start" => {
                let action = action()?;
                Self::Started {
                    call: integer("call")?,
                    action,
                    access: if action == Action::Model {
                        Access::Read
                    } else {
                        access(word("access")?)?
                    },
                    containment: containment(word("containment")?)?,
                    hold: amount(["hold_cost", "hold_tokens"])?,
                }
            }
            "dispatch.rejected" => Self::Rejected {
                call: integer("call")?,
                action: action()?,
                declined: word("reason")? == "declined",
            },
            "dispatch.stopping" => Self::Stopping { call: integer("call")? },
            "dispatch.end" => {
                let spent = amount(["spent_cost", "spent_tokens"])?;
                let unconfirmed = amount(["unconfirmed_cost", "unconfirmed_tokens"])?;
                let charge = [0, 1].map(|unit| spent[unit].saturating_add(unconfirmed[unit]));
                let result = word("result")?;
                let exited_well = result == "ok" && integer("exit_code") == Some(0);
                Self::Ended {
                    call: integer("call")?,
                    charge,
                    exited_well,
                    lost: result == "unknown",
                }
            }
            "check.recorded" => Self::Checked { check: integer("check")?, passed: flag("passed")? },
            "outcome.recorded" => {
                Self::Stopped { result: word("result")?, check: integer("check") }
            }
            _ => Self::Other,
        })
    }
}

/// Two amounts that may be absent, but not negative or of another type.
fn if_any(payload: Value<'_>, keys: [&str; 2]) -> Option<[Option<u64>; 2]> {
    let [cost, tokens] =
        keys.map(|key| payload.get(key).map_or(Some(None), |it| it.unsigned().map(Some)));
    Some([cost?, tokens?])
}

fn containment(word: &str) -> Option<Containment> {
    use Containment::{Basic, Full, InProcess, Seatbelt, Unconfined};
    [InProcess, Unconfined, Basic, Seatbelt, Full].into_iter().find(|it| it.name() == word)
}

fn access(word: &str) -> Option<Access> {
    match word {
        "read" => Some(Access::Read),
        "write" => Some(Access::Write),
        "execute" => Some(Access::Execute),
        _ => None,
    }
}
