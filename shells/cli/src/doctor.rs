//! `flynn doctor`.

use std::path::Path;
use std::process::ExitCode;

use flynn_agent::Home;
use serde_json::json;

use crate::failure::{FAILED, Failure};
use crate::summary::rows;
use crate::{json, project, terminal};

/// It fails if this host cannot confine commands, or a config cannot be used.
pub fn run(home: &Home, cwd: Option<&Path>, json: bool) -> Result<ExitCode, Failure> {
    let probe = flynn_sandbox::probe();
    let tier = probe.best.map(flynn_sandbox::Tier::name);
    let mut faults = Vec::new();
    let mut noted = |failure: Failure| faults.push(failure.message().to_owned());

    let project = project::open(home, cwd).map_err(&mut noted).ok();
    _ = home.load_config().map_err(|error| noted(error.into()));
    let keys = flynn_agent::key_sources(&home.vault())
        .map_err(|error| noted(error.into()))
        .unwrap_or_default();
    let listeners = flynn_net::listeners(&home.listeners())
        .map_err(|cause| noted(Failure::failed(cause)))
        .unwrap_or_default();
    let files = project.iter().flat_map(|it| &it.files).map(|file| (&file.path, file.is_trusted));
    let is_well = tier.is_some() && faults.is_empty();

    if json {
        json::print_last(&json!({
            "ok": is_well,
            "sandbox": {
                "tier": tier, "enforced": probe.enforced, "not_enforced": probe.not_enforced, "to_improve": probe.to_improve,
            },
            "keys": Vec::from_iter(keys.iter().map(|(provider, from)| json!({"provider": provider, "from": from}))),
            "listeners": Vec::from_iter(listeners.iter().map(|it| json!({"address": it.address.to_string(), "purpose": it.purpose}))),
            "project_configs": Vec::from_iter(files.map(|(path, trusted)| json!({"path": path.to_string_lossy(), "trusted": trusted}))),
            "data": home.data.to_string_lossy(),
            "faults": faults,
        }))?;
    } else {
        let or_none =
            |lines: Vec<String>| if lines.is_empty() { vec!["none".into()] } else { lines };
        let trust =
            |trusted| if trusted { "trusted" } else { "not trusted, so it can only narrow" };
        let text = tier.map_or("No sandbox: runs with commands are refused".into(), |it| {
            format!("Sandbox: the {it} tier")
        }) + &rows("enforces", probe.enforced)
            + &rows("does not", probe.not_enforced)
            + &rows("for more", Vec::from_iter(probe.to_improve))
            + "\n\nSet-up"
            + &rows("data", vec![home.data.display().to_string()])
            + &rows(
                "keys",
                or_none(
                    keys.iter()
                        .map(|(provider, from)| format!("{provider}, from {from}"))
                        .collect(),
                ),
            )
            + &rows(
                "project",
                Vec::from_iter(
                    files.map(|(path, trusted)| format!("{} ({})", path.display(), trust(trusted))),
                ),
            )
            + &rows(
                "listening",
                or_none(
                    listeners.iter().map(|it| format!("{} ({})", it.address, it.purpose)).collect(),
                ),
            )
            + &rows("FAULT", faults);
        terminal::print(&text)?;
    }
    Ok(if is_well { ExitCode::SUCCESS } else { FAILED.into() })
}
