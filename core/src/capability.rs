//! What a call needs, and what a run is granted.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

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
}

impl Capability {
    fn covers(&self, need: &Self) -> bool {
        match (self, need) {
            (Self::Read(root) | Self::Write(root), Self::Read(path))
            | (Self::Write(root), Self::Write(path)) => is_within(path, root),
            (Self::Read(_) | Self::Write(_), _) => false,
            (Self::Model(_) | Self::Tool(_) | Self::Execute, _) => self == need,
        }
    }

    fn overlaps(&self, need: &Self) -> bool {
        match (self, need) {
            (Self::Read(one) | Self::Write(one), Self::Read(other) | Self::Write(other)) => {
                names(one)
                    .zip(names(other))
                    .is_none_or(|(one, other)| one.zip(other).all(|(a, b)| a == b))
            }
            _ => self == need,
        }
    }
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
            Self::Execute => f.write_str("running commands"),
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

    /// Whether `need` reaches any of it, as a search of a folder reaches all that is below.
    pub fn is_reached_by(&self, need: &Capability) -> bool {
        self.0.iter().any(|listed| listed.overlaps(need))
    }
}
