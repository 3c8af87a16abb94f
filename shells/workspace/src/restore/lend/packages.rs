//! A folder of dependencies, as a real folder of links: `node_modules/` would not match a link.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{FileType, Mode, OFlags};

use crate::disk::folder::{Folder, Listed};
use crate::restore::modes::make_folder;

/// Scripts and path files are far smaller.
const MOST_REWRITTEN_BYTES: u64 = 256 << 10;

/// `source` and `holder` hold `path` in the original and in the copy.
pub fn lend(
    source: &Folder,
    holder: &Folder,
    [original, copy]: [&Path; 2],
    path: &Path,
) -> io::Result<()> {
    let top = mirror(source, holder, path.file_name().unwrap_or_default())?;
    let is_venv = top.0.stat("pyvenv.cfg".as_ref()).is_ok();
    let mut pending = vec![(top, PathBuf::new())];
    while let Some(((source, holder), within)) = pending.pop() {
        for entry in source.list()?.iter().filter(|entry| !is_scratch(&entry.name)) {
            let inner = within.join(&entry.name);
            if entry.kind == FileType::Directory && may_name_the_project(&inner, is_venv) {
                pending.push((mirror(&source, &holder, &entry.name)?, inner));
            } else if !(is_venv && repoint(&source, &holder, &inner, [original, copy])?) {
                link(&source, &holder, original, &path.join(&within), entry)?;
            }
        }
    }
    Ok(())
}

/// An npm scope links a project's own packages. A virtual environment names the project in its
/// scripts, and in the path files of an editable install.
fn may_name_the_project(folder: &Path, is_venv: bool) -> bool {
    match folder.iter().map(OsStrExt::as_bytes).collect::<Vec<_>>()[..] {
        [b"bin" | b"lib"] | [b"lib", _] | [b"lib", _, b"site-packages"] => is_venv,
        [name] => name.starts_with(b"@"),
        _ => false,
    }
}

/// Copies such a file with the copy's path in place of the original's. False if it is not one.
fn repoint(
    source: &Folder,
    holder: &Folder,
    inner: &Path,
    [original, copy]: [&Path; 2],
) -> io::Result<bool> {
    let name = inner.file_name().unwrap_or_default();
    let is_path_file =
        matches!(inner.extension().map(OsStrExt::as_bytes), Some(b"pth" | b"egg-link"));
    if !(inner.starts_with("bin") || is_path_file || name.as_bytes().starts_with(b"__editable__")) {
        return Ok(false);
    }
    let Some((mut file, metadata)) =
        source.file(name).ok().filter(|(_, it)| it.len() <= MOST_REWRITTEN_BYTES)
    else {
        return Ok(false);
    };
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    let [from, to] = [original, copy].map(|path| path.as_os_str().as_bytes());
    // With what can follow a path, so that a sibling whose name begins alike is left alone.
    let ends: [&[u8]; 4] = [b"/", b"\n", b"'", b"\""];
    let ended = if text.ends_with(from) { [&text[..], b"\n"].concat() } else { text.clone() };
    let moved =
        ends.iter().fold(ended, |text, end| text.replace([from, end].concat(), [to, end].concat()));
    if moved == text || text.contains(&0) {
        return Ok(false);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mode = Mode::from_raw_mode((metadata.mode() & 0o777) as _);
    File::from(holder.open_name(name, flags, mode)?).write_all(&moved)?;
    Ok(true)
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
