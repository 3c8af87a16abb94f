//! Finding a run by what the user typed.

use std::path::Path;

use flynn_agent::{Record, Store};
use flynn_driver::RunId;

use crate::failure::Failure;
use crate::terminal::one_line;

/// The run with this id, prefix or label; with none, the one last active in `cwd`, or else anywhere.
pub fn run(store: &Store, prefix: Option<&str>, cwd: Option<&Path>) -> Result<RunId, Failure> {
    match prefix {
        Some(prefix) => by_prefix(store, prefix),
        None => latest_in(store, cwd)?
            .or(store.latest(None)?)
            .ok_or_else(|| Failure::usage("there are no runs yet")),
    }
}

/// For a command that destroys something, which must not reach a run of another folder unnamed.
pub fn run_here(store: &Store, prefix: Option<&str>, cwd: Option<&Path>) -> Result<RunId, Failure> {
    match prefix {
        Some(prefix) => by_prefix(store, prefix),
        None => latest_in(store, cwd)?
            .ok_or_else(|| Failure::usage("no run has worked in this folder; give a run's id")),
    }
}

/// With `--last`, the one word that follows a command is not the run, but what comes after it.
pub fn run_and_message(
    first: Option<String>,
    second: Option<String>,
    last: bool,
) -> Result<(Option<String>, Option<String>), Failure> {
    if last && first.as_ref().is_some_and(|word| word.parse::<RunId>().is_ok()) {
        return Err(Failure::usage("give a run's id or --last, not both"));
    }
    Ok(if last { (None, first) } else { (first, second) })
}

/// Every event of a run, from those that it inherits.
pub fn records(store: &Store, run: RunId) -> Result<Vec<Record>, Failure> {
    let mut records = Vec::new();
    flynn_driver::read(store, run, |record| records.push(record))?;
    Ok(records)
}

pub fn latest_in(store: &Store, cwd: Option<&Path>) -> Result<Option<RunId>, Failure> {
    let here = cwd.unwrap_or(".".as_ref()).canonicalize().unwrap_or_default();
    Ok(store.latest(Some(&here.to_string_lossy()))?)
}

fn by_prefix(store: &Store, prefix: &str) -> Result<RunId, Failure> {
    if let Some(run) = store.labelled(prefix.trim())? {
        return Ok(run);
    }
    match store.starting_with(&prefix.trim().to_lowercase(), 2)?[..] {
        [run] => Ok(run),
        [one, other] => {
            Err(Failure::usage(format!("`{prefix}` fits several runs, such as {one} and {other}")))
        }
        _ => Err(Failure::usage(format!(
            "no run's id starts with `{}`; see `flynn runs`",
            one_line(prefix, 40)
        ))),
    }
}
