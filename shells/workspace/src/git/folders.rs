//! Where a work tree's git folders are.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::config::Config;
use crate::disk::folder::{Folder, open_file};
use crate::disk::resolve::{real_path, repository_top};

const LONGEST_TEXT: u64 = 4 << 20;

/// The git folders outside the real folder `workspace` that `git commit` writes: those of a linked
/// worktree, of a submodule, or of a repository that it is a subfolder of.
///
/// A `.git` file can be forged, so it counts only if the folder that it names points back at it.
/// A repository that is the user's home folder, or holds it, does not count.
pub fn git_folders(workspace: &Path) -> Vec<PathBuf> {
    let Some(found) = confirmed(workspace) else { return Vec::new() };
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let holds_home = |path: &Path| home.as_ref().is_some_and(|home| home.starts_with(path));
    let is_home = holds_home(repository_top(workspace))
        || holds_home(found.parent().filter(|_| found.ends_with(".git")).unwrap_or(&found));
    let is_granted = !is_home && Folder::open(&found).is_ok_and(|it| is_git_folder(&it));
    Vec::from_iter(is_granted.then_some(found))
}

fn confirmed(workspace: &Path) -> Option<PathBuf> {
    let top = repository_top(workspace);
    let dot_git = top.join(".git");
    let own = if Folder::open(&dot_git).is_ok() { dot_git.clone() } else { target(&dot_git)? };
    // A command could have written both ends.
    if own.starts_with(workspace) {
        return None;
    }
    if own == dot_git {
        return Some(own);
    }
    shared_by(&own, &dot_git).or_else(|| (work_tree(&own)? == top).then_some(own))
}

/// The real path that a `.git` file leads to.
pub fn target(dot_git: &Path) -> Option<PathBuf> {
    real_path(dot_git.parent()?, pointer(&read(dot_git).ok()?)?).ok()
}

/// The shared folder, if `own` is a linked worktree's and points back at `dot_git`.
pub fn shared_by(own: &Path, dot_git: &Path) -> Option<PathBuf> {
    let back = real_path(own, path_in(&read(&own.join("gitdir")).ok()?)).ok()?;
    above_worktree(own).filter(|_| back == dot_git).map(Path::to_owned)
}

/// The git folder that has `own` among its `worktrees`.
pub fn above_worktree(own: &Path) -> Option<&Path> {
    own.parent().filter(|it| it.ends_with("worktrees"))?.parent()
}

/// Where a submodule's git folder says that its files are.
fn work_tree(own: &Path) -> Option<PathBuf> {
    ["config.worktree", "config"].into_iter().find_map(|name| {
        let text = read(&own.join(name)).ok()?;
        let config = Config::parse(&text)?;
        let setting = config.settings().rfind(|it| it.name.pattern() == "core.worktree")?;
        real_path(own, as_path(setting.value.as_ref()?)).ok()
    })
}

/// Whether it has the names that git looks for.
pub fn is_git_folder(folder: &Folder) -> bool {
    let has = |name: &str| folder.stat(name.as_ref()).is_ok();
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

/// Whether git is certain to take it for a repository.
pub fn is_sound(folder: &Folder) -> bool {
    let can_enter =
        |name: &str| folder.child(name.as_ref()).is_ok_and(|it| it.stat(".".as_ref()).is_ok());
    let mut head = Vec::new();
    _ = folder.file("HEAD".as_ref()).and_then(|(file, _)| file.take(40).read_to_end(&mut head));
    (head.starts_with(b"ref: refs/") || head.len() == 40 && head.iter().all(u8::is_ascii_hexdigit))
        && can_enter("objects")
        && can_enter("refs")
        && folder.stat("commondir".as_ref()).is_err()
}

/// The path in the text of a `.git` file.
pub fn pointer(text: &[u8]) -> Option<&Path> {
    text.strip_prefix(b"gitdir: ").map(path_in)
}

/// The path in a file that holds only that. Like git, it keeps blanks at either end.
pub fn path_in(text: &[u8]) -> &Path {
    as_path(text.trim_end_with(|it| it == '\n' || it == '\r'))
}

pub fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// The start of the regular file at a real path.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    open_file(path)?.0.take(LONGEST_TEXT).read_to_end(&mut text)?;
    Ok(text)
}
