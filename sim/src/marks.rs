//! The rare things that a run of seeds reached. A fault that never bites proves nothing.

use flynn_core::{
    Amount, Concern, Consent, Containment, Event, FaultKind, Finish, Mission, NoteKind, Outcome,
    Refusal, Status, WarningKind,
};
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
    Forked,
    ForkOfFork,
    ForkOfAncestor,
    ForkDroppedCall,
    ForkDroppedHold,
    ForkDroppedRequest,
    ForkVoidedCheck,
    ForkNotStored,
    FilesRecorded,
    RescanIgnored,
    RestoredAfterStop,
    RestoredAfterCrash,
    Rewound,
    RewindRefused,
    AutonomyAsked,
    AutonomyDenied,
    AskedForRequest,
    AskedForRisk,
    AskedByRule,
    AskedWithNothingToSave,
    RuleDenied,
    DryRunDenied,
    DeniedWithNobodyToAsk,
    DeniedWithNoSandbox,
    ApprovedForRun,
    ApprovedForProject,
    RanOnLastingApproval,
    ApprovalsCarriedOver,
    ForkDroppedApprovals,
    RanUnconfined,
    CallBlocked,
    LetterRecorded,
    LetterRecordedByFailedAppend,
    LetterOutlivedFailure,
    StaleLetterDropped,
}

/// The marks of one mission.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks(u128);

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

    /// `of_ancestor` says that the place lies in what the forked run itself inherits.
    pub(crate) fn fork(&mut self, inherited: &Mission, of_ancestor: bool) {
        let marks = [
            (Mark::ForkOfFork, inherited.parent().is_some()),
            (Mark::ForkOfAncestor, of_ancestor),
            (Mark::ForkDroppedCall, inherited.wake_at().is_some()),
            (Mark::ForkDroppedHold, inherited.ledger().held != Amount::default()),
            (Mark::ForkDroppedRequest, inherited.pending_approval().is_some()),
            (Mark::ForkDroppedApprovals, !inherited.settings().rules.approved.0.is_empty()),
            (Mark::ForkVoidedCheck, inherited.last_check().is_some()),
        ];
        marks.into_iter().filter(|(_, reached)| *reached).for_each(|(mark, _)| self.set(mark));
    }

    /// `status` is the run's before the event.
    pub(crate) fn record(&mut self, event: &Event, status: Option<Status>) {
        let mark = match event {
            Event::FilesRestored(_) if status.is_some() => Some(Mark::RestoredAfterStop),
            Event::FilesRestored(_) => Some(Mark::RestoredAfterCrash),
            Event::ApprovalRequested(question) => {
                question.concerns.iter().for_each(|concern| {
                    self.set(match concern {
                        Concern::Request(_) => Mark::AskedForRequest,
                        Concern::Risk(..) => Mark::AskedForRisk,
                        Concern::Rule(_) => Mark::AskedByRule,
                        Concern::Autonomy => Mark::AutonomyAsked,
                    })
                });
                question.saves.is_empty().then_some(Mark::AskedWithNothingToSave)
            }
            _ => mark_of(event),
        };
        mark.inspect(|mark| self.set(*mark));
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
        Event::DispatchRejected { reason, message, .. } => match reason {
            Refusal::Denied if message.contains("only read") => Mark::AutonomyDenied,
            Refusal::Denied if message.contains("a rule forbids") => Mark::RuleDenied,
            Refusal::Denied if message.contains("dry run") => Mark::DryRunDenied,
            Refusal::Denied if message.contains("nobody is there") => Mark::DeniedWithNobodyToAsk,
            Refusal::Denied if message.contains("need a sandbox") => Mark::DeniedWithNoSandbox,
            Refusal::Invalid if message.contains("no such checkpoint") => Mark::RewindRefused,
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
        Event::DispatchEnd { outcome, .. }
            if outcome.blocked().is_some_and(|blocked| !blocked.denied.is_empty()) =>
        {
            Mark::CallBlocked
        }
        Event::DispatchStart { containment: Containment::Unconfined, .. } => Mark::RanUnconfined,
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
        Event::ApprovalAnswered { consent: Consent::Once, .. } => Mark::Approved,
        Event::ApprovalAnswered { consent: Consent::Run, .. } => Mark::ApprovedForRun,
        Event::ApprovalAnswered { consent: Consent::Project, .. } => Mark::ApprovedForProject,
        Event::RunResumed { settings: Some(it), .. } if !it.rules.approved.0.is_empty() => {
            Mark::ApprovalsCarriedOver
        }
        Event::RunResumed { settings: Some(_), .. } => Mark::TermsChanged,
        Event::RunForked(_) => Mark::Forked,
        Event::FilesRecorded { .. } => Mark::FilesRecorded,
        Event::ContextRewound { .. } => Mark::Rewound,
        _ => return None,
    })
}
