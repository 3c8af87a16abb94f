//! The model's turns as the log tells them. It is a second reading, which shares no code with the core's.

use std::collections::BTreeMap;

use flynn_core::{
    Action, Assessment, CallId, ContextMove, Event, Finish, Outcome, Record, Text, ToolResult,
    ToolUse, spoken, tool_uses,
};

#[derive(Default)]
pub(super) struct Story {
    /// Those that no rewind has dropped.
    pub(super) turns: Vec<Turn>,
    /// The turns that a rewind is about to keep, and its note.
    pub(super) rewinding: Option<(usize, Text)>,
    /// The notes of the rewinds that were made.
    pub(super) notes: Vec<Text>,
    /// Each checkpoint's name, and the number of turns up to it.
    marks: Vec<(String, usize)>,
    /// Each running tool call's place in its turn.
    running: BTreeMap<CallId, u32>,
}

pub(super) struct Turn {
    pub(super) has_words: bool,
    pub(super) calls: Vec<Call>,
}

pub(super) struct Call {
    pub(super) tool_use: ToolUse,
    pub(super) context: Option<ContextMove>,
    /// Whether it has a result, which a refusal is too.
    pub(super) answered: bool,
    /// What its tool reported.
    pub(super) output: Option<ToolResult>,
}

impl Story {
    pub(super) fn of(records: &[Record]) -> Self {
        let mut story = Self::default();
        records.iter().for_each(|record| story.read(&record.event));
        story
    }

    pub(super) fn latest_calls(&self) -> &[Call] {
        self.turns.last().map_or(&[], |turn| &turn.calls)
    }

    /// The turns that a rewind to `name` would keep.
    pub(super) fn mark(&self, name: &str) -> Option<usize> {
        self.marks.iter().rfind(|mark| name.is_empty() || mark.0 == name).map(|mark| mark.1)
    }

    pub(super) fn read(&mut self, event: &Event) {
        match event {
            Event::DispatchEnd { outcome: Outcome::Model { response, assessments }, .. }
                if !matches!(response.finish, Finish::Fault(_)) =>
            {
                let calls = tool_uses(&response.parts).zip(assessments).map(Call::new).collect();
                let has_words = !spoken(&response.parts).trim().is_empty();
                self.turns.push(Turn { has_words, calls });
            }
            Event::DispatchStart { call, action: Action::Tool { index }, .. } => {
                self.running.insert(*call, *index);
            }
            Event::DispatchRejected { action: Action::Tool { index }, .. } => {
                self.answer(*index, None)
            }
            Event::DispatchEnd { call, outcome, .. } => {
                match (self.running.remove(call), outcome) {
                    (Some(index), Outcome::Tool(output)) => {
                        self.answer(index, Some(&output.result))
                    }
                    (Some(index), Outcome::Lost { told: Some(_) }) => self.answer(index, None),
                    _ => {}
                }
            }
            Event::ImagesDropped { .. } => {
                let calls = self.turns.iter_mut().flat_map(|turn| &mut turn.calls);
                calls.flat_map(|call| &mut call.output).for_each(|output| output.images.clear());
            }
            Event::ContextRewound { .. } => {
                let Some((turns, note)) = self.rewinding.take() else { return };
                self.turns.truncate(turns);
                self.marks.retain(|mark| mark.1 <= turns);
                self.notes.push(note);
            }
            _ => {}
        }
    }

    fn answer(&mut self, index: u32, output: Option<&ToolResult>) {
        let call = self.turns.last_mut().and_then(|turn| turn.calls.get_mut(index as usize));
        let Some(call) = call else { return };
        (call.answered, call.output) = (true, output.cloned());
        if self.latest_calls().iter().all(|call| call.answered) {
            self.end_turn();
        }
    }

    fn end_turn(&mut self) {
        let succeeded = |call: &&Call| call.output.as_ref().is_some_and(|it| !it.is_error);
        let calls = self.latest_calls().iter().filter(succeeded);
        for step in calls.filter_map(|call| call.context.clone()).collect::<Vec<_>>() {
            match step {
                ContextMove::Checkpoint { name } => self.marks.push((name, self.turns.len())),
                ContextMove::Rewind { name, note } => {
                    self.rewinding = self.mark(&name).map(|turns| (turns, note))
                }
            }
        }
    }
}

impl Call {
    fn new((tool_use, assessment): (&ToolUse, &Assessment)) -> Self {
        let context = match assessment {
            Assessment::Valid(intent) => intent.context.clone(),
            Assessment::Invalid(_) => None,
        };
        Self { tool_use: tool_use.clone(), context, answered: false, output: None }
    }
}
