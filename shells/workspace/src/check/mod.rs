//! Noticing when the files that a check rests on have changed.
//!
//! A baseline has a line for each file, in path order: a digest, a space and the escaped path.

mod conventions;
mod scripts;
mod words;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::{ByteSlice, ByteVec};
use flynn_core::Change;

use crate::Denied;
use crate::disk::content::{Content, digest};
use crate::disk::folder::{Folder, open_file};
use crate::disk::resolve::real_path;
use crate::page::printable;

/// Records the files under the canonical `root` that the verdict of `command` rests on: the
/// scripts that it runs, and the tests and test configuration that exist now.
///
/// The files in `earlier`, a previous baseline or "", keep the digests that they had then.
pub fn check_baseline(root: &Path, command: &str, earlier: &str) -> String {
    check_baseline_except(root, command, earlier, &Denied::default())
}

/// As [`check_baseline`], less the files that are denied or that link to what is.
pub fn check_baseline_except(root: &Path, command: &str, earlier: &str, denied: &Denied) -> String {
    let mut digests = parse(earlier);
    digests.retain(|path, _| !denied.is_reached_by(root, path.as_ref()));
    let mut fingerprints = Fingerprints::new(root);
    for path in
        scripts::run_by(root, command, denied).into_iter().chain(conventions::test_files(root))
    {
        if !digests.contains_key(path.as_os_str())
            && !denied.is_reached_by(root, &path)
            && let Some(digest) = fingerprints.of(&path)
        {
            digests.insert(path.into(), digest);
        }
    }
    let line =
        |(path, digest): (&OsString, _)| format!("{digest} {}\n", path.as_bytes().escape_bytes());
    digests.iter().map(line).collect()
}

/// The files of a baseline that are now modified or deleted, by their paths from `root`.
pub fn altered_since(root: &Path, baseline: &str) -> Vec<(String, Change)> {
    let mut fingerprints = Fingerprints::new(root);
    let altered = |(path, then): (OsString, String)| {
        let change = match fingerprints.of(Path::new(&path)) {
            Some(now) if now == then => return None,
            Some(_) => Change::Modified,
            None => Change::Deleted,
        };
        Some((printable(path.as_bytes()), change))
    };
    parse(baseline).into_iter().filter_map(altered).collect()
}

fn parse(baseline: &str) -> BTreeMap<OsString, String> {
    let lines = baseline.lines().filter_map(|line| line.split_once(' '));
    lines
        .map(|(digest, path)| (OsString::from_vec(Vec::unescape_bytes(path)), digest.into()))
        .collect()
}

/// Takes digests of files, keeping the last folder open since neighbours come together.
struct Fingerprints<'a> {
    root: &'a Path,
    last_folder: Option<(OsString, Folder)>,
}

impl<'a> Fingerprints<'a> {
    fn new(root: &'a Path) -> Self {
        Self { root, last_folder: None }
    }

    /// `None` if nothing is there.
    fn of(&mut self, path: &Path) -> Option<String> {
        match self.of_plain_file(path).or_else(|_| self.through_links(path)) {
            Ok(digest) => Some(digest),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                None
            }
            Err(_) => Some("unreadable".into()),
        }
    }

    fn of_plain_file(&mut self, path: &Path) -> io::Result<String> {
        let inside = path.parent().filter(|_| path.is_relative()).zip(path.file_name());
        let (parent, name) = inside.ok_or(ErrorKind::InvalidInput)?;
        let last = match self.last_folder.take() {
            Some(last) if last.0 == parent.as_os_str() => last,
            _ => (parent.into(), Folder::open(&self.root.join(parent))?),
        };
        let (_, folder) = self.last_folder.insert(last);
        Ok(Content::load(folder.file(name)?)?.version())
    }

    /// A link that leaves the root is known by where it leads, and not read.
    fn through_links(&self, path: &Path) -> io::Result<String> {
        let real = real_path(self.root, path)?;
        if !real.starts_with(self.root) {
            return Ok(format!("link:{}", digest(real.as_os_str().as_bytes())));
        }
        Ok(Content::load(open_file(&real)?)?.version())
    }
}
