//! Deciding a run again, under today's rules.

use flynn_core::{Event, Mission, Record};

use crate::moment::steps;

/// The first place where today's core decides otherwise.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The event.
    pub seq: u64,
    /// What the log has there; `None` if its step ends before.
    pub recorded: Option<Event>,
    /// What is decided now; `None` if nothing more is.
    pub decided: Option<Event>,
}

/// Feeds each recorded input to the core, and compares what it decides. Returns the number of steps.
pub fn decide_again(records: &[Record]) -> Result<u64, Box<Difference>> {
    let (mut mission, mut count) = (Mission::default(), 0);
    let mut steps = steps(records).peekable();
    while let Some(recorded @ [first, ..]) = steps.next() {
        count += 1;
        // A fork inherits an input without its decisions.
        if matches!(steps.peek(), Some([Record { event: Event::RunForked(_), .. }, ..])) {
            recorded.iter().for_each(|record| mission.apply(record));
            continue;
        }
        let decided = first.event.input().map(|input| mission.decide(first.time, input).records);
        let decided = decided.unwrap_or_default();
        if decided != recorded {
            let at = decided.iter().zip(recorded).take_while(|(one, other)| one == other).count();
            let event = |records: &[Record]| records.get(at).map(|record| record.event.clone());
            let seq = first.seq + at as u64;
            return Err(Box::new(Difference {
                seq,
                recorded: event(recorded),
                decided: event(&decided),
            }));
        }
    }
    Ok(count)
}
