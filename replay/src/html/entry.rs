//! The form that every entry of the timeline has.

use maud::{Markup, html};

/// What an item says, before it is given its number and its place.
pub struct Entry {
    /// Who acted, which sets how it looks.
    pub voice: Voice,
    /// Its first line.
    pub head: Markup,
    pub body: Markup,
    /// The filters that keep it.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy)]
pub enum Voice {
    User,
    Model,
    Call,
    Runtime,
}

#[derive(Clone, Copy)]
pub enum Mark {
    Refusal,
    Error,
    Change,
}

impl Entry {
    pub fn new(voice: Voice, head: Markup) -> Self {
        Self { voice, head, body: html! {}, marks: Vec::new() }
    }

    pub fn with(self, body: Markup) -> Self {
        Self { body, ..self }
    }

    pub fn marked_if(mut self, mark: Mark, applies: bool) -> Self {
        self.marks.extend(applies.then_some(mark));
        self
    }

    /// For the style and the script.
    pub fn classes(&self) -> String {
        let voice = match self.voice {
            Voice::User => "user",
            Voice::Model => "model",
            Voice::Call => "call",
            Voice::Runtime => "runtime",
        };
        let marks = self.marks.iter().map(|mark| mark.class());
        ["item", voice].into_iter().chain(marks).collect::<Vec<_>>().join(" ")
    }
}

impl Mark {
    pub fn class(self) -> &'static str {
        match self {
            Self::Refusal => "refusal",
            Self::Error => "error",
            Self::Change => "change",
        }
    }
}
