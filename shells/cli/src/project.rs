//! `flynn trust` and `flynn allow`, and a run's config with its project's in it.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use flynn_agent::{Config, Home, Project, parse_rule, rule_text};
use flynn_core::Capability;
use serde_json::json;

use crate::failure::Failure;
use crate::{json, terminal};

#[derive(Args)]
pub struct Trust {
    /// Take back the trust, and every approval for this project
    #[arg(long)]
    revoke: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
pub struct Allow {
    /// Such as host:pypi.org or "command:cargo test". With none, those that there are are listed
    #[arg(value_name = "RULE", value_parser = parse_rule)]
    rules: Vec<Capability>,

    /// Take these away
    #[arg(long, requires = "rules")]
    remove: bool,
}

pub fn open(home: &Home, cwd: Option<&Path>) -> Result<Project, Failure> {
    Ok(Project::open(home, cwd.unwrap_or(".".as_ref()))?)
}

/// The user's config with the project's over it. Says what of that was not used.
pub fn config(home: &Home, cwd: Option<&Path>) -> Result<Config, Failure> {
    let project = open(home, cwd)?;
    let (config, ignored) = project.over(home.load_config()?);
    for (file, ignored) in ignored {
        terminal::tell(&format!(
            "warning: {} is not trusted, so these are not used: {}. `flynn trust` shows it and asks.",
            file.display(),
            ignored.join(", ")
        ));
    }
    Ok(config)
}

pub fn trust(
    home: &Home,
    args: &Trust,
    cwd: Option<&Path>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let project = open(home, cwd)?;
    let words = if args.revoke {
        project.forget()?;
        "This project is not trusted, and nothing is approved for it."
    } else {
        if project.files.is_empty() {
            return Err(Failure::usage("this project has no .flynn/config.toml to trust"));
        }
        for file in &project.files {
            let shown = String::from_iter(file.text.lines().map(|line| format!("\n  | {line}")));
            terminal::tell(&format!("{}{shown}", file.path.display()));
        }
        if !args.yes && !io::stdin().is_terminal() {
            return Err(Failure::usage("there is no terminal to ask on; give --yes to trust it"));
        } else if !args.yes {
            terminal::confirm(
                "Trusted, it can widen what runs may do, and choose where your key is sent. Trust it?",
            )?;
        }
        project.trust()?;
        "It is trusted until it changes."
    };
    if json {
        json::print_last(&json!({"ok": true, "trusted": !args.revoke}))
    } else {
        terminal::print(words)
    }?;
    Ok(ExitCode::SUCCESS)
}

pub fn allow(
    home: &Home,
    args: Allow,
    cwd: Option<&Path>,
    json: bool,
) -> Result<ExitCode, Failure> {
    let project = open(home, cwd)?;
    if args.remove {
        project.disapprove(&args.rules)?;
    } else if !args.rules.is_empty() {
        project.approve(&args.rules)?;
    }
    let rules = Vec::from_iter(open(home, cwd)?.approved.iter().map(rule_text));
    match json {
        true => json::print_last(&json!({"ok": true, "approved": rules}))?,
        false if rules.is_empty() => terminal::tell("Nothing is approved for this project."),
        false => terminal::print(&rules.join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}
