//! The six file tools.

mod diff;
mod earliest;
mod edit;
mod glob;
mod grep;
mod image;
mod ls;
mod read;
mod scope;
mod specs;
mod target;
mod write;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_core::{Capability, Intent, ToolOutput, ToolSpec};

use crate::page::brief;
use crate::{Denied, parse_arguments};
use target::Target;

/// A built-in tool that works on files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileTool {
    /// Shows lines of a file, or an image.
    Read,
    /// Creates or replaces a file.
    Write,
    /// Replaces a piece of a file's text.
    Edit,
    /// Finds files by name.
    Glob,
    /// Finds lines by regular expression.
    Grep,
    /// Lists a folder.
    Ls,
}

impl FileTool {
    /// Every one, in the order that the model is offered them.
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Write, Self::Edit, Self::Glob, Self::Grep, Self::Ls];

    /// How it is offered to the model.
    pub fn spec(self) -> ToolSpec {
        specs::spec(self)
    }

    /// Validates the model's arguments and resolves their path against the canonical `root`.
    ///
    /// It opens nothing, and the path may be missing or outside `root`. The error is a message
    /// for the model.
    pub fn prepare(self, root: &Path, arguments: &str) -> Result<Prepared, String> {
        let call = match self {
            Self::Read => Call::Read(read::Read::new(root, parse_arguments(arguments)?)?),
            Self::Write => Call::Write(write::Write::new(root, parse_arguments(arguments)?)?),
            Self::Edit => Call::Edit(edit::Edit::new(root, parse_arguments(arguments)?)?),
            Self::Glob => Call::Glob(glob::Glob::new(root, parse_arguments(arguments)?)?),
            Self::Grep => Call::Grep(grep::Grep::new(root, parse_arguments(arguments)?)?),
            Self::Ls => Call::Ls(ls::Ls::new(root, parse_arguments(arguments)?)?),
        };
        Ok(Prepared(Box::new(call)))
    }
}

/// A valid call, bound to the real path that it will touch.
#[derive(Debug)]
pub struct Prepared(Box<Call>);

#[derive(Debug)]
enum Call {
    Read(read::Read),
    Write(write::Write),
    Edit(edit::Edit),
    Glob(glob::Glob),
    Grep(grep::Grep),
    Ls(ls::Ls),
}

impl Prepared {
    /// What running it would do.
    pub fn intent(&self) -> Intent {
        let (target, pattern) = match &*self.0 {
            Call::Read(read::Read { target, .. })
            | Call::Write(write::Write { target, .. })
            | Call::Edit(edit::Edit { target, .. })
            | Call::Ls(ls::Ls { target, .. }) => (target, None),
            Call::Glob(glob) => (&glob.scope.start, Some(&glob.scope.pattern)),
            Call::Grep(grep) => (&grep.scope.start, Some(&grep.pattern)),
        };
        let Target { real, shown } = target;
        let subject = brief(&match pattern {
            Some(pattern) if shown == "." => pattern.clone(),
            Some(pattern) => format!("{pattern} in {shown}"),
            None => shown.clone(),
        });
        let read_only = !matches!(*self.0, Call::Write(_) | Call::Edit(_));
        let need = if read_only { Capability::Read } else { Capability::Write };
        Intent { subject, needs: vec![need(real.clone())], read_only, ..Intent::default() }
    }

    /// Has `grep`, `glob` and `ls` pass over these. Refusing a call that names one is the
    /// governor's job.
    #[must_use]
    pub fn denying(mut self, denied: Denied) -> Self {
        match &mut *self.0 {
            Call::Glob(glob) => glob.scope.denied = denied,
            Call::Grep(grep) => grep.scope.denied = denied,
            Call::Ls(ls) => ls.denied = denied,
            Call::Read(_) | Call::Write(_) | Call::Edit(_) => {}
        }
        self
    }

    /// The unified diff that it would make to the file as it is now, or why it would fail. `None`
    /// for a tool that only reads. Control characters in the file are passed on as they are.
    pub fn preview(&self) -> Option<String> {
        let diff = match &*self.0 {
            Call::Write(write) => write.preview(),
            Call::Edit(edit) => edit.preview(),
            Call::Read(_) | Call::Glob(_) | Call::Grep(_) | Call::Ls(_) => return None,
        };
        Some(diff.unwrap_or_else(|why| why))
    }

    /// Does the work, and blocks until it is done or `stop` is set.
    ///
    /// `known_version` is the last version that the run recorded for the path. A fact with no
    /// version leaves the one before it standing.
    pub fn run(self, known_version: Option<&str>, stop: &AtomicBool) -> ToolOutput {
        let output = proceed(stop).and_then(|()| match *self.0 {
            Call::Read(read) => read.run(stop),
            Call::Write(write) => write.run(known_version),
            Call::Edit(edit) => edit.run(known_version),
            Call::Glob(glob) => glob.run(stop),
            Call::Grep(grep) => grep.run(stop),
            Call::Ls(ls) => ls.run(),
        });
        output.unwrap_or_else(ToolOutput::error)
    }
}

/// A call's output, or the message for one that failed.
type Outcome = Result<ToolOutput, String>;

fn proceed(stop: &AtomicBool) -> Result<(), String> {
    if stop.load(Ordering::Relaxed) { Err("Stopped before it finished.".into()) } else { Ok(()) }
}
