//! `ls`: everything in one folder, ignored or not.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flynn_core::ToolOutput;
use rustix::fs::FileType;
use serde::Deserialize;

use super::{Outcome, Target};
use crate::Denied;
use crate::disk::folder::{Folder, Listed};
use crate::page::{Page, printable};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    path: Option<String>,
}

#[derive(Debug)]
pub struct Ls {
    pub target: Target,
    pub denied: Denied,
}

impl Ls {
    pub fn new(root: &Path, arguments: Arguments) -> Result<Self, String> {
        let target = Target::new(root, &arguments.path.unwrap_or_default())?;
        Ok(Self { target, denied: Denied::default() })
    }

    pub fn run(self) -> Outcome {
        let failure = |error| self.target.failure("list", &error);
        let folder = Folder::open(self.target.path()).map_err(failure)?;
        let mut page = Page::default();
        for entry in folder.list().map_err(failure)? {
            if !self.denied.covers(&self.target.path().join(&entry.name)) {
                page.push(&describe(&folder, &entry));
            }
        }
        let note = match page.left_out() {
            0 if page.is_empty() => Some("The folder is empty.".into()),
            0 => None,
            more => Some(format!("{more} more not shown. Use glob to pick some by name.")),
        };
        Ok(ToolOutput::text(page.finish(note)))
    }
}

fn describe(folder: &Folder, Listed { name, kind }: &Listed) -> String {
    let shown = printable(name.as_bytes());
    match kind {
        FileType::RegularFile => shown,
        FileType::Directory => shown + "/",
        FileType::Symlink => {
            let target = folder.link_target(name).unwrap_or_default();
            format!("{shown} -> {}", printable(target.as_bytes()))
        }
        _ => shown + " (not a regular file)",
    }
}
