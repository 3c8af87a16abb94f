//! The live state is the fold of the log, and a snapshot plus the tail; deciding the log again gives the log.

use std::collections::VecDeque;

use flynn_core::{Mission, Record};

use super::{Checker, Observation, require};

/// A prime, so that snapshots fall at every place in a turn.
const SNAPSHOT_EVERY: u64 = 13;

#[derive(Default)]
pub(super) struct State {
    folded: Mission,
    /// Goes through postcard every few events.
    restored: Mission,
    redecided: Mission,
    /// What deciding the latest input gave, less what has been found in the log.
    expected: VecDeque<Record>,
}

impl State {
    fn read(&mut self, record: &Record) -> Result<(), String> {
        self.folded.apply(record);
        self.restored.apply(record);
        if record.seq.is_multiple_of(SNAPSHOT_EVERY) {
            let snapshot =
                postcard::to_allocvec(&self.restored).map_err(|error| error.to_string())?;
            self.restored = postcard::from_bytes(&snapshot).map_err(|error| error.to_string())?;
        }

        if self.expected.is_empty()
            && let Some(input) = record.event.input()
        {
            self.expected = self.redecided.decide(record.time, input).records.into();
        }
        let expected = self.expected.pop_front();
        require(expected.as_ref() == Some(record), || {
            format!("deciding again gives {expected:?}, but the log has {record:?}")
        })
    }
}

impl Checker for State {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Forked(inherited) => {
                self.folded = Mission::default();
                inherited.iter().for_each(|record| self.folded.apply(record));
                (self.restored, self.redecided) = (self.folded.clone(), self.folded.clone());
                Ok(())
            }
            Observation::Stored(record) => self.read(record),
            Observation::Stepped(live) | Observation::Folded(live) => {
                let seq = live.seq();
                require(self.expected.is_empty(), || {
                    format!("the step that ends at event {seq} is not whole in the log")
                })?;
                require(*live == self.folded, || {
                    format!("at event {seq} the live state is not the fold of the log")
                })?;
                require(*live == self.restored, || {
                    format!("at event {seq} the live state is not a snapshot plus the tail")
                })
            }
            _ => Ok(()),
        }
    }
}
