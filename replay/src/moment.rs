//! Places in a run.

use flynn_core::{Event, Mission, Record};

/// The state after event `seq`.
pub fn state_at(records: &[Record], seq: u64) -> Mission {
    let mut mission = Mission::default();
    records.iter().take_while(|record| record.seq <= seq).for_each(|record| mission.apply(record));
    mission
}

/// The input that began the step of event `seq`. A fork starts there, and makes that step's
/// decisions for itself. `None` if there is no such event.
pub fn fork_point(records: &[Record], seq: u64) -> Option<u64> {
    let upto = records.get(..usize::try_from(seq).ok()?)?;
    upto.iter().rfind(|record| record.event.input().is_some()).map(|record| record.seq)
}

/// The run's own events, without those that it inherits.
pub fn own(records: &[Record]) -> &[Record] {
    let first = records.iter().rposition(|record| matches!(record.event, Event::RunForked(_)));
    &records[first.unwrap_or(0)..]
}

/// Each input with the decisions that follow it.
pub(crate) fn steps(records: &[Record]) -> impl Iterator<Item = &[Record]> {
    records.chunk_by(|_, next| next.event.input().is_none())
}
