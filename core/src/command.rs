//! A shell command as the governor sees it: the simple commands that it is made of.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// One simple command, assignment or writing redirection of a command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandPart {
    /// The program and its arguments, unquoted. A word that the shell would expand is as it was written.
    pub words: Vec<String>,
    /// Whether the words fall short of what will run: one is expanded, or some were left out.
    pub open: bool,
    /// Why a person should see it first.
    pub risk: Option<Risk>,
}

/// What makes a command one to ask about at any level of autonomy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    /// It discards files of the project, which only a snapshot brings back. With snapshots on, it goes ahead.
    Erases,
    /// What it would run cannot be told from its text.
    Unparsed,
    /// It destroys what no snapshot brings back, or the whole project.
    Destructive,
    /// It publishes, sends or changes something beyond this machine.
    Outward,
}
