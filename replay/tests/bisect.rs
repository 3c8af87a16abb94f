//! The search, on every row of passes and failures up to a length.

use std::convert::Infallible;

use flynn_replay::{Bisection, bisect};

fn search(row: &[bool]) -> (Bisection, usize) {
    let mut probes = 0;
    let Ok(found) = bisect(row.len(), |at| {
        probes += 1;
        Ok::<_, Infallible>(row[at])
    });
    (found, probes)
}

#[test]
fn a_break_is_found_wherever_there_is_one() {
    for length in 1..=12 {
        for bits in 0..1u32 << length {
            let row: Vec<bool> = (0..length).map(|at| bits >> at & 1 == 1).collect();
            let is_right = match search(&row).0 {
                Bisection::BrokeAt(at) => row[at - 1] && !row[at] && !row[length - 1],
                Bisection::NotBroken => row[length - 1],
                Bisection::NeverPassed => bits == 0,
            };
            assert!(is_right, "{row:?}");
        }
    }
}

#[test]
fn a_thousand_steps_take_a_dozen_probes() {
    for broke in [1, 377, 999] {
        let row: Vec<bool> = (0..1_000).map(|at| at < broke).collect();
        assert!(matches!(search(&row), (Bisection::BrokeAt(at), ..=12) if at == broke));
    }
    assert_eq!(search(&[false; 1_000]), (Bisection::NeverPassed, 17));
}
