//! What the viewer can do next. These lines are for pasting, so none is wrapped.

use flynn_driver::RunId;

use super::layout::{heading, quote};
use super::scratch::{HOME, Scratch};

/// They name the home each time: an exported variable would outlast the demo in the user's shell.
pub fn commands(scratch: &Scratch, run: RunId, fork: RunId) -> Vec<String> {
    let flynn = format!("{} --data-dir {HOME}", program());
    vec![
        format!("cd {}", quote(&scratch.project())),
        format!("{flynn} runs"),
        format!("{flynn} replay {run} --full"),
        format!("{flynn} diff {run} {fork}"),
        format!("{flynn} undo {run} --redo --yes"),
    ]
}

pub fn text(scratch: &Scratch, commands: &[String]) -> String {
    format!(
        "{}

The runs are kept in the scratch folder. List them, read one in full, compare
the two, and bring the fix back:

  {}

The demo wrote nowhere else. To remove it:

  rm -rf {}

Then use a real model, in a project of your own:

  export ANTHROPIC_API_KEY=...
  {} goal 'make the failing test pass' --verify 'cargo test' --max-cost 2",
        heading("Try next"),
        commands.join("\n  "),
        quote(scratch.root()),
        program(),
    )
}

/// A flynn that was started by a path may not be on the PATH, and a relative path ends with a `cd`.
fn program() -> String {
    let by_name = std::env::args_os().next().is_some_and(|name| name == "flynn");
    match std::env::current_exe() {
        Ok(path) if !by_name => quote(&path.to_string_lossy()),
        _ => "flynn".into(),
    }
}
