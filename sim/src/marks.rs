//! The rare things that a run of seeds reached. A fault that never bites proves nothing.

use flynn_core::{Event, FaultKind, Finish, NoteKind, Outcome, Refusal, Status, WarningKind};
use serde::Serialize;

use crate::Trap;

/// A branch that few missions take.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::VariantArray,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the names are the descriptions")]
pub enum Mark {
    Verified,
    Unverified,
    Failed,
    CheckFailed,
    OutOfBudget,
    Parked,
    Interrupted,
    RefusedDenied,
    RefusedDeclined,
    RefusedInvalid,
    RefusedCutOff,
    RefusedSkipped,
    RefusedOverBudget,
    StreamCut,
    StreamStalled,
    StreamMalformed,
    ReplyEmpty,
    ModelCallStopped,
    Retried,
    RetriedFourTimes,
    ImagesDropped,
    LoopNudged,
    CheckSentBack,
    CutReplyContinued,
    HoldExceeded,
    UsageMissing,
    ContextTruncated,
    CallToldToStop,
    RunHalted,
    LostCallSafeToRepeat,
    LostCallReported,
    ReadsRanTogether,
    Approved,
    StaleAnswerIgnored,
    LateResultIgnored,
    SecondWriterRefused,
    TermsChanged,
    AppendLost,
    AppendStoredButFailed,
    CrashBeforeEffects,
    FaultDuringRecovery,
    RecordShowsOverdraft,
    EarlierSealExtended,
}

/// The marks of one mission.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks(u64);

impl Marks {
    pub(crate) fn has(self, mark: Mark) -> bool {
        self.0 & (1 << mark as u8) != 0
    }

    pub(crate) fn set(&mut self, mark: Mark) {
        self.0 |= 1 << mark as u8;
    }

    pub(crate) fn mishap(&mut self, sprung: Option<Trap>, resuming: bool) {
        let Some(trap) = sprung else { return };
        self.set(match trap {
            Trap::Lost => Mark::AppendLost,
            Trap::StoredButFailed => Mark::AppendStoredButFailed,
            Trap::CrashAfter => Mark::CrashBeforeEffects,
        });
        if resuming {
            self.set(Mark::FaultDuringRecovery);
        }
    }

    pub(crate) fn record(&mut self, event: &Event) {
        mark_of(event).inspect(|mark| self.set(*mark));
    }
}

fn mark_of(event: &Event) -> Option<Mark> {
    Some(match event {
        Event::OutcomeRecorded(ending) => match ending.status {
            Status::Verified => Mark::Verified,
            Status::Unverified => Mark::Unverified,
            Status::Failed => Mark::Failed,
            Status::CheckFailed => Mark::CheckFailed,
            Status::OutOfBudget => Mark::OutOfBudget,
            Status::Parked => Mark::Parked,
            Status::Interrupted => Mark::Interrupted,
        },
        Event::DispatchRejected { reason, .. } => match reason {
            Refusal::Denied => Mark::RefusedDenied,
            Refusal::Declined => Mark::RefusedDeclined,
            Refusal::Invalid => Mark::RefusedInvalid,
            Refusal::CutOff => Mark::RefusedCutOff,
            Refusal::Skipped => Mark::RefusedSkipped,
            Refusal::OverBudget => Mark::RefusedOverBudget,
        },
        Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. } => {
            let Finish::Fault(fault) = &response.finish else { return None };
            match fault.kind {
                FaultKind::Cut => Mark::StreamCut,
                FaultKind::Stalled => Mark::StreamStalled,
                FaultKind::Malformed => Mark::StreamMalformed,
                FaultKind::Empty => Mark::ReplyEmpty,
                FaultKind::Stopped => Mark::ModelCallStopped,
                _ => return None,
            }
        }
        Event::DispatchEnd { outcome: Outcome::Lost { told: None }, .. } => {
            Mark::LostCallSafeToRepeat
        }
        Event::DispatchEnd { outcome: Outcome::Lost { told: Some(_) }, .. } => {
            Mark::LostCallReported
        }
        Event::NoteAdded { kind, .. } => match kind {
            NoteKind::CheckFailed => Mark::CheckSentBack,
            NoteKind::Repeating => Mark::LoopNudged,
            NoteKind::CutOff => Mark::CutReplyContinued,
        },
        Event::WarningRaised { kind, .. } => match kind {
            WarningKind::ContextTruncated => Mark::ContextTruncated,
            WarningKind::UsageMissing => Mark::UsageMissing,
            WarningKind::HoldExceeded => Mark::HoldExceeded,
        },
        Event::RetryScheduled { attempt: 4, .. } => Mark::RetriedFourTimes,
        Event::RetryScheduled { .. } => Mark::Retried,
        Event::ImagesDropped { .. } => Mark::ImagesDropped,
        Event::DispatchStopping { .. } => Mark::CallToldToStop,
        Event::RunHalting { .. } => Mark::RunHalted,
        Event::ApprovalAnswered { approved: true, .. } => Mark::Approved,
        Event::RunResumed { settings: Some(_), .. } => Mark::TermsChanged,
        _ => return None,
    })
}
