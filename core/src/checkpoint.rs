//! Places in the conversation that the model has marked, and going back to one.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Event, Text};

/// What a tool call does to the conversation, once its turn is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextMove {
    /// Marks the place.
    Checkpoint {
        /// It may be empty.
        name: String,
    },
    /// Drops the model's turns since a mark. Files stay as they are.
    Rewind {
        /// The latest mark of this name; if it is empty, the latest of all.
        name: String,
        /// What the model wants to remember of them.
        note: Text,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoints {
    /// Each name, with the length of the conversation there.
    marks: Vec<(String, u64)>,
    /// The length to go back to, and the model's note, until that is done.
    wanted: Option<(u64, Text)>,
}

impl Checkpoints {
    /// Takes a move whose turn has ended, leaving `length` messages.
    pub(crate) fn take(&mut self, step: ContextMove, length: u64) {
        match step {
            ContextMove::Checkpoint { name } => self.marks.push((name, length)),
            ContextMove::Rewind { name, note } => {
                self.wanted = self.find(&name).map(|keep| (keep, note))
            }
        }
    }

    /// Why a move cannot be made, in words for the model.
    pub(crate) fn objection(&self, step: &ContextMove) -> Option<String> {
        let ContextMove::Rewind { name, .. } = step else { return None };
        let names = || self.marks.iter().map(|(name, _)| format!("{name:?}")).collect::<Vec<_>>();
        self.find(name).is_none().then(|| match &names()[..] {
            [] => "There is no checkpoint to rewind to.".into(),
            names => format!("There is no such checkpoint. They are: {}.", names.join(", ")),
        })
    }

    /// The event that carries out the rewind that is wanted, if one is.
    pub(crate) fn rewind(&self) -> Option<Event> {
        let (keep, note) = self.wanted.as_ref()?;
        let note = format!(
            "You rewound to this checkpoint, and your turns since are hidden. Files keep any changes that you made. Your note:\n{note}"
        );
        Some(Event::ContextRewound { keep: *keep, note: note.into() })
    }

    pub(crate) fn cut_to(&mut self, length: u64) {
        self.marks.retain(|(_, at)| *at <= length);
        self.wanted = None;
    }

    fn find(&self, name: &str) -> Option<u64> {
        let mut newest_first = self.marks.iter().rev();
        newest_first.find(|(it, _)| name.is_empty() || it == name).map(|(_, at)| *at)
    }
}
