//! Every input that matters is recorded, and none that is stale. Every call has a deadline, and is
//! told to stop once the run is ending.

use std::collections::BTreeMap;

use flynn_core::{CallId, Event, Input, Mission, Record, Time};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Heard {
    timeout_ms: u64,
    /// When each open call is due, or `None` once it has been told to stop or its process has gone.
    open: BTreeMap<CallId, Option<Time>>,
    halting: bool,
    stopped: bool,
    /// The latest snapshot.
    tree: Option<String>,
    /// The latest request for approval that has no answer.
    request: Option<(u64, String)>,
    /// The latest input, and whether it should be recorded. Only the core can say so of a wake.
    fed: Option<(String, Option<bool>)>,
}

impl Heard {
    fn matters(&self, input: &Input) -> (String, Option<bool>) {
        let (what, matters) = match input {
            Input::Wake => return (String::new(), None),
            Input::Fork(_) | Input::Start { .. } | Input::Resume { .. } => {
                ("a launch".into(), true)
            }
            Input::Restore(_) => ("a restoration".into(), true),
            Input::Files { snapshot, .. } => {
                ("a rescan".into(), !self.stopped && self.tree.as_ref() != Some(&snapshot.tree))
            }
            Input::Steer(_) => ("a message".into(), true),
            Input::Cancel => ("a cancel".into(), !self.halting),
            Input::Answer { request, digest, .. } => {
                let asked = self
                    .request
                    .as_ref()
                    .is_some_and(|asked| (&asked.0, &asked.1) == (request, digest));
                (format!("an answer to request {request}"), asked)
            }
            Input::Done(call, _) => {
                (format!("the outcome of call {call}"), self.open.contains_key(call))
            }
        };
        (what, Some(matters))
    }

    fn read(&mut self, record: &Record) -> Result<(), String> {
        if let Some((what, Some(false))) = self.fed.take() {
            return Err(format!("{what} was recorded, though it came late or twice"));
        }
        self.stopped = matches!(record.event, Event::OutcomeRecorded(_));
        record.event.snapshot().inspect(|snapshot| self.tree = Some(snapshot.tree.clone()));
        match &record.event {
            Event::RunForked(fork) => *self = Self { tree: fork.tree.clone(), ..Self::default() },
            Event::RunResumed { .. } => self.halting = false,
            Event::RunCancelled {} | Event::RunHalting { .. } => self.halting = true,
            Event::ApprovalRequested { digest, .. } => {
                self.request = Some((record.seq, digest.clone()))
            }
            Event::ApprovalAnswered { .. } => self.request = None,
            Event::DispatchStart { call, .. } => {
                _ = self.open.insert(*call, Some(record.time.after_ms(self.timeout_ms)))
            }
            Event::DispatchEnd { call, .. } => _ = self.open.remove(call),
            _ => {}
        }
        Ok(())
    }

    fn judge(&mut self, mission: &Mission) -> Result<(), String> {
        if let Some((what, Some(true))) = self.fed.take() {
            return Err(format!("{what} was not recorded"));
        }
        self.open.iter().try_for_each(|(call, due)| {
            require(due.is_none() || !self.halting, || {
                format!("the run is ending, but call {call} was not told to stop")
            })?;
            let woken = mission.wake_at().is_some_and(|wake| due.is_none_or(|due| wake <= due));
            require(woken, || format!("call {call} would not be stopped at its deadline"))
        })
    }
}

impl Checker for Heard {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => self.timeout_ms = terms.timeout_ms,
            Observation::Fed(input) => self.fed = Some(self.matters(input)),
            Observation::Stored(record) => self.read(record)?,
            Observation::ToldToStop(call) => {
                _ = self.open.entry(call).and_modify(|due| *due = None)
            }
            Observation::Stepped(mission) => self.judge(mission)?,
            Observation::Exited => {
                self.fed = None;
                self.open.values_mut().for_each(|due| *due = None);
            }
            _ => {}
        }
        Ok(())
    }
}
