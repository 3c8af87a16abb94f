//! Writing a whole tree into an empty folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_tree::{Error, Listing, Node, ObjectId, Objects, Omission, Result};

use super::modes::{FolderModes, make_file, make_folder};
use super::root::{Root, failed_at, is_git};
use crate::disk::crew::work_through;
use crate::disk::folder::Folder;
use crate::sync::{Mutex, lock};

/// Writes a whole tree, with its exact modes, into an empty folder. Returns what the tree omits,
/// sorted. It does not sync, and after an error the folder holds part of the tree.
pub fn checkout(
    objects: &dyn Objects,
    tree: ObjectId,
    into: &Path,
) -> Result<Vec<(PathBuf, Omission)>> {
    let mut root = Root::open(into).map_err(|error| failed_at(into, error))?;
    if !root.top.list().map_err(|error| failed_at(into, error))?.is_empty() {
        return Err(failed_at(into, io::Error::other("it is not empty")));
    }
    let notes = Mutex::new(Notes::default());
    work_through(jobs(objects, tree, &root.top, Path::new(""))?, || {
        |job| {
            if lock(&notes).failure.is_some() {
                return Vec::new();
            }
            write(objects, job, &notes).unwrap_or_else(|error| {
                lock(&notes).failure.get_or_insert(error);
                Vec::new()
            })
        }
    });
    let Notes { mut omitted, modes, failure } = std::mem::take(&mut *lock(&notes));
    failure.map_or(Ok(()), Err)?;
    if let Some((path, error)) = modes.settle(&mut root, |_| Ok(())).pop() {
        return Err(failed_at(&path, error));
    }
    omitted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(omitted)
}

#[derive(Default)]
struct Notes {
    omitted: Vec<(PathBuf, Omission)>,
    modes: FolderModes,
    failure: Option<Error>,
}

struct Job {
    holder: Arc<Folder>,
    path: PathBuf,
    node: Node,
}

fn jobs(objects: &dyn Objects, id: ObjectId, folder: &Arc<Folder>, at: &Path) -> Result<Vec<Job>> {
    let listing = Listing::load(objects, id)?;
    let jobs = listing.iter().map(|(name, node)| {
        // No scan puts a `.git` in a tree, but a tree may come from elsewhere.
        let node = match node {
            Node::Omitted(_) => node.clone(),
            _ if is_git(name) => Node::Omitted(Omission::Git { head: String::new() }),
            _ => node.clone(),
        };
        Job { holder: Arc::clone(folder), path: at.join(name), node }
    });
    Ok(jobs.collect())
}

fn write(objects: &dyn Objects, job: Job, notes: &Mutex<Notes>) -> Result<Vec<Job>> {
    let Job { holder, path, node } = job;
    let name = path.file_name().unwrap_or_default();
    let failed = |error| failed_at(&path, error);
    match node {
        Node::File { content, mode, .. } => {
            let content = objects.get(content)?;
            make_file(&holder, name, &content[..], mode).map_err(failed)?;
        }
        Node::Link { target, .. } => {
            rustix::fs::symlinkat(target, holder, name).map_err(|error| failed(error.into()))?;
        }
        Node::Folder { listing, mode } => {
            let folder = make_folder(&holder, name, mode).and_then(|()| holder.child(name));
            lock(notes).modes.set(&path, mode);
            return jobs(objects, listing, &Arc::new(folder.map_err(failed)?), &path);
        }
        Node::Omitted(why) => lock(notes).omitted.push((path, why)),
    }
    Ok(Vec::new())
}
