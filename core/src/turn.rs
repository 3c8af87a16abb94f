//! The tool calls of one reply, from when it arrives until each has a result.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{
    Assessment, ContextMove, Finish, Part, Question, Response, Text, ToolResult, ToolUse, tool_uses,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Turn {
    slots: Vec<Slot>,
    /// Whether one of its calls ended with unknown effects.
    pub(crate) interrupted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) tool_use: ToolUse,
    pub(crate) assessment: Assessment,
    /// Whether it was the last part of a truncated reply.
    pub(crate) cut_off: bool,
    pub(crate) starts: u32,
    pub(crate) approval: Approval,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Approval {
    NotAsked,
    Asked { request: u64, question: Question },
    Given,
    Declined,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    Waiting,
    Running,
    Answered(ToolResult),
}

impl Slot {
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(&self.assessment, Assessment::Valid(intent) if intent.read_only)
    }

    pub(crate) fn context_move(&self) -> Option<&ContextMove> {
        let Assessment::Valid(intent) = &self.assessment else { return None };
        intent.context.as_ref()
    }
}

impl Turn {
    pub(crate) fn new(response: &Response, assessments: &[Assessment]) -> Self {
        let mut assessments = assessments.iter().cloned();
        let mut slots: Vec<Slot> = tool_uses(&response.parts)
            .map(|tool_use| Slot {
                tool_use: tool_use.clone(),
                assessment: assessments
                    .next()
                    .unwrap_or_else(|| Assessment::Invalid("No tool took this call.".into())),
                cut_off: false,
                starts: 0,
                approval: Approval::NotAsked,
                state: State::Waiting,
            })
            .collect();
        if let (Some(last), Some(Part::ToolUse(_))) = (slots.last_mut(), response.parts.last()) {
            last.cut_off = response.finish == Finish::Truncated;
        }
        Self { slots, interrupted: false }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.slots.is_empty()
    }

    pub(crate) fn slot(&self, index: u32) -> Option<&Slot> {
        self.slots.get(index as usize)
    }

    pub(crate) fn first_waiting(&self) -> Option<(u32, &Slot)> {
        (0..).zip(&self.slots).find(|(_, slot)| slot.state == State::Waiting)
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.state == State::Running)
    }

    pub(crate) fn start(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index as usize) {
            slot.state = State::Running;
            slot.starts = slot.starts.saturating_add(1);
        }
    }

    /// The waiting call that the user was asked about, with the request and its number.
    pub(crate) fn asked(&self) -> Option<(u64, &Question, &ToolUse)> {
        self.slots.iter().find_map(|slot| match (&slot.state, &slot.approval) {
            (State::Waiting, Approval::Asked { request, question }) => {
                Some((*request, question, &slot.tool_use))
            }
            _ => None,
        })
    }

    pub(crate) fn ask(&mut self, request: u64, question: &Question) {
        if let Some(slot) = self.slots.get_mut(question.index as usize) {
            slot.approval = Approval::Asked { request, question: question.clone() };
        }
    }

    pub(crate) fn take_answer(&mut self, answered: u64, approved: bool) {
        for slot in &mut self.slots {
            if matches!(slot.approval, Approval::Asked { request, .. } if request == answered) {
                slot.approval = if approved { Approval::Given } else { Approval::Declined };
            }
        }
    }

    pub(crate) fn requeue(&mut self, index: u32) {
        self.set(index, State::Waiting);
    }

    pub(crate) fn answer(&mut self, index: u32, result: ToolResult) {
        self.set(index, State::Answered(result));
    }

    pub(crate) fn fail(&mut self, index: u32, text: Text) {
        self.answer(index, ToolResult { text, images: Vec::new(), is_error: true });
    }

    /// Makes every call without a result one that has yet to be judged.
    pub(crate) fn start_afresh(&mut self) {
        for slot in self.slots.iter_mut().filter(|slot| !matches!(slot.state, State::Answered(_))) {
            (slot.state, slot.starts, slot.approval) = (State::Waiting, 0, Approval::NotAsked);
        }
    }

    /// The results in call order, once every call has one, and the moves of those that succeeded.
    /// That closes the turn.
    pub(crate) fn take_results(&mut self) -> Option<(Vec<ToolResult>, Vec<ContextMove>)> {
        // Later calls are answered last, so an unfinished turn shows at once from this end.
        if !self.is_open()
            || !self.slots.iter().rev().all(|slot| matches!(slot.state, State::Answered(_)))
        {
            return None;
        }
        let succeeded = |slot: &&Slot| matches!(&slot.state, State::Answered(it) if !it.is_error);
        let moves =
            self.slots.iter().filter(succeeded).filter_map(Slot::context_move).cloned().collect();
        let results = core::mem::take(self).slots.into_iter().filter_map(|slot| match slot.state {
            State::Answered(result) => Some(result),
            State::Waiting | State::Running => None,
        });
        Some((results.collect(), moves))
    }

    fn set(&mut self, index: u32, state: State) {
        if let Some(slot) = self.slots.get_mut(index as usize) {
            slot.state = state;
        }
    }
}
