//! A folder of dependencies, as a real folder of links: `node_modules/` would not match a link.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::fs::FileType;

use crate::disk::folder::{Folder, Listed};
use crate::restore::modes::make_folder;

/// `source` and `holder` hold `path` in the original and in the copy.
pub fn lend(source: &Folder, holder: &Folder, original: &Path, path: &Path) -> io::Result<()> {
    let (source, holder) = mirror(source, holder, path.file_name().unwrap_or_default())?;
    for entry in source.list()?.iter().filter(|entry| !is_scratch(&entry.name)) {
        // An npm scope, where a project's own packages are linked.
        if entry.kind == FileType::Directory && entry.name.as_encoded_bytes().starts_with(b"@") {
            let (source, holder) = mirror(&source, &holder, &entry.name)?;
            for inner in source.list()? {
                link(&source, &holder, original, &path.join(&entry.name), &inner)?;
            }
        } else {
            link(&source, &holder, original, path, entry)?;
        }
    }
    Ok(())
}

fn mirror(source: &Folder, holder: &Folder, name: &OsStr) -> io::Result<(Folder, Folder)> {
    let source = source.child(name)?;
    make_folder(holder, name, 0o777)?;
    Ok((source, holder.child(name)?))
}

fn link(
    source: &Folder,
    holder: &Folder,
    original: &Path,
    folder: &Path,
    entry: &Listed,
) -> io::Result<()> {
    // A link to another part of the project must lead to the copy's version of that part.
    let own = source.link_target(&entry.name).ok().map(PathBuf::from);
    let target = own.filter(|target| stays_inside(&folder.join(target)));
    let target = target.unwrap_or_else(|| original.join(folder).join(&entry.name));
    Ok(rustix::fs::symlinkat(target, holder, &entry.name)?)
}

fn stays_inside(path: &Path) -> bool {
    let deeper = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, deeper).is_some()
}

/// Tools write in these, which they could not do through a link to the original.
fn is_scratch(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    (name.starts_with('.') && name.contains("cache"))
        || name.starts_with(".vite")
        || matches!(&*name, ".tmp" | "__pycache__")
}
