//! What a call needs, what a run is granted, and what a rule can name.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Access, CommandPart};

/// One kind of authority. Paths are absolute, with every symlink already resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// Call the model with this id.
    Model(String),
    /// Call the tool with this name.
    Tool(String),
    /// Read this path and what is under it.
    Read(String),
    /// Read and change this path and what is under it.
    Write(String),
    /// Run commands in the sandbox.
    Execute,
    /// Reach this host through the proxy. The core compares these as text; the proxy knows what they match.
    Host(String),
    /// Have the user store the secret with this name.
    Secret(String),
    /// For a rule: every call of this kind.
    Tier(Access),
    /// For a rule: a simple command that starts with these words.
    Command(Vec<String>),
    /// For a rule: the simple command that has these words and no more.
    Exact(Vec<String>),
}

impl Capability {
    /// The path that it is about, if any.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Read(path) | Self::Write(path) => Some(path),
            _ => None,
        }
    }

    /// The same kind of authority over another path.
    pub fn with_path(&self, moved: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Read(path) => Self::Read(moved(path)),
            Self::Write(path) => Self::Write(moved(path)),
            other => other.clone(),
        }
    }

    pub(crate) fn covers(&self, need: &Self) -> bool {
        match (self, need) {
            (Self::Read(root) | Self::Write(root), Self::Read(path))
            | (Self::Write(root), Self::Write(path)) => is_within(path, root),
            (Self::Read(_) | Self::Write(_), _) => false,
            _ => self == need,
        }
    }

    /// As a rule that denies. What may not be read may not be written either.
    pub(crate) fn forbids(&self, need: &Self) -> bool {
        match (self, need) {
            (Self::Read(root), Self::Read(path) | Self::Write(path))
            | (Self::Write(root), Self::Write(path)) => is_within(path, root),
            _ => self == need,
        }
    }

    /// As a rule that allows, which is read narrowly.
    pub(crate) fn covers_part(&self, part: &CommandPart) -> bool {
        match self {
            Self::Command(words) => !words.is_empty() && part.words.starts_with(words),
            Self::Exact(words) => !part.open && part.words == *words,
            _ => false,
        }
    }

    /// As a rule that denies or asks, which is read widely: `git push` names `/bin/git -C x push`.
    pub(crate) fn names(&self, part: &CommandPart) -> bool {
        let mut arguments = part.words.iter().skip(1);
        match self {
            Self::Command(words) => {
                has_program(part, words)
                    && words.iter().skip(1).all(|word| arguments.any(|it| it == word))
            }
            Self::Exact(words) => has_program(part, words) && words.iter().skip(1).eq(arguments),
            _ => false,
        }
    }

    /// Whether it could name the part, once the shell has expanded that.
    pub(crate) fn may_name(&self, part: &CommandPart) -> bool {
        matches!(self, Self::Command(words) | Self::Exact(words) if part.open && has_program(part, words))
    }

    /// Whether `need` reaches any of it, as a search of a folder reaches all that is below.
    pub(crate) fn overlaps(&self, need: &Self) -> bool {
        match (self, need) {
            (Self::Read(one), Self::Read(other) | Self::Write(other))
            | (Self::Write(one), Self::Write(other)) => names(one)
                .zip(names(other))
                .is_none_or(|(one, other)| one.zip(other).all(|(a, b)| a == b)),
            _ => self == need,
        }
    }
}

fn has_program(part: &CommandPart, rule: &[String]) -> bool {
    let [one, other] = [&part.words[..], rule].map(|words| words.first()?.rsplit('/').next());
    one.is_some() && one == other
}

/// The names along a path. `None` if it is relative or has `..`, so that it could lead anywhere.
fn names(path: &str) -> Option<impl Iterator<Item = &str> + Clone> {
    let names = path.strip_prefix('/')?.split('/').filter(|name| !matches!(*name, "" | "."));
    names.clone().all(|name| name != "..").then_some(names)
}

fn is_within(path: &str, root: &str) -> bool {
    names(path)
        .zip(names(root))
        .is_some_and(|(mut path, mut root)| root.all(|name| path.next() == Some(name)))
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model(id) => write!(f, "calling the model {id}"),
            Self::Tool(name) => write!(f, "using the tool {name}"),
            Self::Read(path) => write!(f, "reading {path}"),
            Self::Write(path) => write!(f, "writing {path}"),
            Self::Execute | Self::Tier(Access::Execute) => f.write_str("running commands"),
            Self::Host(host) => write!(f, "connecting to {host}"),
            Self::Secret(name) => write!(f, "the secret {name}"),
            Self::Tier(Access::Read) => f.write_str("using tools that read"),
            Self::Tier(Access::Write) => f.write_str("using tools that write"),
            Self::Command(words) | Self::Exact(words) => write!(f, "running `{}`", words.join(" ")),
        }
    }
}

/// All that a run may do. What it does not list is denied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant(pub Vec<Capability>);

impl Grant {
    /// Whether something granted covers `need`.
    pub fn allows(&self, need: &Capability) -> bool {
        self.0.iter().any(|granted| granted.covers(need))
    }
}
