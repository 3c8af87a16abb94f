//! The vocabulary of the log. Names and meanings here are stored, so they change only by addition.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{
    Blocked, Ceiling, Change, Charge, Consent, Containment, Grant, Intent, Limits, ModelSpec,
    Place, Question, Reservation, Response, Restoration, Rules, Settings, Snapshot, Text, Time,
    ToolOutput,
};

/// Numbers every model call, tool call and check of a run, admitted or not, from 1.
pub type CallId = u64;

/// An event at its place in a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// From 1, with no gaps.
    pub seq: u64,
    /// When its step was decided.
    pub time: Time,
    /// What happened.
    pub event: Event,
}

/// Something from outside that the core must react to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// Begin a run.
    Start {
        /// The goal, in the user's words.
        objective: Text,
        /// The run's settings.
        settings: Arc<Settings>,
        /// The source of the run's random choices.
        seed: u64,
    },
    /// Take over a run that stopped or crashed. Nothing of it is running any more.
    Resume {
        /// A further message from the user.
        message: Option<Text>,
        /// New settings, if they change.
        settings: Option<Arc<Settings>>,
    },
    /// Begin a new run from the state of another. It waits for a resume.
    Fork(Arc<Fork>),
    /// The workspace differs from the latest snapshot, and no call of the run changed it.
    Files {
        /// As it is now.
        snapshot: Snapshot,
        /// Whether the run may have done so after all, by a background job or a call that a crash cut off.
        job_ran: bool,
    },
    /// Files are about to be changed for the user. The run stays stopped.
    Restore(Restoration),
    /// The user says something while the run works.
    Steer(Text),
    /// The user asks the run to stop.
    Cancel,
    /// The user answers the request from [`Mission::pending_approval`](crate::Mission::pending_approval).
    Answer {
        /// The request's number.
        request: u64,
        /// Its digest. An answer that names another call is ignored.
        digest: String,
        /// Whether the call may run, and for how long that holds.
        consent: Consent,
    },
    /// The time from [`Mission::wake_at`](crate::Mission::wake_at) has come.
    Wake,
    /// A call has ended.
    Done(CallId, Outcome),
}

/// A fact in the log: an input, or a decision that it caused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// See [`Input::Start`].
    #[serde(rename = "run.started")]
    RunStarted { objective: Text, settings: Arc<Settings>, seed: u64 },
    /// See [`Input::Resume`].
    #[serde(rename = "run.resumed")]
    RunResumed { message: Option<Text>, settings: Option<Arc<Settings>> },
    /// See [`Input::Fork`].
    #[serde(rename = "run.forked")]
    RunForked(Arc<Fork>),
    /// See [`Input::Files`].
    #[serde(rename = "files.recorded")]
    FilesRecorded { snapshot: Snapshot, job_ran: bool },
    /// See [`Input::Restore`].
    #[serde(rename = "files.restored")]
    FilesRestored(Restoration),
    /// See [`Input::Steer`].
    #[serde(rename = "run.steered")]
    RunSteered { message: Text },
    /// See [`Input::Cancel`].
    #[serde(rename = "run.cancelled")]
    RunCancelled {},
    /// See [`Input::Wake`].
    #[serde(rename = "run.woke")]
    RunWoke {},
    /// The runtime cannot go on. The run fails once nothing is in flight.
    #[serde(rename = "run.halting")]
    RunHalting { reason: String },
    /// A tool call of the latest reply waits for the user. The request's number is this event's `seq`.
    #[serde(rename = "approval.requested")]
    ApprovalRequested(Question),
    /// See [`Input::Answer`].
    #[serde(rename = "approval.answered")]
    ApprovalAnswered { request: u64, digest: String, consent: Consent },
    /// A call was admitted. It may run once this is durable, and is stopped at `deadline`.
    #[serde(rename = "dispatch.start")]
    DispatchStart {
        call: CallId,
        action: Action,
        access: Access,
        containment: Containment,
        deadline: Time,
    },
    /// A call was not admitted and never ran. A refused tool call has `message` for its result.
    #[serde(rename = "dispatch.rejected")]
    DispatchRejected { call: CallId, action: Action, reason: Refusal, message: Text },
    /// A call was told to stop, and is given up at `deadline`. If it fails, `note` ends its result.
    #[serde(rename = "dispatch.stopping")]
    DispatchStopping { call: CallId, note: Text, deadline: Time },
    /// A call ended, and `charge` takes the place of its hold.
    #[serde(rename = "dispatch.end")]
    DispatchEnd { call: CallId, outcome: Outcome, charge: Charge },
    /// The model is called again at `until`, for retry number `attempt`.
    #[serde(rename = "retry.scheduled")]
    RetryScheduled { attempt: u32, until: Time },
    /// The runtime added a message to the conversation.
    #[serde(rename = "note.added")]
    NoteAdded { kind: NoteKind, text: Text },
    /// Every image so far leaves the conversation, and `note` ends the results that had one.
    #[serde(rename = "images.dropped")]
    ImagesDropped { note: Text },
    /// The conversation goes back to its first `keep` messages. What was said to the model since stays, and `note` follows.
    #[serde(rename = "context.rewound")]
    ContextRewound { keep: u64, note: Text },
    /// Something that the user should know. It changes nothing else.
    #[serde(rename = "warning.raised")]
    WarningRaised { kind: WarningKind, message: String },
    /// The check with this call number ran.
    #[serde(rename = "check.recorded")]
    CheckRecorded { check: CallId, passed: bool },
    /// The run stopped.
    #[serde(rename = "outcome.recorded")]
    OutcomeRecorded(Ending),
}

