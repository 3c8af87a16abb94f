//! The world's shell, which is far simpler than a real one.

use flynn_core::{Capability, CommandPart, Risk};
use serde::Deserialize;

/// The arguments of a call to `bash`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Command {
    run: String,
    pub(crate) wants: Vec<Capability>,
}

impl Command {
    /// That of any other tool is empty.
    pub(crate) fn of(tool: &str, arguments: &str) -> Self {
        match tool {
            "bash" => serde_json::from_str(arguments).unwrap_or_default(),
            _ => Self::default(),
        }
    }

    /// `&&` joins them, and a `$` leaves one open.
    pub(crate) fn parts(&self) -> Vec<CommandPart> {
        let part = |text: &str| {
            let words: Vec<String> = text.split_whitespace().map(Into::into).collect();
            let risk = match words.first()?.as_str() {
                "rm" => Some(Risk::Erases),
                "eval" => Some(Risk::Unparsed),
                "shred" => Some(Risk::Destructive),
                _ => words.iter().any(|word| word == "push").then_some(Risk::Outward),
            };
            Some(CommandPart { words, open: text.contains('$'), risk })
        };
        self.run.split("&&").filter_map(part).collect()
    }
}
