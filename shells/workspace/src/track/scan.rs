//! What the stages of one scan share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flynn_tree::{Deposit, Error, Node, Omission, Result};

use super::limits::Limits;
use super::marks::Marks;
use super::root::{Root, reach};
use crate::Denied;
use crate::disk::folder::{Folder, is_gone};

pub struct Scan<'a> {
    pub root: &'a Root,
    /// The root, opened.
    pub top: &'a Folder,
    pub limits: &'a Limits,
    pub left_out: &'a [PathBuf],
    pub denied: &'a Denied,
    pub marks: &'a Marks,
    /// `None` in a glance, which only finds out whether anything changed.
    pub deposit: Option<&'a dyn Deposit>,
    pub stop: &'a AtomicBool,
    pub is_first: bool,
}

impl Scan<'_> {
    pub fn open(&self, folder: &Path) -> io::Result<Folder> {
        reach(self.top, folder.strip_prefix(&self.root.path).map_err(io::Error::other)?)
    }

    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// The node for what could not be read, and whether the cause may pass without a notification.
pub fn failure(error: &io::Error) -> (Option<Node>, bool) {
    if is_gone(error) {
        return (None, false);
    }
    (Some(Node::Omitted(Omission::Unreadable)), error.kind() != io::ErrorKind::PermissionDenied)
}
