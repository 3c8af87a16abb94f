//! Numbers, times and verdicts in words.

use flynn_core::{Amount, Ceiling, Purpose, Status, Time};

use crate::words::timestamp;
pub use crate::words::{counted, one_line, under};

pub fn lines(text: &str) -> String {
    counted(text.lines().count() as u64, "line")
}

/// The tokens, after their cost if they had one.
pub fn amount(amount: Amount) -> String {
    let tokens = counted(amount.tokens, "token");
    if amount.cost.0 == 0 { tokens } else { format!("{:.4}, {tokens}", amount.cost) }
}

pub fn ceiling(ceiling: Ceiling) -> String {
    match (ceiling.cost, ceiling.tokens.map(|tokens| counted(tokens, "token"))) {
        (Some(cost), Some(tokens)) => format!("ceiling {cost} and {tokens}"),
        (Some(cost), None) => format!("ceiling {cost}"),
        (None, Some(tokens)) => format!("ceiling {tokens}"),
        (None, None) => "no ceiling".into(),
    }
}

pub fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms} ms"),
        1..60 => format!("{seconds}.{} s", ms % 1000 / 100),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// In UTC, since the page is read in other places than it was made.
pub fn moment(time: Time) -> String {
    timestamp(time).strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// A status, and the class that colours it.
pub fn status(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::Verified => ("Verified", "good"),
        Status::Unverified => ("Unverified", "plain"),
        Status::Failed => ("Failed", "bad"),
        Status::CheckFailed => ("Check failed", "bad"),
        Status::OutOfBudget => ("Out of budget", "warn"),
        Status::Parked => ("Parked", "warn"),
        Status::Interrupted => ("Interrupted", "warn"),
    }
}

pub fn restoration(purpose: Purpose) -> String {
    let changes = |to| match to {
        0 => "the run's changes".into(),
        _ => format!("the changes after event {to}"),
    };
    match purpose {
        Purpose::Redo | Purpose::Remerge => "The user took back the latest undo".into(),
        Purpose::Undo { to, .. } => format!("The user undid {}", changes(to)),
        Purpose::Merge => "The user merged the run's changes".into(),
        Purpose::Unmerge { to } => format!("The user undid the merge of {}", changes(to)),
    }
}
