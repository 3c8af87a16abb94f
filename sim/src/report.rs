//! What a range of seeds came to.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::VariantArray;

use crate::{Case, Mark, Played, Violation};

/// The outcome of [`Simulator::run`](crate::Simulator::run). The same seeds give the same report, on any number of threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// Whether no checker found a violation.
    pub ok: bool,
    /// Commits to every byte of every mission's log.
    pub digest: String,
    /// How many missions were played. They end at the first that fails.
    pub missions: u64,
    /// The events in their logs.
    pub events: u64,
    /// How many missions reached each rare branch before their calm.
    pub reached: BTreeMap<Mark, u64>,
    /// The first seed that failed.
    pub failure: Option<Failure>,
}

/// A seed that breaks a property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The seed.
    pub seed: u64,
    /// What the shrunk case breaks.
    #[serde(flatten)]
    pub violation: Violation,
    /// The seed's mission, shrunk.
    pub case: Case,
    /// Its moves, each followed by the events that it caused.
    pub trace: Vec<String>,
}

/// The totals of some missions. They can be added in any order.
pub(crate) struct Tally {
    digest: [u8; 32],
    missions: u64,
    events: u64,
    reached: [u64; Mark::VARIANTS.len()],
}

impl Tally {
    pub(crate) const NONE: Self = Self { digest: [0; 32], missions: 0, events: 0, reached: [0; _] };

    pub(crate) fn of(played: &Played) -> Self {
        let reached = std::array::from_fn(|index| played.marks.has(Mark::VARIANTS[index]).into());
        Self { digest: played.digest, missions: 1, events: played.events, reached }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.digest.iter_mut().zip(other.digest).for_each(|(sum, byte)| *sum ^= byte);
        self.reached.iter_mut().zip(other.reached).for_each(|(sum, count)| *sum += count);
        self.missions += other.missions;
        self.events += other.events;
    }

    pub(crate) fn into_report(self, failure: Option<Failure>) -> Report {
        Report {
            ok: failure.is_none(),
            digest: self.digest.iter().map(|byte| format!("{byte:02x}")).collect(),
            missions: self.missions,
            events: self.events,
            reached: Mark::VARIANTS.iter().copied().zip(self.reached).collect(),
            failure,
        }
    }
}
