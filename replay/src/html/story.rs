//! One pass over the records, which gathers what the page shows.

use std::collections::HashMap;

use flynn_core::{Action, Assessment, CallId, Event, Ledger, Mission, Outcome, Record, ToolUse};

/// A run, arranged for reading.
#[derive(Default)]
pub struct Story<'a> {
    /// The state after the last event.
    pub mission: Mission,
    /// What a fork has from its ancestors.
    pub inherited: Vec<Item<'a>>,
    /// The run's own events.
    pub items: Vec<Item<'a>>,
    /// The books after each of its own model calls.
    pub spend: Vec<Point>,
    /// How long it worked, without the time that it stood stopped.
    pub working_ms: u64,
    /// Where in `items` each call in flight is.
    open: HashMap<CallId, usize>,
}

/// One entry of the timeline: an event, or a call from its start to its end.
pub struct Item<'a> {
    pub record: &'a Record,
    pub context: Context,
    /// For a call: the events that stopped and ended it.
    pub later: Vec<&'a Record>,
}

/// What an event means that only the state before it can tell.
pub enum Context {
    None,
    /// The tool call that it is about.
    Tool(ToolUse, Assessment),
    /// The check's command.
    Check(String),
    /// It is the first snapshot, so it shows nobody's edits.
    Baseline,
}

/// The books after the model call that began at `seq`.
pub struct Point {
    pub seq: u64,
    pub ledger: Ledger,
}

impl<'a> Story<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let mut story = Self::default();
        records.iter().for_each(|record| story.take(record));
        story
    }

    fn take(&mut self, record: &'a Record) {
        let context = context(&self.mission, &record.event);
        if self.worked_until(&record.event) {
            let ms = record.time.ms_since(self.mission.updated());
            self.working_ms = self.working_ms.saturating_add(ms);
        }
        self.mission.apply(record);

        let item = Item { record, context, later: Vec::new() };
        let call_at = match &record.event {
            Event::RunForked(_) => {
                self.inherited.append(&mut self.items);
                (self.spend, self.working_ms, self.open) = Default::default();
                None
            }
            Event::DispatchStart { call, .. } => {
                self.open.insert(*call, self.items.len());
                None
            }
            Event::DispatchStopping { call, .. } => self.open.get(call).copied(),
            Event::DispatchEnd { call, .. } => self.open.remove(call),
            _ => None,
        };
        let Some(call) = call_at.and_then(|at| self.items.get_mut(at)) else {
            return self.items.push(item);
        };
        call.later.push(record);
        if let (Event::DispatchStart { action: Action::Model(_), .. }, Event::DispatchEnd { .. }) =
            (&call.record.event, &record.event)
        {
            self.spend.push(Point { seq: call.record.seq, ledger: *self.mission.ledger() });
        }
    }

    /// A crash leaves no outcome, so the time before a resume or an undo never counts.
    fn worked_until(&self, next: &Event) -> bool {
        self.mission.seq() > 0
            && self.mission.ending().is_none()
            && !matches!(next, Event::RunResumed { .. } | Event::FilesRestored(_))
    }
}

impl<'a> Item<'a> {
    /// For a call that ended: the event that ended it, and how.
    pub fn end(&self) -> Option<(&'a Record, &'a Outcome)> {
        let record = self.later.last()?;
        let Event::DispatchEnd { outcome, .. } = &record.event else { return None };
        Some((record, outcome))
    }
}

fn context(mission: &Mission, event: &Event) -> Context {
    let tool = |index: &u32| {
        let (call, assessment) = mission.tool_call(*index)?;
        Some(Context::Tool(call.clone(), assessment.clone()))
    };
    let check = || Some(Context::Check(mission.settings().check.as_ref()?.command.clone()));
    let context = match event {
        Event::ApprovalRequested(question) => tool(&question.index),
        Event::DispatchStart { action, .. } | Event::DispatchRejected { action, .. } => {
            match action {
                Action::Tool { index } => tool(index),
                Action::Check => check(),
                Action::Model(_) => None,
            }
        }
        Event::FilesRecorded { .. } if mission.tree().is_none() => Some(Context::Baseline),
        _ => None,
    };
    context.unwrap_or(Context::None)
}
