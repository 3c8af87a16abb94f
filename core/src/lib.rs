//! The decisions of the flynn agent runtime, free of I/O.
//!
//! A [`Mission`] is the state of one run. [`Mission::decide`] takes an [`Input`] and returns a
//! [`Step`]: the events to append, and the effects to carry out once they are durable. It holds all
//! policy. [`Mission::apply`] folds one event and holds none, so a log means the same to every release.

#![no_std]

extern crate alloc;

mod approval;
mod budget;
mod capability;
mod checkpoint;
mod command;
mod conversation;
mod decide;
mod effect;
mod event;
mod fault;
mod files;
mod governor;
mod mission;
mod model;
mod money;
mod reconciler;
mod repetition;
mod retry;
mod settings;
mod time;
mod tool;
mod turn;

pub use approval::{Concern, Consent, OnApproval, Question, Rules};
pub use budget::{Amount, Ceiling, Charge, Ledger, Reservation};
pub use capability::*;
pub use checkpoint::ContextMove;
pub use command::{CommandPart, Risk};
pub use conversation::*;
pub use decide::Step;
pub use effect::*;
pub use event::*;
pub use fault::*;
pub use files::{Purpose, Restoration, Snapshot};
pub use mission::{Mission, Tally};
pub use model::*;
pub use money::*;
pub use settings::*;
pub use time::*;
pub use tool::*;

/// Text that is cheap to share between an event, the state and an effect.
pub type Text = alloc::sync::Arc<str>;
