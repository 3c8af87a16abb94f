//! Tools as the core sees them: data.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Capability, CommandPart, ContextMove, Snapshot, Text, ToolResult};

/// A tool as it is offered to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// A letter, then letters, digits, `_` or `-`; at most 64 in all.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// A JSON Schema of its arguments, as JSON text.
    pub schema: String,
}

/// What a valid tool call would do, worked out by its tool before the governor judges it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    /// What it acts on, for a person: a path, a pattern or a command.
    pub subject: String,
    /// The authority that it needs, besides the use of its tool.
    pub needs: Vec<Capability>,
    /// More that it wants, which the user can give it.
    pub requests: Vec<Capability>,
    /// For a command, all that it runs.
    pub parts: Vec<CommandPart>,
    /// It changes nothing, so it may run beside other such calls and be repeated after a crash.
    pub read_only: bool,
    /// How long the model asked to let it run.
    pub timeout_ms: Option<u64>,
    /// What it does to the conversation, if it succeeds.
    pub context: Option<ContextMove>,
}

/// What a tool call that ran has to report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// What the model is told.
    pub result: ToolResult,
    /// A command's exit code.
    pub exit_code: Option<i32>,
    /// The files that it is known to have read or changed.
    pub files: Vec<FileFact>,
    /// The workspace after it, if that changed. The runtime sets this, not the tool.
    pub snapshot: Option<Snapshot>,
    /// What it was kept from doing.
    pub blocked: Blocked,
}

/// What a call that ran was kept from doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    /// What the sandbox or the proxy denied it, each as the grant that would allow that.
    pub denied: Vec<Capability>,
    /// The paths and hosts that it was denied, and that no grant would open.
    pub forbidden: Vec<String>,
    /// Its changes that were taken back because they would later run outside the sandbox, in words.
    pub reverted: Vec<String>,
}

impl ToolOutput {
    /// A success.
    pub fn text(text: impl Into<Text>) -> Self {
        let result = ToolResult { text: text.into(), images: Vec::new(), is_error: false };
        Self {
            result,
            exit_code: None,
            files: Vec::new(),
            snapshot: None,
            blocked: Blocked::default(),
        }
    }

    /// A failure, in words that help the model to do better.
    pub fn error(text: impl Into<Text>) -> Self {
        let mut output = Self::text(text);
        output.result.is_error = true;
        output
    }

    /// The paths that the tool itself says it changed.
    pub fn changed(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter(|file| file.change.is_some()).map(|file| file.path.as_str())
    }
}

/// Something that happened to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFact {
    /// Absolute, with symlinks resolved.
    pub path: String,
    /// How it changed; `None` if it was only read.
    pub change: Option<Change>,
    /// Names the content that the model now knows. The latest one is handed to later calls on
    /// this path, so that they can refuse to overwrite what the model has not seen.
    pub version: Option<String>,
}

/// How a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It is new.
    Created,
    /// Its content is different.
    Modified,
    /// It is gone.
    Deleted,
}
