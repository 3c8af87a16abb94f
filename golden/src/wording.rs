//! Digests of what the model is told. Recorded replies cannot show what new words would change, so a
//! change to them is reported once, and fails nothing.

use std::collections::BTreeMap;

use flynn_core::{Prompts, Settings};
use flynn_tree::ObjectId;

const HEADING: &str =
    "# Digests of the prompts and tools. `flynn golden update` writes this file.\n";
const DIGITS: usize = 16;

#[derive(Default, PartialEq)]
pub(crate) struct Wording(BTreeMap<String, String>);

impl Wording {
    pub fn of(settings: &Settings) -> Self {
        let Prompts { system, check_failed, repeating, cut_off, interrupted } = &settings.prompts;
        let prompts = [
            ("system", system),
            ("check_failed", check_failed),
            ("repeating", repeating),
            ("cut_off", cut_off),
            ("interrupted", interrupted),
        ];
        let prompts = prompts.map(|(name, text)| (format!("prompt {name}"), digest(text)));
        let tools = settings.tools.iter().map(|tool| {
            (
                format!("tool {}", tool.name),
                digest(&format!("{}\n{}", tool.description, tool.schema)),
            )
        });
        Self(prompts.into_iter().chain(tools).collect())
    }

    /// A line that is not a digest and a name counts as a change.
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
        let pairs = lines.map(|line| line.split_once(' ').unwrap_or(("", line)));
        Self(pairs.map(|(digest, name)| (name.trim().into(), digest.to_lowercase())).collect())
    }

    pub fn text(&self) -> String {
        self.0.iter().fold(HEADING.into(), |text, (name, digest)| text + digest + " " + name + "\n")
    }

    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let changed = self.0.iter().filter_map(|(name, digest)| match old.0.get(name) {
            None => Some(format!("{name} (new)")),
            Some(before) => (before != digest).then(|| name.clone()),
        });
        let gone = old.0.keys().filter(|name| !self.0.contains_key(*name));
        changed.chain(gone.map(|name| format!("{name} (gone)"))).collect()
    }
}

fn digest(text: &str) -> String {
    ObjectId::of(text.as_bytes()).to_string()[..DIGITS].into()
}