impl Event {
    /// The event's type, as it is stored.
    pub fn name(&self) -> &'static str {
        match self {
            Self::RunStarted { .. } => "run.started",
            Self::RunResumed { .. } => "run.resumed",
            Self::RunForked(_) => "run.forked",
            Self::FilesRecorded { .. } => "files.recorded",
            Self::FilesRestored(_) => "files.restored",
            Self::RunSteered { .. } => "run.steered",
            Self::RunCancelled {} => "run.cancelled",
            Self::RunWoke {} => "run.woke",
            Self::RunHalting { .. } => "run.halting",
            Self::ApprovalRequested(_) => "approval.requested",
            Self::ApprovalAnswered { .. } => "approval.answered",
            Self::DispatchStart { .. } => "dispatch.start",
            Self::DispatchRejected { .. } => "dispatch.rejected",
            Self::DispatchStopping { .. } => "dispatch.stopping",
            Self::DispatchEnd { .. } => "dispatch.end",
            Self::RetryScheduled { .. } => "retry.scheduled",
            Self::NoteAdded { .. } => "note.added",
            Self::ImagesDropped { .. } => "images.dropped",
            Self::ContextRewound { .. } => "context.rewound",
            Self::WarningRaised { .. } => "warning.raised",
            Self::CheckRecorded { .. } => "check.recorded",
            Self::OutcomeRecorded(_) => "outcome.recorded",
        }
    }

    /// The settings that this event puts in force, if any.
    pub fn settings(&self) -> Option<&Arc<Settings>> {
        match self {
            Self::RunStarted { settings, .. } => Some(settings),
            Self::RunResumed { settings, .. } => settings.as_ref(),
            _ => None,
        }
    }

    /// The snapshot that this event names, if any.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::FilesRecorded { snapshot, .. } => Some(snapshot),
            Self::DispatchEnd { outcome: Outcome::Tool(output), .. } => output.snapshot.as_ref(),
            Self::DispatchEnd { outcome: Outcome::Check(report), .. } => report.snapshot.as_ref(),
            _ => None,
        }
    }

    /// The input that this event records, if it is not a decision. Each step begins with one, so
    /// a log can be decided again from its inputs.
    pub fn input(&self) -> Option<Input> {
        Some(match self {
            Self::RunStarted { objective, settings, seed } => Input::Start {
                objective: objective.clone(),
                settings: settings.clone(),
                seed: *seed,
            },
            Self::RunResumed { message, settings } => {
                Input::Resume { message: message.clone(), settings: settings.clone() }
            }
            Self::RunForked(fork) => Input::Fork(fork.clone()),
            Self::FilesRecorded { snapshot, job_ran } => {
                Input::Files { snapshot: snapshot.clone(), job_ran: *job_ran }
            }
            Self::FilesRestored(restoration) => Input::Restore(restoration.clone()),
            Self::RunSteered { message } => Input::Steer(message.clone()),
            Self::RunCancelled {} => Input::Cancel,
            Self::RunWoke {} => Input::Wake,
            Self::ApprovalAnswered { request, digest, consent } => {
                Input::Answer { request: *request, digest: digest.clone(), consent: *consent }
            }
            Self::DispatchEnd { outcome: Outcome::Lost { .. }, .. } => return None,
            Self::DispatchEnd { call, outcome, .. } => Input::Done(*call, outcome.clone()),
            _ => return None,
        })
    }
}

