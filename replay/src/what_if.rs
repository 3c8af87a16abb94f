//! Where a run would have gone otherwise, under other settings and with the same answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use flynn_core::{
    Action, Billing, CallId, Consent, Ending, Event, Input, Mission, Outcome, Record, Refusal,
    Settings, Status, Text, Time,
};

use crate::moment::{own, state_at, steps};

/// One thing that would have been different.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The recorded event that it is about.
    pub seq: u64,
    /// The call concerned, if any.
    pub action: Option<Action>,
    /// What would have happened.
    pub turn: Turn,
}

/// How a run would have turned. Only after `Asked` can the recording still say what came next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The user would have been asked. They are taken to approve.
    Asked,
    /// A tool call would have been refused, with these words.
    Refused(Text),
    /// The run would have stopped.
    Stopped(Ending),
    /// The reply would have been cut at this many tokens.
    Cut(u64),
    /// The run would have gone on where it stopped, or made a call that it refused.
    WentOn,
}

/// Plays the run's own inputs with `change` made to its settings.
pub fn what_if(records: &[Record], change: &dyn Fn(&mut Settings)) -> Vec<Finding> {
    let own = own(records);
    let inherited = state_at(records, (records.len() - own.len()) as u64);
    let verdicts: BTreeMap<_, _> =
        own.iter().filter_map(|record| Some((verdict(&record.event)?.0, record))).collect();
    let last_call = verdicts.keys().next().map_or(0, |first| first.saturating_sub(1));
    let mut play = Play {
        recorded: inherited.clone(),
        other: inherited,
        verdicts,
        last_call,
        output_limit: 0,
        findings: Vec::new(),
    };
    _ = steps(own).try_for_each(|step| play.step(step, change));
    play.findings
}

struct Play<'a> {
    recorded: Mission,
    other: Mission,
    /// The recorded start or rejection of each call.
    verdicts: BTreeMap<CallId, &'a Record>,
    /// The latest call under the other settings, and what its model calls may write.
    last_call: CallId,
    output_limit: u64,
    findings: Vec<Finding>,
}

impl Play<'_> {
    /// `None` once the two have parted.
    fn step(&mut self, step: &[Record], change: &dyn Fn(&mut Settings)) -> Option<()> {
        let (first, last) = (step.first()?, step.last()?);
        step.iter().for_each(|record| self.recorded.apply(record));
        let changed = || {
            let mut settings = Settings::clone(self.recorded.settings());
            change(&mut settings);
            Arc::new(settings)
        };
        let input = match first.event.input()? {
            Input::Start { objective, seed, .. } => {
                Input::Start { objective, settings: changed(), seed }
            }
            Input::Resume { message, .. } => Input::Resume { message, settings: Some(changed()) },
            Input::Answer { digest, consent, .. } => {
                let request = self.other.pending_approval().map_or(0, |(request, ..)| request);
                Input::Answer { request, digest, consent }
            }
            Input::Done(_, Outcome::Model { response, .. })
                if matches!(response.billing, Billing::Final(it) if it.output > self.output_limit)
                    && self.is_tighter(first) =>
            {
                return self.part(first.seq, None, Turn::Cut(self.output_limit));
            }
            input => input,
        };
        self.feed(first.time, input, last)?;

        while let Some((request, question, _)) = self.other.pending_approval()
            && self
                .recorded
                .pending_approval()
                .is_none_or(|(_, recorded, _)| recorded.digest != question.digest)
        {
            let answer =
                Input::Answer { request, digest: question.digest.clone(), consent: Consent::Once };
            let next = self.verdicts.get(&self.last_call.saturating_add(1));
            let action =
                next.and_then(|record| verdict(&record.event)).map(|(_, action, _)| action.clone());
            self.findings.push(Finding {
                seq: next.map_or(last.seq, |it| it.seq),
                action,
                turn: Turn::Asked,
            });
            self.feed(first.time, answer, last)?;
        }
        let is_stopped =
            |mission: &Mission| mission.ending().is_some_and(|it| it.status != Status::Parked);
        if is_stopped(&self.recorded) && self.other.ending().is_none() {
            return self.part(last.seq, None, Turn::WentOn);
        }
        Some(())
    }

    /// Whether the call that `end` ends was allowed more than it would be now.
    fn is_tighter(&self, end: &Record) -> bool {
        let Event::DispatchEnd { call, .. } = end.event else { return false };
        let recorded = self.verdicts.get(&call).and_then(|record| verdict(&record.event));
        matches!(recorded, Some((_, Action::Model(it), _)) if it.output_limit > self.output_limit)
    }

    /// `last` ends the recorded step.
    fn feed(&mut self, now: Time, input: Input, last: &Record) -> Option<()> {
        for Record { event, .. } in &self.other.decide(now, input).records {
            if let Event::OutcomeRecorded(ending) = event
                && ending.status != Status::Parked
                && self.recorded.ending().map(|it| it.status) != Some(ending.status)
            {
                return self.part(last.seq, None, Turn::Stopped(ending.clone()));
            }
            let Some((call, action, refusal)) = verdict(event) else { continue };
            self.last_call = call;
            if let Action::Model(reservation) = action {
                self.output_limit = reservation.output_limit;
            }
            let recorded = self.verdicts.get(&call).copied();
            let seq = recorded.map_or(last.seq, |record| record.seq);
            let was = recorded
                .and_then(|record| verdict(&record.event))
                .map(|(.., refusal)| refusal.map(|it| it.0));
            match refusal {
                _ if was == Some(refusal.map(|it| it.0)) => {}
                // The outcome that follows says more.
                Some(_) if !matches!(action, Action::Tool { .. }) => {}
                Some((_, message)) => {
                    return self.part(seq, Some(action), Turn::Refused(message.clone()));
                }
                None => return self.part(seq, Some(action), Turn::WentOn),
            }
        }
        Some(())
    }

    fn part(&mut self, seq: u64, action: Option<&Action>, turn: Turn) -> Option<()> {
        self.findings.push(Finding { seq, action: action.cloned(), turn });
        None
    }
}

/// A call's number and action, and why it was refused, if it was.
type Verdict<'a> = (CallId, &'a Action, Option<(Refusal, &'a Text)>);

fn verdict(event: &Event) -> Option<Verdict<'_>> {
    match event {
        Event::DispatchStart { call, action, .. } => Some((*call, action, None)),
        Event::DispatchRejected { call, action, reason, message } => {
            Some((*call, action, Some((*reason, message))))
        }
        _ => None,
    }
}
