//! Any input or event of the core. A field or variant that is missing here does not compile.

use arbitrary::Unstructured;
use flynn_core::*;

use crate::draw::{Draw, any, pick, rarely};

macro_rules! structs {
    ($($type:ident { $($field:tt),* })*) => {$(
        impl Draw for $type {
            fn draw(u: &mut Unstructured<'_>) -> Self {
                Self { $($field: any(u)),* }
            }
        }
    )*};
}

macro_rules! enums {
    ($($type:ident { $($variant:ident $(($($item:ty),*))? $({ $($field:ident),* })?),* })*) => {$(
        impl Draw for $type {
            fn draw(u: &mut Unstructured<'_>) -> Self {
                let _lists_all = |value: Self| match value { $(Self::$variant { .. } => ()),* };
                let variants: &[fn(&mut Unstructured<'_>) -> Self] = &[$(
                    |_u| Self::$variant $(($(any::<$item>(_u)),*))? $({ $($field: any(_u)),* })?
                ),*];
                pick(u, variants)(u)
            }
        }
    )*};
}

structs! {
    Amount { cost, tokens }
    Blocked { denied, forbidden, reverted }
    Ceiling { cost, tokens }
    Charge { spent, unconfirmed }
    Check { command, baseline }
    CheckReport { exit, output, altered, snapshot, blocked }
    CommandPart { words, open, risk }
    Ending { status, reason, check }
    Fault { kind, message, retry_after_ms }
    FileFact { path, change, version }
    Fork { parent, root, tree, place, grant, rules, ceiling, model, limits }
    Grant { 0 }
    Image { media_type, base64 }
    Intent { subject, needs, requests, parts, read_only, timeout_ms, context }
    Limits {
        turns, retries, check_retries, connect_ms, idle_ms, model_ms, tool_ms, check_ms, memory,
        processes
    }
    LongContext { above, rates }
    ModelSpec { provider, name, base_url, context_window, max_output, price, options }
    Money { 0 }
    Place { workspace, temp, pass_env, sandbox, snapshots, copy_of }
    Price { rates, long }
    Prompts { system, check_failed, repeating, cut_off, interrupted }
    Question { index, digest, concerns, saves }
    Rates { input, cache_read, cache_write, output }
    Record { seq, time, event }
    Reservation { input_bound, output_limit, hold }
    Response { parts, finish, billing }
    Restoration { purpose, folder, before, after }
    Rules { allow, ask, deny, approved }
    Snapshot { tree, changes, unlisted, diff, withheld }
    Time { 0 }
    ToolOutput { result, exit_code, files, snapshot, blocked }
    ToolResult { text, images, is_error }
    ToolSpec { name, description, schema }
    ToolUse { id, name, arguments }
    Usage { input, cache_read, cache_write, output }
}

enums! {
    Access { Read, Write, Execute }
    Action { Model(_), Tool { index }, Check }
    Assessment { Valid(_), Invalid(_) }
    Autonomy { Auto, ReadOnly, Ask, Edit }
    Billing { Nothing, Final(_), Open(_) }
    Capability {
        Read(_), Write(_), Execute, Tool(_), Model(_), Host(_), Secret(_), Tier(_), Command(_),
        Exact(_)
    }
    Change { Created, Modified, Deleted }
    CheckExit { Code(_), Stopped, NotRun }
    Concern { Autonomy, Request(_), Risk(_, _), Rule(_) }
    Consent { Once, No, Run, Project }
    Containment { Basic, InProcess, Unconfined, Seatbelt, Full }
    ContextMove { Checkpoint { name }, Rewind { name, note } }
    Event {
        RunStarted { objective, settings, seed },
        RunResumed { message, settings },
        RunForked(_),
        FilesRecorded { snapshot, job_ran },
        FilesRestored(_),
        ContextRewound { keep, note },
        RunSteered { message },
        RunCancelled {},
        RunWoke {},
        RunHalting { reason },
        ApprovalRequested(_),
        ApprovalAnswered { request, digest, consent },
        DispatchStart { call, action, access, containment, deadline },
        DispatchRejected { call, action, reason, message },
        DispatchStopping { call, note, deadline },
        DispatchEnd { call, outcome, charge },
        RetryScheduled { attempt, until },
        NoteAdded { kind, text },
        ImagesDropped { note },
        WarningRaised { kind, message },
        CheckRecorded { check, passed },
        OutcomeRecorded(_)
    }
    FaultKind {
        Unreachable, Stalled, Cut, Malformed, Empty, RateLimited, Unavailable, Auth, Quota,
        ContextOverflow, Misdirected, BadRequest, Refused, Stopped
    }
    Finish { Complete, Truncated, Fault(_) }
    Input {
        Start { objective, settings, seed },
        Resume { message, settings },
        Fork(_),
        Files { snapshot, job_ran },
        Restore(_),
        Steer(_),
        Cancel,
        Answer { request, digest, consent },
        Wake,
        Done(_, _)
    }
    NoteKind { CheckFailed, Repeating, CutOff }
    OnApproval { Park, Deny }
    Outcome { Model { response, assessments }, Tool(_), Check(_), Lost { told } }
    Part { ToolUse(_), Text(_), Reasoning { text, opaque } }
    Purpose { Undo { to, unsure_too }, Redo, Merge, Unmerge { to }, Remerge }
    Refusal { Denied, Declined, Invalid, CutOff, Skipped, OverBudget }
    Risk { Erases, Unparsed, Destructive, Outward }
    Status { Verified, Unverified, Failed, CheckFailed, OutOfBudget, Parked, Interrupted }
    WarningKind { ContextTruncated, UsageMissing, HoldExceeded }
}

/// Any settings, but mostly ones under which a run gets somewhere.
impl Draw for Settings {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        let usual_model = ModelSpec { max_output: 64_000, price: any(u), ..ModelSpec::default() };
        let model = mostly(u, usual_model);
        let mut tools = Vec::new();
        let mut grant = vec![
            Capability::Model(model.id()),
            Capability::Execute,
            Capability::Write("/p".into()),
        ];
        for name in ["read", "write"] {
            tools.push(ToolSpec { name: name.into(), description: "".into(), schema: "".into() });
            grant.push(Capability::Tool(name.into()));
        }
        Self {
            model,
            place: mostly(u, Place { sandbox: Containment::Basic, ..Place::default() }),
            prompts: mostly(u, Prompts::default()),
            tools: mostly(u, tools).into(),
            grant: mostly(u, Grant(grant)),
            rules: any(u),
            autonomy: mostly(u, Autonomy::Auto),
            on_approval: mostly(u, OnApproval::Park),
            check: any(u),
            ceiling: any(u),
            limits: mostly(u, Limits::default()),
        }
    }
}

fn mostly<T: Draw>(u: &mut Unstructured<'_>, usual: T) -> T {
    if rarely(u) { any(u) } else { usual }
}
