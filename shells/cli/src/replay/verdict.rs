//! What deciding a run again comes to, under its own settings or under others.

use flynn_core::{Action, Event, Mission, Record};
use flynn_replay::{Difference, Finding, Turn};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::policy::Policy;
use crate::progress;
use crate::summary::row;
use crate::terminal::one_line;

pub(super) struct Verdict {
    pub(super) is_same: bool,
    pub(super) text: String,
    /// For the result line of `--json`.
    pub(super) fields: Vec<(&'static str, Value)>,
}

pub(super) fn decided_again(records: &[Record]) -> Verdict {
    let (text, difference) = match flynn_replay::decide_again(records) {
        Ok(steps) => (
            format!(
                "All {steps} steps ({} events) are decided as they were recorded.",
                records.len()
            ),
            Value::Null,
        ),
        Err(difference) => {
            let Difference { seq, recorded, decided } = *difference;
            let show = |event: &Option<Event>| {
                event.as_ref().map_or("nothing more in this step".into(), |it| {
                    one_line(&json!(it).to_string(), 600)
                })
            };
            let text = format!(
                "Event {seq} is decided differently now:{}{}",
                row("recorded", &show(&recorded)),
                row("now", &show(&decided))
            );
            (text, json!({"seq": seq, "recorded": recorded, "decided": decided}))
        }
    };
    let is_same = difference.is_null();
    Verdict { is_same, text, fields: vec![("ok", json!(is_same)), ("difference", difference)] }
}

pub(super) fn under(policy: &Policy, records: &[Record]) -> Result<Verdict, Failure> {
    policy.check(flynn_replay::state_at(records, u64::MAX).settings())?;
    let findings = flynn_replay::what_if(records, &|settings| policy.apply(settings));
    let (mut mission, mut unread) = (Mission::default(), records.iter().peekable());
    let (mut text, mut listed) = ("With these settings:".to_owned(), Vec::new());
    for finding in &findings {
        std::iter::from_fn(|| unread.next_if(|it| it.seq < finding.seq))
            .for_each(|it| mission.apply(it));
        let (kind, words) = describe(&mission, finding);
        text += &format!("\n{:>5}  {words}", finding.seq);
        listed.push(json!({"seq": finding.seq, "kind": kind, "message": words}));
    }
    text += match findings.last().map(|finding| &finding.turn) {
        None => " nothing would have been different.",
        Some(Turn::Asked) => "\nWith each one approved, the run would have ended as it did.",
        Some(Turn::Stopped(_)) => "",
        Some(_) => "\nThe recording cannot say what would have come next.",
    };
    let is_same = findings.is_empty();
    Ok(Verdict { is_same, text, fields: vec![("ok", json!(is_same)), ("findings", listed.into())] })
}

fn describe(mission: &Mission, finding: &Finding) -> (&'static str, String) {
    let call = match &finding.action {
        Some(Action::Model(_)) => Some("a call to the model".into()),
        action => action.as_ref().and_then(|action| progress::action(mission, action)),
    };
    let call = call.unwrap_or("a call".into());
    match &finding.turn {
        Turn::Asked => ("asked", format!("would have asked about {call}")),
        Turn::Refused(why) => {
            ("refused", format!("would have refused {call} ({})", one_line(why, 300)))
        }
        Turn::Stopped(it) => (
            "stopped",
            format!("would have stopped, {}: {}", it.status.name(), one_line(&it.reason, 300)),
        ),
        Turn::Cut(tokens) => (
            "cut",
            format!("would have cut the reply at {tokens} tokens, to stay under the ceiling"),
        ),
        Turn::WentOn if finding.action.is_none() => ("went_on", "would not have stopped".into()),
        Turn::WentOn => ("went_on", format!("would have gone on, with {call}")),
    }
}
