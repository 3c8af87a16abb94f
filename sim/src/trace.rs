//! An event in one short line.

use flynn_core::{Action, Event, Finish, Outcome, Question, Record, tool_uses};

pub(crate) fn line(record: &Record) -> String {
    let detail = match &record.event {
        Event::DispatchStart { call, action, .. } => format!("#{call} {}", what(action)),
        Event::DispatchRejected { call, action, reason, .. } => {
            format!("#{call} {}: {reason:?}", what(action))
        }
        Event::DispatchStopping { call, .. } => format!("#{call}"),
        Event::DispatchEnd { call, outcome, charge } => {
            let charges =
                [("spent", charge.spent.tokens), ("unconfirmed", charge.unconfirmed.tokens)];
            let charges = charges
                .iter()
                .filter(|(_, tokens)| *tokens > 0)
                .map(|(kind, tokens)| format!(", {tokens} {kind}"));
            format!("#{call} {}{}", how(outcome), charges.collect::<String>())
        }
        Event::RetryScheduled { attempt, until } => {
            format!("{attempt} in {} ms", until.ms_since(record.time))
        }
        Event::ApprovalRequested(Question { index, concerns, saves, .. }) => {
            format!("tool call {index}: {concerns:?}, saves {saves:?}")
        }
        Event::ApprovalAnswered { consent, .. } => format!("{consent:?}"),
        Event::CheckRecorded { passed, .. } => passed.to_string(),
        Event::NoteAdded { kind, .. } => format!("{kind:?}"),
        Event::WarningRaised { kind, .. } => format!("{kind:?}"),
        Event::FilesRecorded { snapshot, .. } => snapshot.tree.clone(),
        Event::FilesRestored(restoration) => format!("{:?}", restoration.purpose),
        Event::ContextRewound { keep, .. } => format!("to {keep} messages"),
        Event::RunHalting { reason } => reason.clone(),
        Event::OutcomeRecorded(ending) => format!("{}: {}", ending.status.name(), ending.reason),
        _ => String::new(),
    };
    format!("{:>6} {} {detail}", record.seq, record.event.name()).trim_end().into()
}

fn what(action: &Action) -> String {
    match action {
        Action::Model(it) => {
            format!("model, up to {} tokens in and {} out", it.input_bound, it.output_limit)
        }
        Action::Tool { index } => format!("tool call {index}"),
        Action::Check => "check".into(),
    }
}

fn how(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Model { response, .. } => match &response.finish {
            Finish::Fault(fault) => format!("{:?}", fault.kind),
            finish => {
                let calls: Vec<_> = tool_uses(&response.parts).map(|call| &call.name).collect();
                format!("{finish:?} {calls:?}")
            }
        },
        Outcome::Tool(output) => if output.result.is_error { "error" } else { "ok" }.into(),
        Outcome::Check(report) => format!("{:?}", report.exit),
        Outcome::Lost { told: None } => "lost".into(),
        Outcome::Lost { told: Some(_) } => "lost, and reported to the model".into(),
    }
}
