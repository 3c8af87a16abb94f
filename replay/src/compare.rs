//! What a run was told and did, in a form that two runs can be compared in.

use flynn_core::{
    Action, Assessment, Event, Finish, Mission, Outcome, Record, Text, spoken, tool_uses,
};

/// A message from the user, a tool call, a check or an answer.
#[derive(Clone, Debug)]
pub struct Deed {
    /// Its event.
    pub seq: u64,
    /// `user`, `answer`, `check`, or a tool's name.
    pub kind: String,
    /// What it is about, for a person.
    pub subject: Text,
    /// The whole of it.
    detail: Text,
}

/// The run's deeds, from those that it inherits.
pub fn deeds(records: &[Record]) -> Vec<Deed> {
    let mut mission = Mission::default();
    let deed = |record: &Record| {
        let found = deed(&mission, &record.event);
        mission.apply(record);
        found.map(|(kind, subject, detail)| Deed { seq: record.seq, kind, subject, detail })
    };
    records.iter().filter_map(deed).collect()
}

/// How many deeds two runs have in common before they part.
pub fn shared_deeds(one: &[Deed], other: &[Deed]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a.kind == b.kind && a.detail == b.detail).count()
}

fn deed(mission: &Mission, event: &Event) -> Option<(String, Text, Text)> {
    let whole = |kind: &str, text: Text| Some((kind.into(), text.clone(), text));
    match event {
        Event::RunStarted { objective: text, .. }
        | Event::RunResumed { message: Some(text), .. }
        | Event::RunSteered { message: text } => whole("user", text.clone()),
        Event::DispatchStart { action: Action::Check, .. } => {
            whole("check", mission.settings().check.as_ref()?.command.as_str().into())
        }
        Event::DispatchStart { action: Action::Tool { index }, .. }
        | Event::DispatchRejected { action: Action::Tool { index }, .. } => {
            let (call, assessment) = mission.tool_call(*index)?;
            let subject = match assessment {
                Assessment::Valid(intent) => intent.subject.as_str().into(),
                Assessment::Invalid(_) => call.arguments.clone(),
            };
            let refused = matches!(event, Event::DispatchRejected { .. });
            let kind = if refused { format!("{} (refused)", call.name) } else { call.name.clone() };
            Some((kind, subject, call.arguments.clone()))
        }
        Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. }
            if response.finish == Finish::Complete
                && tool_uses(&response.parts).next().is_none() =>
        {
            whole("answer", spoken(&response.parts).into())
        }
        _ => None,
    }
}
