//! `flynn undo` and `flynn merge`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use flynn_agent::{Home, Store};
use flynn_driver::RunId;
use flynn_travel::{Outcome, Plan};
use flynn_tree::{Change, Node, Omission};
use serde_json::json;

use super::args::{Merge, Preview, Undo};
use super::{MOST_SHOWN_BYTES, file_lines, files_json, noted_json, noted_lines};
use crate::failure::{FAILED, Failure};
use crate::summary::rows;
use crate::{find, json, terminal, work};

const UNSURE: &str = "it may be your own work; --unsure takes it back too";

pub fn undo(
    home: &Home,
    args: Undo,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (store, cwd) = (Arc::new(home.open_store()?), args.here.cwd.or(cwd));
    let run = find::run_here(&store, args.which.run.as_deref(), cwd.as_deref())?;
    if !args.preview.dry_run {
        work::recover(&store, run);
    }
    let undo = flynn_travel::Undo { to: args.to, redo: args.redo, unsure_too: args.unsure, cwd };
    let mut plan = Plan::undo(store.clone(), run, &undo)?;
    let what = if args.redo { "Redoing" } else { "Undoing" };
    let outcome =
        carry_out(&store, &mut plan, &format!("{what} run {run}"), &args.preview, !args.yes, json)?;
    if outcome.seq.is_some() && !args.redo && !json {
        terminal::tell(&format!("To bring it back: flynn undo {run} --redo"));
    }
    finish(run, &plan, &outcome, json)
}

pub fn merge(
    home: &Home,
    args: Merge,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (store, cwd) = (Arc::new(home.open_store()?), args.here.cwd.or(cwd));
    let run = find::run_here(&store, args.which.run.as_deref(), cwd.as_deref())?;
    let mut plan = Plan::merge(store.clone(), run, cwd.as_deref())?;
    let outcome =
        carry_out(&store, &mut plan, &format!("Merging run {run}"), &args.preview, false, json)?;
    if outcome.seq.is_some() && !json {
        terminal::tell(&format!("To take it back: flynn undo {run}"));
    }
    finish(run, &plan, &outcome, json)
}

/// Shows the plan, asks if need be, and applies it.
pub(super) fn carry_out(
    store: &Store,
    plan: &mut Plan,
    title: &str,
    preview: &Preview,
    ask: bool,
    json: bool,
) -> Result<Outcome, Failure> {
    let ask = ask && !preview.dry_run && !plan.changes.is_empty();
    if !json || ask {
        terminal::tell(&describe(plan, title));
    }
    if preview.diff {
        terminal::tell(&flynn_tree::preview(store, &plan.changes, MOST_SHOWN_BYTES)?);
    }
    match (ask, io::stdin().is_terminal()) {
        _ if preview.dry_run => return Ok(Outcome::default()),
        (true, true) => terminal::confirm("Go ahead?")?,
        (true, false) => {
            return Err(Failure::usage(
                "nothing was changed: with no terminal to ask on, give --yes",
            ));
        }
        (false, _) => {}
    }
    let outcome = plan.apply()?;
    if !json && !outcome.failed.is_empty() {
        terminal::tell(&format!(
            "Some could not be changed:{}",
            rows("failed", noted_lines(&outcome.failed))
        ));
    }
    Ok(outcome)
}

fn describe(plan: &Plan, title: &str) -> String {
    let mut changes = file_lines(&plan.changes);
    if changes.is_empty() {
        changes.push("nothing".into());
    }
    let mut stays = noted_lines(&uncovered(plan));
    stays.extend(plan.beyond.iter().cloned());
    let parts = [
        ("changes", changes),
        ("conflicts", noted_lines(&plan.conflicts)),
        ("kept", noted_lines(&unsure(plan))),
        ("stays", stays),
    ];
    format!("{title} in {}{}", plan.folder, parts.map(|(label, lines)| rows(label, lines)).concat())
}

fn finish(run: RunId, plan: &Plan, outcome: &Outcome, json: bool) -> Result<ExitCode, Failure> {
    let ok = plan.conflicts.is_empty() && outcome.failed.is_empty();
    if json {
        json::print_last(&json!({
            "ok": ok,
            "run": run,
            "folder": plan.folder,
            "seq": outcome.seq,
            "changes": files_json(&plan.changes),
            "conflicts": noted_json(&plan.conflicts),
            "failed": noted_json(&outcome.failed),
            "kept": noted_json(&unsure(plan)),
            "uncovered": noted_json(&uncovered(plan)),
            "beyond": plan.beyond,
        }))?;
    } else if !plan.conflicts.is_empty() {
        terminal::tell(&format!(
            "A file in conflict keeps your edits. `flynn diff {run}` shows the run's."
        ));
    }
    Ok(if ok { ExitCode::SUCCESS } else { FAILED.into() })
}

fn unsure(plan: &Plan) -> Vec<(&Path, &str)> {
    plan.unsure.iter().map(|path| (&**path, UNSURE)).collect()
}

/// A branch and its commit, as git would abbreviate that.
fn short(head: &str) -> String {
    let words = head.split(' ').map(|word| {
        word.get(..8)
            .filter(|_| word.len() >= 40 && word.bytes().all(|it| it.is_ascii_hexdigit()))
            .unwrap_or(word)
    });
    words.collect::<Vec<_>>().join(" ")
}

fn uncovered(plan: &Plan) -> Vec<(&Path, String)> {
    let why = |Change { before, after, .. }: &Change| match (before, after) {
        (
            Some(Node::Omitted(Omission::Git { head: from })),
            Some(Node::Omitted(Omission::Git { head: to })),
        ) => {
            format!(
                "commits and branches are left alone, so {} does not become {}",
                short(from),
                short(to)
            )
        }
        (Some(Node::Omitted(why)), _) | (_, Some(Node::Omitted(why))) => {
            format!("not in the snapshots: {why}")
        }
        _ => "not in the snapshots".into(),
    };
    plan.uncovered.iter().map(|change| (&*change.path, why(change))).collect()
}
