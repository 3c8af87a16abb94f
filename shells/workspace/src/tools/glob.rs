//! `glob`: paths by name.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use flynn_core::ToolOutput;
use serde::Deserialize;

use super::earliest::Earliest;
use super::scope::{NO_FILES, Scope, empty_note};
use super::{Outcome, proceed};
use crate::disk::walk::Entry;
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
        let (earliest, selected) = (Earliest::new(), AtomicUsize::new(0));
        let visit = |entry: &Entry| {
            if scope.selects(entry) {
                selected.fetch_add(1, Ordering::Relaxed);
                if earliest.wants(entry.path) {
                    let line = scope.shown(entry.path) + if entry.kind.is_dir() { "/" } else { "" };
                    earliest.add(entry.path, line.len() + 1, line);
                }
            }
            true
        };
        let skipped = scope.walk(stop, || visit)?;
        proceed(stop)?;

        let mut page = Page::default();
        let shown = earliest.take().take_while(|(_, line)| page.push(line)).count();
        let more = selected.into_inner() - shown;
        let notes = [
            page.is_empty().then(|| empty_note(NO_FILES, &skipped)),
            (more > 0).then(|| format!("{more} more not shown. Narrow the pattern or the path.")),
            scope.note("Could not be read", skipped.unreadable),
        ];
        Ok(ToolOutput::text(page.finish(notes.into_iter().flatten())))
    }
}
