//! `flynn label` and `flynn gc`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use flynn_agent::{Home, Store};
use flynn_driver::{Log, RunId};
use flynn_replay::Timeline;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::failure::Failure;
use crate::summary::{self, row};
use crate::{find, json, terminal, work};

#[derive(Args)]
pub struct Label {
    /// A run's id, a unique prefix of one, or its label
    #[arg(required_unless_present = "last")]
    run: Option<String>,
    /// The new label. With none, the run's label is removed
    #[arg(conflicts_with = "last")]
    label: Option<String>,
    /// In place of RUN: the run last active in this folder
    #[arg(long)]
    last: bool,
}

#[derive(Args)]
pub struct Gc {
    /// Only report
    #[arg(long)]
    pub dry_run: bool,
    /// Also drop the snapshots of runs not active for this long. They still replay and verify, but cannot be undone
    #[arg(long, value_name = "DAYS")]
    pub drop_snapshots_older_than: Option<u32>,
}

pub fn label(
    home: &Home,
    args: Label,
    cwd: Option<PathBuf>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (name, label) = find::run_and_message(args.run, args.label, args.last)?;
    let store = home.open_store()?;
    let run = find::run_here(&store, name.as_deref(), cwd.as_deref())?;
    if store.label(run)? != label {
        work::check_label(&store, label.as_deref())?;
        store.set_label(run, label.as_deref())?;
    }
    match label {
        label if json => json::print_last(&json!({"run": run, "label": label}))?,
        Some(label) => terminal::tell(&format!("Run {run} is labelled {label}.")),
        None => terminal::tell(&format!("Run {run} has no label.")),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn gc(home: &Home, args: &Gc, json: bool) -> Result<ExitCode, Failure> {
    let store = home.open_store()?;
    let dropping = args
        .drop_snapshots_older_than
        .map(|days| idle_for(&store, days))
        .transpose()?
        .unwrap_or_default();
    let mut usage = store.usage(&dropping)?;
    let mut freed = usage.reclaimable_bytes;
    if !args.dry_run {
        store.collect(&dropping)?;
        let before = std::mem::replace(&mut usage, store.usage(&[])?);
        freed = before.file_bytes.saturating_sub(usage.file_bytes);
    }

    if json {
        json::print_last(&json!({
            "runs": usage.runs,
            "bytes": usage.file_bytes,
            "event_bytes": usage.log_bytes,
            "text_bytes": usage.blob_bytes,
            "snapshot_bytes": usage.snapshot_bytes,
            if args.dry_run { "reclaimable_bytes" } else { "reclaimed_bytes" }: freed,
            "snapshots_dropped": dropping,
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut text = format!(
        "The store has {} in {}",
        summary::counted(usage.runs, "run"),
        size(usage.file_bytes)
    );
    let parts = [
        ("events", usage.log_bytes),
        ("long texts", usage.blob_bytes),
        ("snapshots", usage.snapshot_bytes),
    ];
    text.extend(parts.map(|(label, bytes)| row(label, &size(bytes))));
    if !dropping.is_empty() {
        let label = if args.dry_run { "would drop" } else { "dropped" };
        text += &row(
            label,
            &format!("the snapshots of {}", summary::counted(dropping.len() as u64, "run")),
        );
    }
    text += &row(if args.dry_run { "would free" } else { "freed" }, &size(freed));
    terminal::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// One that is working is passed over, and so is a dry run that was never merged: it has no other copy.
fn idle_for(store: &Store, days: u32) -> Result<Vec<RunId>, Failure> {
    let (now, age) =
        (summary::timestamp(flynn_agent::now()), SignedDuration::from_hours(24 * i64::from(days)));
    let is_old = |time: Timestamp| now.duration_since(time) >= age;
    let mut idle = Vec::new();
    for run in store.newest(usize::MAX)? {
        if store
            .summary(run)?
            .is_some_and(|it| !it.erased && is_old(summary::timestamp(it.updated)))
            && !store.is_leased(run)
            && !is_unmerged(store, run)?
        {
            idle.push(run);
        }
    }
    Ok(idle)
}

fn is_unmerged(store: &Store, run: RunId) -> Result<bool, Failure> {
    let records = find::records(store, run)?;
    let is_dry = flynn_replay::state_at(&records, u64::MAX).settings().place.copy_of.is_some();
    Ok(is_dry && Timeline::of(&records)?.merged_into().next().is_none())
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes < 1e6 => format!("{:.0} kB", bytes / 1e3),
        bytes if bytes < 1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.2} GB", bytes / 1e9),
    }
}