/// How a fork begins. It has its parent's conversation and settings, and none of its calls in flight,
/// approvals, checks or spend.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    /// The run whose events come before this one.
    pub parent: String,
    /// The root of the tree over that run's own events up to here, in hexadecimal.
    pub root: String,
    /// The snapshot that the fork's folder is made from, if there is one.
    pub tree: Option<String>,
    /// Where it works.
    pub place: Place,
    /// What it may do there.
    pub grant: Grant,
    /// Its parent's, moved to its own folder, and with nothing approved.
    pub rules: Rules,
    /// For its own ledger.
    pub ceiling: Ceiling,
    /// Another model than its parent's.
    pub model: Option<ModelSpec>,
    /// Other limits.
    pub limits: Option<Limits>,
}

/// What a call does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Asks the model, holding this much of the budget.
    Model(Reservation),
    /// Runs one of the tool calls of the latest reply.
    Tool {
        /// Which one, from 0.
        index: u32,
    },
    /// Runs the check.
    Check,
}

/// The most that a call can do to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// It changes nothing.
    Read,
    /// It can change something, from inside the runtime.
    Write,
    /// It runs a command, which needs the sandbox.
    Execute,
}

/// Why a call was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// It needs more than the grant gives, a rule denies it, or nobody is there to approve it.
    Denied,
    /// The user did not approve it.
    Declined,
    /// It names no tool, or its arguments are not valid.
    Invalid,
    /// The output limit cut it.
    CutOff,
    /// The run was interrupted or redirected before its turn came.
    Skipped,
    /// Its worst case does not fit under the ceiling.
    OverBudget,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A model call.
    Model {
        /// What came back.
        response: Response,
        /// What each of its tool calls would do, in order.
        assessments: Vec<Assessment>,
    },
    /// A tool call.
    Tool(ToolOutput),
    /// The check.
    Check(CheckReport),
    /// Nobody saw it end, so its effects are unknown. Only the core says this.
    Lost {
        /// The result of a tool call that will not be repeated.
        told: Option<Text>,
    },
}

impl Outcome {
    /// What a tool call or the check was kept from doing.
    pub fn blocked(&self) -> Option<&Blocked> {
        match self {
            Self::Tool(output) => Some(&output.blocked),
            Self::Check(report) => Some(&report.blocked),
            Self::Model { .. } | Self::Lost { .. } => None,
        }
    }
}

/// What a tool made of a call to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assessment {
    /// It is well formed.
    Valid(Intent),
    /// It is not, for this reason.
    Invalid(Text),
}

/// What came of running the check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReport {
    /// How it ended.
    pub exit: CheckExit,
    /// What it printed, or why it could not start.
    pub output: Text,
    /// The files of its baseline that are no longer as they were.
    pub altered: Vec<(String, Change)>,
    /// The workspace after it, if that changed.
    pub snapshot: Option<Snapshot>,
    /// What it was kept from doing.
    pub blocked: Blocked,
}

/// How the check's command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckExit {
    /// By itself, with this exit code.
    Code(i32),
    /// The runtime stopped it.
    Stopped,
    /// It could not be started.
    NotRun,
}

/// Why the runtime spoke to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// The check failed.
    CheckFailed,
    /// The model is going round in a loop.
    Repeating,
    /// The output limit cut the reply.
    CutOff,
}

/// What a warning is about. Each is raised once in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    /// The server seems to drop part of the conversation.
    ContextTruncated,
    /// The provider reports no usage, so upper bounds are charged.
    UsageMissing,
    /// The provider reported more than was held.
    HoldExceeded,
}

/// How and why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// The verdict.
    pub status: Status,
    /// Its cause, for a person.
    pub reason: String,
    /// The call number of the check that the verdict rests on.
    pub check: Option<CallId>,
}

/// The verdict on a stopped run. A run can be resumed from any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The model finished and the check passed.
    Verified,
    /// The model finished and there was no check.
    Unverified,
    /// The run could not go on.
    Failed,
    /// The check still failed after the last attempt.
    CheckFailed,
    /// A ceiling or the turn limit was reached.
    OutOfBudget,
    /// It waits for the user's approval, or is a fork that has not run. An answer, a message or a cancel sets it going again.
    Parked,
    /// The user stopped it, or its process died.
    Interrupted,
}

impl Status {
    /// The name that is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Unverified => "unverified",
            Self::Failed => "failed",
            Self::CheckFailed => "check_failed",
            Self::OutOfBudget => "out_of_budget",
            Self::Parked => "parked",
            Self::Interrupted => "interrupted",
        }
    }
}
