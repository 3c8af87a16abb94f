//! `flynn diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use flynn_agent::{Home, Store};
use flynn_driver::RunId;
use flynn_replay::{NetChanges, Timeline};
use flynn_tree::{Change, InMemory, Node};
use serde_json::json;

use super::args::Diff;
use super::{MOST_SHOWN_BYTES, compare, files_json, noted_json, noted_lines};
use crate::failure::Failure;
use crate::summary::rows;
use crate::{find, json, terminal};

pub fn diff(
    home: &Home,
    args: Diff,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (store, cwd) = (home.open_store()?, args.here.cwd.or(cwd));
    let names = args.runs.iter().map(|name| Some(name.as_str())).chain(args.last.then_some(None));
    let runs: Vec<RunId> =
        names.map(|name| find::run(&store, name, cwd.as_deref())).collect::<Result<_, _>>()?;
    match runs[..] {
        [run] => patch(&store, run, json)?,
        [one, other] => compare::compare(&store, [one, other], json)?,
        _ => return Err(Failure::usage("give one run, or two to compare")),
    }
    Ok(ExitCode::SUCCESS)
}

/// The start of what a run changed, for a person.
pub fn shown_diff(store: &Store, run: RunId) -> Result<String, Failure> {
    let objects = InMemory::over(store);
    let NetChanges { changes, .. } =
        Timeline::of(&find::records(store, run)?)?.net_changes(&objects)?;
    Ok(flynn_tree::preview(&objects, &changes, MOST_SHOWN_BYTES)?)
}

fn patch(store: &Store, run: RunId, json: bool) -> Result<(), Failure> {
    let (objects, timeline) = (InMemory::over(store), Timeline::of(&find::records(store, run)?)?);
    timeline.span().ok_or(flynn_travel::Error::NoSnapshot(run))?;
    let NetChanges { changes, mixed } = timeline.net_changes(&objects)?;
    let mut notes: Vec<_> =
        changes.iter().filter_map(|it| Some((&it.path, not_in_a_patch(it)?))).collect();
    notes.extend(
        mixed.iter().map(|path| (path, "its part of the patch may have your own edits too".into())),
    );
    if json {
        let patch = flynn_tree::text_patch(&objects, &changes)?;
        return json::print_last(
            &json!({"run": run, "changes": files_json(&changes), "notes": noted_json(&notes), "patch": patch}),
        );
    }
    terminal::print_bytes(&flynn_tree::patch(&objects, &changes)?)?;
    if !notes.is_empty() {
        terminal::tell(rows("note", noted_lines(&notes)).trim_start_matches('\n'));
    }
    if timeline.has_gap() {
        terminal::tell("The run has a call with no end, whose changes are not shown.");
    }
    Ok(())
}

fn not_in_a_patch(change: &Change) -> Option<String> {
    let why = match (&change.before, &change.after) {
        (Some(Node::Omitted(why)), _) | (_, Some(Node::Omitted(why))) => why.to_string(),
        sides => [sides.0, sides.1]
            .into_iter()
            .flatten()
            .any(Node::is_private)
            .then_some("ignored or secret")?
            .into(),
    };
    Some(format!("not in the patch: {why}"))
}
