//! What a list of runs shows, so that listing folds no log.

use flynn_core::{Ledger, Mission, Status, Time};
use serde::{Deserialize, Serialize};

use crate::RunId;

const OBJECTIVE_BYTES: usize = 200;

/// A run in brief, written with each step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The run.
    pub run: RunId,
    /// The `seq` of its last event.
    pub seq: u64,
    /// The start of its objective.
    pub objective: String,
    /// The model's id.
    pub model: String,
    /// The project's folder.
    pub workspace: String,
    /// The time of its first event.
    pub started: Time,
    /// The time of its last event.
    pub updated: Time,
    /// `None` while it works, and after a crash.
    pub status: Option<Status>,
    /// Replies from the model.
    pub turns: u32,
    /// Its books.
    pub ledger: Ledger,
    /// Whether its content has been erased.
    pub erased: bool,
    /// For a fork: the run that it came from, and the last event of that run that it inherits.
    pub parent: Option<(RunId, u64)>,
}

impl Summary {
    /// The summary of `mission` as it stands.
    pub fn of(run: RunId, mission: &Mission) -> Self {
        let objective = mission.objective();
        Self {
            run,
            seq: mission.seq(),
            objective: objective[..objective.floor_char_boundary(OBJECTIVE_BYTES)].into(),
            model: mission.settings().model.id(),
            workspace: mission.settings().place.project().into(),
            started: mission.started(),
            updated: mission.updated(),
            status: mission.ending().map(|ending| ending.status),
            turns: mission.tally().turns,
            ledger: *mission.ledger(),
            erased: false,
            parent: mission.parent().and_then(|(run, seq)| Some((run.parse().ok()?, seq))),
        }
    }

    /// How many events come before the run's own, which only a fork has.
    pub fn inherited(&self) -> u64 {
        self.parent.map_or(0, |(_, seq)| seq)
    }

    /// What is left once the run's content is erased.
    pub fn into_erased(self) -> Self {
        let (objective, model, workspace) = Default::default();
        Self { objective, model, workspace, erased: true, ..self }
    }
}
