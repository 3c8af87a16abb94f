//! Finding the first of a row of snapshots on which a check fails for good.

use std::collections::VecDeque;

/// When the first snapshot fails too, this many others are tried for one that passes.
const MOST_SCOUTS: usize = 15;

/// What a search found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bisection {
    /// The check passes on the snapshot before this one, and fails on it.
    BrokeAt(usize),
    /// It passes on the last.
    NotBroken,
    /// It passes on none that was tried.
    NeverPassed,
}

/// Searches `count` snapshots, asking `passes` about as few as it can.
pub fn bisect<E>(
    count: usize,
    mut passes: impl FnMut(usize) -> Result<bool, E>,
) -> Result<Bisection, E> {
    let Some(mut bad) = count.checked_sub(1) else { return Ok(Bisection::NotBroken) };
    if passes(bad)? {
        return Ok(Bisection::NotBroken);
    }
    let mut good = match bad > 0 && passes(0)? {
        true => 0,
        // A run often makes a check pass before it breaks it.
        false => match scout(bad, &mut passes)? {
            Some(range) => {
                bad = range.1;
                range.0
            }
            None => return Ok(Bisection::NeverPassed),
        },
    };
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if passes(middle)? { good = middle } else { bad = middle }
    }
    Ok(Bisection::BrokeAt(bad))
}

/// Looks between the failing ends, from coarse to fine, for one that passes and the next known to fail.
fn scout<E>(
    last: usize,
    passes: &mut impl FnMut(usize) -> Result<bool, E>,
) -> Result<Option<(usize, usize)>, E> {
    let (mut gaps, mut tried) = (VecDeque::from([(0, last)]), 0);
    while let Some((from, to)) = gaps.pop_front().filter(|_| tried < MOST_SCOUTS) {
        let middle = usize::midpoint(from, to);
        if middle > from {
            tried += 1;
            if passes(middle)? {
                return Ok(Some((middle, to)));
            }
            gaps.extend([(middle, to), (from, middle)]);
        }
    }
    Ok(None)
}
