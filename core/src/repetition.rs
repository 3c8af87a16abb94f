//! Loop detection: the same calls, with the same results, over and over.

use alloc::vec::Vec;

use crate::{Message, Part, ToolResult, tool_uses};

/// The most turns that one lap of a loop can have.
const LONGEST_LAP: usize = 4;
/// Laps before a nudge, and before a stop, when a call in the lap fails.
const FAILING: (usize, usize) = (5, 8);
/// The same when all succeed, which may be a wait for something slow.
const SUCCEEDING: (usize, usize) = (10, 30);

pub(crate) enum Loop {
    Nudge,
    Stop { laps: usize },
}

/// A reply and the results of its calls.
struct Exchange<'a>(&'a [Part], &'a [ToolResult]);

impl PartialEq for Exchange<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
            && tool_uses(self.0)
                .zip(tool_uses(other.0))
                .all(|(a, b)| a.name == b.name && a.arguments == b.arguments)
    }
}

/// Judges a conversation that has just had results. A loop is nudged once, on the turn that completes a lap.
pub(crate) fn detect(messages: &[Message]) -> Option<Loop> {
    let newest_first: Vec<Exchange<'_>> = messages
        .windows(2)
        .rev()
        .take(3 * LONGEST_LAP * SUCCEEDING.1)
        .filter_map(|pair| match pair {
            [Message::Assistant { parts, .. }, Message::Results(results)] => {
                Some(Exchange(parts, results))
            }
            _ => None,
        })
        .collect();

    for lap in 1..=LONGEST_LAP.min(newest_first.len()) {
        let (latest, earlier) = newest_first.split_at(lap);
        let turns = lap + newest_first.iter().zip(earlier).take_while(|(a, b)| a == b).count();
        let fails = latest.iter().flat_map(|exchange| exchange.1).any(|result| result.is_error);
        let (nudge, stop) = if fails { FAILING } else { SUCCEEDING };
        if turns >= stop * lap {
            return Some(Loop::Stop { laps: stop });
        }
        if turns >= nudge * lap {
            return (turns == nudge * lap).then_some(Loop::Nudge);
        }
    }
    None
}
