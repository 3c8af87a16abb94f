//! What a name in a folder stands for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ObjectId;

/// One entry of a [`Listing`](crate::Listing).
///
/// A `private` one is ignored by git, or is named like a secret. Its content never goes into a patch
/// or an export.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Node {
    /// A regular file of `size` bytes. `mode` has the permission bits alone.
    File { content: ObjectId, size: u64, mode: u32, private: bool },
    /// A symbolic link.
    Link {
        #[serde(with = "serde_bytes")]
        target: Vec<u8>,
        private: bool,
    },
    /// A folder, which may be empty.
    Folder { listing: ObjectId, mode: u32 },
    /// Something is there, but the snapshot does not hold it. It is never changed or removed.
    Omitted(Omission),
}

impl Node {
    /// Whether they are the same, apart from being private and from what a folder holds.
    pub fn alike(one: Option<&Self>, other: Option<&Self>) -> bool {
        match (one, other) {
            (
                Some(Self::File { content, mode, .. }),
                Some(Self::File { content: other_content, mode: other_mode, .. }),
            ) => content == other_content && mode == other_mode,
            (Some(Self::Link { target, .. }), Some(Self::Link { target: other, .. })) => {
                target == other
            }
            (Some(Self::Folder { mode, .. }), Some(Self::Folder { mode: other, .. })) => {
                mode == other
            }
            _ => one == other,
        }
    }

    /// What it holds, if it is a folder.
    pub fn listing(&self) -> Option<ObjectId> {
        match self {
            Self::Folder { listing, .. } => Some(*listing),
            _ => None,
        }
    }

    /// Whether its content must not be shown.
    pub fn is_private(&self) -> bool {
        matches!(self, Self::File { private: true, .. } | Self::Link { private: true, .. })
    }
}

/// Why a snapshot leaves something out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// A `.git`.
    Git {
        /// The branch and commit that were checked out, as far as they could be read.
        head: String,
    },
    /// A folder of installed packages.
    Dependencies,
    /// What a build or a cache made.
    BuildOutput,
    /// A file, or an ignored folder, over its limit.
    TooLarge,
    /// The snapshot as a whole had reached its limit.
    OverLimit,
    /// A socket, pipe or device.
    Special,
    /// It could not be read.
    Unreadable,
    /// The snapshot is of some paths only, and this is not among them.
    NotLookedAt,
    /// It is on the user's deny list.
    Denied,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Git { .. } => "git's own data",
            Self::Dependencies => "dependencies",
            Self::BuildOutput => "build output",
            Self::TooLarge => "too large",
            Self::OverLimit => "past the snapshot's limit",
            Self::Special => "not a regular file",
            Self::Unreadable => "unreadable",
            Self::NotLookedAt => "not looked at",
            Self::Denied => "on the deny list",
        })
    }
}
