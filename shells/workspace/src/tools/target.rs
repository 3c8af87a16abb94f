//! The one path that a call is about.

use std::io::{self, ErrorKind};
use std::path::Path;

use flynn_core::{Change, FileFact, ToolOutput};

use crate::disk::content::Content;
use crate::disk::{folder, resolve};
use crate::page::{brief, shown_path};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Target {
    /// Absolute, with no link in it when it was resolved.
    pub real: String,
    /// What messages call it.
    pub shown: String,
}

impl Target {
    /// Resolves a path that should name a file.
    pub fn file(root: &Path, path: &str) -> Result<Self, String> {
        if path.is_empty() || path.ends_with('/') {
            return Err(format!("`path` must name a file, but it is \"{}\".", brief(path)));
        }
        Self::new(root, path)
    }

    /// Resolves any path; the empty one is the root.
    pub fn new(root: &Path, path: &str) -> Result<Self, String> {
        let unusable = |why: &str| format!("Cannot use the path {}: {why}.", brief(path));
        if path.len() > MAX_PATH_BYTES {
            return Err(unusable("it is too long"));
        }
        if path.contains('\0') {
            return Err(unusable("it has a NUL in it"));
        }
        // Taken literally it would make a folder named `~`, which is dangerous to remove.
        if let Some(first @ ("~" | "$HOME" | "$TMPDIR" | "${TMPDIR}")) = path.split('/').next() {
            return Err(unusable(&format!("{first} is not expanded, so give the absolute path")));
        }
        let real = resolve::real_path(root, Path::new(path))
            .map_err(|_| unusable("its symbolic links form a loop"))?;
        let shown = shown_path(root, &real);
        let real = real.to_str().ok_or_else(|| unusable("it leads to a name that is not UTF-8"))?;
        Ok(Self { real: real.into(), shown })
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.real)
    }

    pub fn load(&self) -> io::Result<Content> {
        Content::load(folder::open_file(self.path())?)
    }

    /// Tells the model why it cannot `verb` this path.
    pub fn failure(&self, verb: &str, error: &io::Error) -> String {
        let why = match error.kind() {
            ErrorKind::NotFound => "it does not exist".into(),
            ErrorKind::IsADirectory => "it is a folder, which ls can list".into(),
            ErrorKind::NotADirectory => "a name in that path is not a folder".into(),
            _ => error.to_string(),
        };
        self.refusal(verb, &why)
    }

    pub fn refusal(&self, verb: &str, why: &str) -> String {
        format!("Cannot {verb} {}: {why}.", self.shown)
    }

    /// Adds what happened to this file to a call's output.
    pub fn report(
        &self,
        mut output: ToolOutput,
        change: Option<Change>,
        version: Option<String>,
    ) -> ToolOutput {
        output.files.push(FileFact { path: self.real.clone(), change, version });
        output
    }
}
