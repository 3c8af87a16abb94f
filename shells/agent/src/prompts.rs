//! The runtime's words to the model: built-in Markdown files, the user's overrides, and `AGENTS.md`.

use std::fmt::Write;
use std::path::Path;

use flynn_core::Prompts;

use crate::{Config, Error, Home, denied, rules};

pub(crate) fn load(
    home: Option<&Home>,
    config: &Config,
    workspace: &Path,
    project: &str,
) -> Result<Prompts, Error> {
    let users = |name: &str| home.map_or(Ok(None), |home| home.read(name));
    let prompt = |name: &str, built_in: &str| match users(&format!("prompts/{name}"))? {
        Some(text) if text.trim().is_empty() => Err(Error::Config(format!(
            "prompts/{name} is empty; remove it to use the built-in prompt"
        ))),
        text => Ok(text.as_deref().unwrap_or(built_in).trim().to_owned()),
    };

    let mut system = prompt("system.md", include_str!("../prompts/system.md"))?;
    system += &folder_line(workspace);
    if let Some(text) = users("AGENTS.md")? {
        _ = write!(system, "\n\n# The user's instructions\n\n{}", text.trim());
    }
    let (denied, project) = (denied(&rules::of(config, project)), Path::new(project));
    for file in flynn_workspace::instructions_except(project, &denied).map_err(Error::config)? {
        // Named from the project, so that the words are the same wherever it is checked out.
        let above = project.iter().count().saturating_sub(file.path.iter().count() - 1);
        let name =
            "../".repeat(above) + &file.path.file_name().unwrap_or_default().to_string_lossy();
        _ = write!(system, "\n\n# Instructions from {name}\n\n{}", file.text.trim());
    }

    Ok(Prompts {
        system: system.into(),
        check_failed: prompt("check_failed.md", include_str!("../prompts/check_failed.md"))?.into(),
        repeating: prompt("repeating.md", include_str!("../prompts/repeating.md"))?.into(),
        cut_off: prompt("cut_off.md", include_str!("../prompts/cut_off.md"))?.into(),
        interrupted: prompt("interrupted.md", include_str!("../prompts/interrupted.md"))?.into(),
    })
}

/// Whether they name this folder. Those that a fork inherits, or a run that has moved, do not.
pub(crate) fn are_for(prompts: &Prompts, workspace: &Path) -> bool {
    let after = prompts.system.split_once(&folder_line(workspace));
    after.is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with('\n'))
}

fn folder_line(workspace: &Path) -> String {
    format!("\n\nProject folder: {}", workspace.display())
}
