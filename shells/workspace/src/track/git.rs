//! What a repository has checked out, read without git.
//!
//! A command can write these files, and a `gitdir:` can point anywhere. So no link is followed, and
//! nothing is passed on but a branch's name and a hash.

use std::io::{BufRead, BufReader, Read};
use std::path::{Component, Path};

use super::root::reach;
use crate::disk::folder::Folder;

const LINE_BYTES: u64 = 4096;
const PACKED_REFS_BYTES: u64 = 64 << 20;

/// For the `.git` in `holder`: "main 1a2b…", or the branch alone before its first commit, or the
/// hash alone when detached. Each folder that this or the ignore rules depend on goes to `watch`
/// before it is read.
pub fn head(holder: &Folder, watch: &mut dyn FnMut(&Folder)) -> Option<String> {
    let (git, is_linked) = match holder.child(".git".as_ref()) {
        Ok(git) => (git, false),
        Err(_) => {
            let pointer = first_line(holder, ".git")?;
            (reach(holder, pointer.strip_prefix("gitdir: ")?.as_ref()).ok()?, true)
        }
    };
    watch(&git);
    if let Ok(info) = git.child("info".as_ref()) {
        watch(&info);
    }
    let head = first_line(&git, "HEAD")?;
    let Some(reference) = head.strip_prefix("ref: ") else { return hash(&head) };
    // The last is how a repository whose references are in a reftable fills in its HEAD.
    let is_plain = reference.starts_with("refs/")
        && Path::new(reference).components().all(|it| matches!(it, Component::Normal(_)))
        && !reference.contains(|it: char| it.is_control() || it == ' ')
        && !reference.ends_with("/.invalid");
    if !is_plain {
        return None;
    }
    let common = match is_linked.then(|| first_line(&git, "commondir")).flatten() {
        Some(path) => reach(&git, path.as_ref()).ok().inspect(|common| watch(common))?,
        None => git,
    };
    let branch = reference.strip_prefix("refs/heads/").unwrap_or(reference);
    Some(match loose(&common, reference, watch).or_else(|| packed(&common, reference)) {
        Some(commit) => format!("{branch} {commit}"),
        None => branch.into(),
    })
}

fn loose(git: &Folder, reference: &str, watch: &mut dyn FnMut(&Folder)) -> Option<String> {
    let (folders, name) = reference.rsplit_once('/')?;
    let mut folder = None;
    for name in folders.split('/') {
        let child = folder.as_ref().unwrap_or(git).child(name.as_ref()).ok()?;
        watch(&child);
        folder = Some(child);
    }
    hash(&first_line(&folder?, name)?)
}

fn packed(git: &Folder, reference: &str) -> Option<String> {
    let (file, _) = git.file("packed-refs".as_ref()).ok()?;
    let mut lines = BufReader::new(file.take(PACKED_REFS_BYTES)).split(b'\n').map_while(Result::ok);
    lines.find_map(|line| {
        hash(str::from_utf8(line.strip_suffix(reference.as_bytes())?.strip_suffix(b" ")?).ok()?)
    })
}

fn first_line(folder: &Folder, name: &str) -> Option<String> {
    let (file, _) = folder.file(name.as_ref()).ok()?;
    BufReader::new(file.take(LINE_BYTES)).lines().next()?.ok()
}

fn hash(text: &str) -> Option<String> {
    let is_hash = matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit());
    is_hash.then(|| text.into())
}
