//! `write`: a file's whole content.

use std::io::ErrorKind;
use std::path::Path;

use bstr::ByteSlice;
use flynn_core::{Change, ToolOutput};
use serde::Deserialize;

use super::diff::diff;
use super::{Outcome, Target};
use crate::disk::content::{Content, MAX_FILE_BYTES, digest};
use crate::disk::replace::replace;
use crate::page::counted;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    path: String,
    content: String,
}

#[derive(Debug)]
pub struct Write {
    pub target: Target,
    content: String,
}

impl Write {
    pub fn new(root: &Path, Arguments { path, content }: Arguments) -> Result<Self, String> {
        let target = Target::file(root, &path)?;
        require_size(content.len()).map_err(|why| target.refusal("write", &why))?;
        Ok(Self { target, content })
    }

    pub fn preview(&self) -> Result<String, String> {
        diff(&self.target, "write", self.load()?.as_ref(), self.content.as_bytes())
    }

    /// The file that it would replace.
    fn load(&self) -> Result<Option<Content>, String> {
        let old = match self.target.load() {
            Ok(old) => old,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(self.target.failure("write", &error)),
        };
        require_no_stand_ins(old.bytes.as_deref().unwrap_or_default(), &self.content)
            .map_err(|why| self.target.refusal("write", &why))?;
        Ok(Some(old))
    }

    pub fn run(self, known_version: Option<&str>) -> Outcome {
        let old = self.load()?;
        let Self { target, content } = self;
        let version = digest(content.as_bytes());
        if let Some(old) = &old {
            let current = old.version();
            if current == version {
                let output =
                    ToolOutput::text(format!("{} already has this content.", target.shown));
                return Ok(target.report(output, None, Some(version)));
            }
            if known_version.is_some_and(|known| known != current) {
                let why = "it has changed since you last saw it; read it again first";
                return Err(target.refusal("write", why));
            }
        }
        replace(target.path(), old.as_ref(), content.as_bytes())
            .map_err(|error| target.failure("write", &error))?;
        let (verb, change) = match old {
            Some(_) => ("Replaced", Change::Modified),
            None => ("Created", Change::Created),
        };
        let text = format!("{verb} {} ({}).", target.shown, counted(content.len(), "byte"));
        Ok(target.report(ToolOutput::text(text), Some(change), Some(version)))
    }
}

pub fn require_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_FILE_BYTES {
        return Err(format!("it would be over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(())
}

/// `read` shows an invalid byte as U+FFFD. Writing that back would destroy the byte.
pub fn require_no_stand_ins(old: &[u8], new_text: &str) -> Result<(), String> {
    if new_text.contains(char::REPLACEMENT_CHARACTER) && !old.is_utf8() {
        return Err("\u{fffd} stands for bytes of the file that are not UTF-8, and would \
                    overwrite them; use edit on the text between them"
            .into());
    }
    Ok(())
}
