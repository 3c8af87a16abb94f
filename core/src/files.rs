//! What the log says of the workspace's files. The snapshots themselves are opaque to the core.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Change, Text};

/// The workspace at one moment, and how it differs from the moment before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Names the files in the store.
    pub tree: String,
    /// The first few files that changed, from the workspace's top.
    pub changes: Vec<(String, Change)>,
    /// How many more did.
    pub unlisted: u64,
    /// The start of a call's changes, as a unified diff with no ignored or secret file in it.
    pub diff: Text,
    /// Changed files that look ordinary, but hold what an ignored or secret one did. No diff may show them.
    pub withheld: Vec<String>,
}

/// The user had files changed on the run's account, while it was stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restoration {
    /// Why.
    pub purpose: Purpose,
    /// Where.
    pub folder: String,
    /// Just the paths concerned, as they were.
    pub before: String,
    /// The same, as they are made.
    pub after: String,
}

/// What a [`Restoration`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// To take back what the run changed in its own folder.
    Undo {
        /// What came up to this event stays.
        to: u64,
        /// Whether that includes changes that may have been the user's.
        unsure_too: bool,
    },
    /// To take back the latest undo there.
    Redo,
    /// To bring its changes into another folder.
    Merge,
    /// To take them back from there.
    Unmerge {
        /// As for an undo.
        to: u64,
    },
    /// To take that back in turn.
    Remerge,
}

impl Purpose {
    /// Whether the files are the run's own, and not those of a folder that it was merged into.
    pub fn is_in_own_folder(self) -> bool {
        matches!(self, Self::Undo { .. } | Self::Redo)
    }
}

/// The files that a run changed, by absolute path, and how they differ from before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Changes(pub(crate) BTreeMap<String, Change>);

impl Changes {
    pub(crate) fn add(&mut self, path: String, change: Change) {
        match (self.0.get(&path), change) {
            (Some(Change::Created), Change::Deleted) => self.0.remove(&path),
            (Some(Change::Created), _) => None,
            (Some(Change::Deleted), Change::Created) => self.0.insert(path, Change::Modified),
            _ => self.0.insert(path, change),
        };
    }
}
