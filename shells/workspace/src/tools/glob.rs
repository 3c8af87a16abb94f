//! `glob`: paths by name.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use flynn_core::ToolOutput;
use serde::Deserialize;

use super::scope::{NO_FILES, Scope, empty_note};
use super::{Outcome, proceed};
use crate::page::Page;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    path: Option<String>,
}

#[derive(Debug)]
pub struct Glob {
    pub scope: Scope,
}

impl Glob {
    pub fn new(root: &Path, Arguments { pattern, path }: Arguments) -> Result<Self, String> {
        let scope = Scope::new(root, &path.unwrap_or_default(), &pattern)?;
        if scope.pattern.is_empty() {
            return Err("`pattern` names nothing. Use * for every file.".into());
        }
        Ok(Self { scope })
    }

    pub fn run(self, stop: &AtomicBool) -> Outcome {
        let Self { scope } = self;
        let mut walk = scope.walk(stop)?;
        let mut selected = walk.by_ref().filter(|entry| scope.selects(entry));
        let mut page = Page::default();
        for entry in selected.by_ref() {
            if !page.push(&(scope.shown(&entry.path) + if entry.kind.is_dir() { "/" } else { "" }))
            {
                break;
            }
        }
        let more = page.left_out() + selected.count();
        proceed(stop)?;
        let notes = [
            page.is_empty().then(|| empty_note(NO_FILES, &walk)),
            (more > 0).then(|| format!("{more} more not shown. Narrow the pattern or the path.")),
            scope.note("Could not be read", &walk.unreadable),
        ];
        Ok(ToolOutput::text(page.finish(notes.into_iter().flatten())))
    }
}
