//! All that a run's decisions depend on, resolved before it starts and kept in its log.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Ceiling, Grant, ModelSpec, OnApproval, Rules, Text, ToolSpec};

/// The settings of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The model that works on the goal.
    pub model: ModelSpec,
    /// Where the work happens.
    pub place: Place,
    /// What the runtime says to the model.
    pub prompts: Prompts,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// What the run may do.
    pub grant: Grant,
    /// What tool calls are allowed besides, asked about or denied.
    pub rules: Rules,
    /// Which of the calls that the grant covers go ahead unasked.
    pub autonomy: Autonomy,
    /// What becomes of a call that needs an approval.
    pub on_approval: OnApproval,
    /// The check that decides whether the goal is met.
    pub check: Option<Check>,
    /// The most that the run may use.
    pub ceiling: Ceiling,
    /// Bounds on turns, retries and time.
    pub limits: Limits,
}

/// Where a run's tools work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The project's folder.
    pub workspace: String,
    /// The run's private temp folder.
    pub temp: String,
    /// Variables that commands see besides the usual ones.
    pub pass_env: Vec<String>,
    /// What confines commands there.
    pub sandbox: Containment,
    /// Whether the workspace is snapshotted around each call that can write.
    pub snapshots: bool,
    /// In a dry run, the folder that the workspace is a copy of.
    pub copy_of: Option<String>,
}

impl Place {
    /// The user's own folder: the workspace, or what that is a copy of.
    pub fn project(&self) -> &str {
        self.copy_of.as_ref().unwrap_or(&self.workspace)
    }
}

/// How far a run goes by itself, the least first. The user's own check always runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Autonomy {
    /// Whatever could change something is denied.
    ReadOnly,
    /// Whatever could change something needs approval.
    Ask,
    /// Commands need approval.
    Edit,
    /// What the sandbox confines goes ahead.
    #[default]
    Auto,
}

/// What confined a call, the weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Containment {
    /// It ran inside the runtime, bound by the grant and not by the kernel.
    #[default]
    InProcess,
    /// Nothing did, because the user said so.
    Unconfined,
    /// Landlock and seccomp.
    Basic,
    /// macOS's sandbox.
    Seatbelt,
    /// Namespaces, Landlock and seccomp.
    Full,
}

/// The runtime's own words to the model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompts {
    /// The system prompt, project instructions included.
    pub system: Text,
    /// Comes before the output of a check that failed.
    pub check_failed: Text,
    /// The model keeps making the same calls.
    pub repeating: Text,
    /// The output limit cut the reply.
    pub cut_off: Text,
    /// A call was interrupted and its effects are unknown.
    pub interrupted: Text,
}

/// A command that exits with 0 when the goal is met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The shell command.
    pub command: String,
    /// The files that its verdict rests on, as they were at the start. Opaque to the core.
    pub baseline: Text,
}

/// Bounds on a run other than its spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Replies from the model, over the whole run.
    pub turns: u32,
    /// Retries of a model call that keeps failing.
    pub retries: u32,
    /// Times that a failed check goes back to the model.
    pub check_retries: u32,
    /// For a connection to the provider.
    pub connect_ms: u64,
    /// For the provider's next byte.
    pub idle_ms: u64,
    /// For a whole model call.
    pub model_ms: u64,
    /// For a tool call that asks for no time of its own.
    pub tool_ms: u64,
    /// For the check.
    pub check_ms: u64,
    /// Bytes of memory for all its commands together; `None` for the sandbox's default.
    pub memory: Option<u64>,
    /// The same for their number of processes.
    pub processes: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        const MINUTE: u64 = 60_000;
        Self {
            turns: 500,
            retries: 6,
            check_retries: 3,
            connect_ms: 10_000,
            idle_ms: 5 * MINUTE,
            model_ms: 60 * MINUTE,
            tool_ms: 2 * MINUTE,
            check_ms: 30 * MINUTE,
            memory: None,
            processes: None,
        }
    }
}
