//! `edit`: one piece of text for another, with every other byte left alone.

mod closest;
mod document;
mod search;

use std::path::Path;

use flynn_core::{Change, ToolOutput};
use serde::Deserialize;

use super::diff::diff;
use super::write::{require_no_stand_ins, require_size};
use super::{Outcome, Target};
use crate::disk::content::{Content, MAX_FILE_BYTES, digest, is_binary};
use crate::disk::replace::replace;
use crate::page::counted;
use document::Document;

const LISTED_LINES: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

#[derive(Debug)]
pub struct Edit {
    pub target: Target,
    old_text: String,
    new_text: String,
    replace_all: bool,
}

impl Edit {
    pub fn new(root: &Path, arguments: Arguments) -> Result<Self, String> {
        let target = Target::file(root, &arguments.path)?;
        let [old_text, new_text] =
            [arguments.old_text, arguments.new_text].map(|text| text.replace("\r\n", "\n"));
        if old_text.is_empty() {
            let why = "old_text is empty; quote the text to replace, or use write for a new file";
            return Err(target.refusal("edit", why));
        }
        if old_text == new_text {
            let why = "old_text and new_text are the same, line ends aside";
            return Err(target.refusal("edit", why));
        }
        Ok(Self { target, old_text, new_text, replace_all: arguments.replace_all == Some(true) })
    }

    pub fn preview(&self) -> Result<String, String> {
        let old = self.target.load().map_err(|error| self.target.failure("edit", &error))?;
        diff(&self.target, "edit", Some(&old), &self.apply(&old)?.0)
    }

    pub fn run(self, known_version: Option<&str>) -> Outcome {
        let failure = |error| self.target.failure("edit", &error);
        let old = self.target.load().map_err(failure)?;
        let (edited, mut text) = self.apply(&old)?;
        replace(self.target.path(), Some(&old), &edited).map_err(failure)?;

        // The model has not seen someone else's change, so `write` must still refuse.
        let is_stale = known_version.is_some_and(|known| known != old.version());
        if is_stale {
            text.push_str(" The file has other changes since you last read it.");
        }
        let version = (!is_stale).then(|| digest(&edited));
        Ok(self.target.report(ToolOutput::text(text), Some(Change::Modified), version))
    }

    /// The file's new bytes, and what to tell the model.
    fn apply(&self, old: &Content) -> Result<(Vec<u8>, String), String> {
        let Some(bytes) = old.bytes.as_deref() else {
            let why = format!("it is over {} MiB; use a command such as sed", MAX_FILE_BYTES >> 20);
            return Err(self.target.refusal("edit", &why));
        };
        let refusal = |why: String| self.target.refusal("edit", &why);
        if is_binary(bytes) {
            return Err(refusal("it is binary, or text that is not UTF-8".into()));
        }
        for text in [&self.old_text, &self.new_text] {
            require_no_stand_ins(bytes, text).map_err(refusal)?;
        }
        let document = Document::new(bytes);
        let Some(found) = search::find(&document.text, &self.old_text, &self.new_text) else {
            let hint = closest::hint(&document.text, &self.old_text);
            return Err(format!("{} {hint}", refusal("old_text is not in it".into())));
        };
        let count = found.starts.len();
        if !self.replace_all && (count > 1 || found.overlaps) {
            return Err(refusal(format!(
                "old_text occurs more than once, at {}; add nearby text to pick one, \
                 or set replace_all",
                lines_of(&document, &found.starts)
            )));
        }
        let kept = bytes.len() - count * found.old.len();
        require_size(kept.saturating_add(count.saturating_mul(found.new.len())))
            .map_err(refusal)?;
        let edited = document.replace(&found.starts, found.old.as_bytes(), found.new.as_bytes());
        if edited == bytes {
            return Err(refusal("in the file's indentation, new_text changes nothing".into()));
        }
        let text = format!(
            "Edited {}: {} at {}{}.",
            self.target.shown,
            counted(count, "replacement"),
            lines_of(&document, &found.starts),
            if found.old == self.old_text { "" } else { ", indented as the file is" }
        );
        Ok((edited, text))
    }
}

fn lines_of(document: &Document, starts: &[usize]) -> String {
    let mut lines: Vec<_> = starts.iter().map(|&start| document.line_index(start) + 1).collect();
    lines.dedup();
    let listed: Vec<_> = lines.iter().take(LISTED_LINES).map(usize::to_string).collect();
    let listed = listed.join(", ");
    match lines.len() {
        0 | 1 => format!("line {listed}"),
        2..=LISTED_LINES => format!("lines {listed}"),
        all => format!("lines {listed} and {} more", all - LISTED_LINES),
    }
}
