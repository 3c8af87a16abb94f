//! `flynn fork`.

use std::process::ExitCode;
use std::sync::Arc;

use flynn_agent::{Config, Home, Store};
use flynn_driver::RunId;
use flynn_travel::{Destination, Forked, Forking, Plan, Undo};
use flynn_tree::Omission;
use serde_json::json;

use super::args::{Fork, Preview};
use super::{noted_json, noted_lines, restore};
use crate::failure::Failure;
use crate::summary::{row, rows};
use crate::work::{self, Flags, NewAgent};
use crate::{find, json, terminal};

pub fn fork(
    home: Home,
    agent: NewAgent,
    args: Fork,
    Flags { config, label }: Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (name, message) = find::run_and_message(args.run, args.message, args.last)?;
    let needs_a_session = config.verify.is_some()
        || config.tools.is_some()
        || config.snapshots.is_some()
        || config.autonomy.is_some()
        || config.on_approval.is_some()
        || config.sandbox.is_some()
        || [&config.allow, &config.ask, &config.deny].iter().any(|rules| !rules.is_empty())
        || !(config.allow_write.is_empty() && config.pass_env.is_empty());
    if config.dry_run || (needs_a_session && message.is_none()) {
        return Err(Failure::usage(
            "a fork keeps only the flags for its model and limits; give the others with a message, or to `flynn resume`",
        ));
    }
    if message.as_ref().is_some_and(|message| message.trim().is_empty()) {
        return Err(Failure::usage("the message is empty"));
    }
    let store = Arc::new(home.open_store()?);
    let parent = find::run_here(&store, name.as_deref(), config.cwd.as_deref())?;
    work::check_label(&store, label.as_deref())?;
    let forking = Forking::at(store.clone(), parent, args.at, &config)?;
    let config = Config { cwd: None, ..config };
    let destination = match args.into {
        Some(folder) => Destination::Into(folder),
        None if args.here => rewind_files(&store, parent, &forking, args.yes, json)?,
        None => Destination::Beside,
    };
    let forked = forking.make(&destination, args.lend)?;
    let run = forked.run;
    label.map(|label| store.set_label(run, Some(&label))).transpose()?;

    if json {
        forked.records.iter().try_for_each(|record| json::print_last(&json::event(run, record)))?;
    } else {
        terminal::tell(&describe(&forked, message.is_none()));
    }
    if let Some(message) = message {
        let agent = agent(Config::default()).log(store.clone()).home(home);
        let resumed = agent.resume(run, Some(&message), work::asking(config)).inspect_err(|_| {
            terminal::tell(&format!(
                "The fork was made but cannot start. It waits for: flynn resume {run} \"MESSAGE\""
            ));
        })?;
        return work::drive(&agent, resumed, &store, None, json);
    }
    if json {
        let result = json::ended(run, &forked.mission)
            .and([("left_out", noted_json(&forked.omitted)), ("at", json!(forked.parent.1))]);
        json::print_last(&result)?;
    } else {
        terminal::print(&run.to_string())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn rewind_files(
    store: &Arc<Store>,
    run: RunId,
    forking: &Forking,
    yes: bool,
    json: bool,
) -> Result<Destination, Failure> {
    let (owner, to) = forking.parent();
    if owner != run {
        return Err(Failure::usage(format!(
            "event {to} is run {owner}'s, and its files cannot be had in place"
        )));
    }
    if forking.is_of_a_dry_run() {
        return Err(Failure::usage("a dry run has no folder to rewind; fork it into a new one"));
    }
    let undo = Undo { to, cwd: Some(forking.project().into()), ..Undo::default() };
    let mut plan = Plan::undo(store.clone(), run, &undo)?;
    let title = format!("Rewinding run {run} to event {to}");
    // The model would be told of files that are not there.
    let preview = Preview { dry_run: !plan.conflicts.is_empty(), diff: false };
    let outcome = restore::carry_out(store, &mut plan, &title, &preview, !yes, json)?;
    if let Some(path) =
        plan.conflicts.iter().map(|it| &it.0).chain(outcome.failed.iter().map(|it| &it.0)).next()
    {
        return Err(Failure::failed(format!(
            "no fork was made: {} cannot go back to that moment here, so fork into a new folder",
            path.display()
        )));
    }
    Ok(Destination::InPlace)
}

fn describe(
    Forked { run, parent: (parent, at), folder, omitted, has_present_files, .. }: &Forked,
    waits: bool,
) -> String {
    let mut text = format!("run {run} is a fork of {parent} at event {at}");
    text += &row("folder", &folder.display().to_string());
    if *has_present_files {
        text +=
            &row("warning", "the run has no snapshot, so these are the project's present files");
    }
    text += &rows("left out", noted_lines(omitted));
    if omitted.iter().any(|(_, why)| matches!(why, Omission::Git { .. } | Omission::Dependencies)) {
        text += &row("", "a fork made with --lend gets the dependencies and git history");
    }
    if waits {
        text += &row("to go on", &format!("flynn resume {run} [\"MESSAGE\"]"));
    }
    text
}
