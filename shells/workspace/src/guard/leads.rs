//! The other places that a guarded file sends git to.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::harmless::local_path;
use super::picture::{Entry, Picture, Role, Thing};
use crate::disk::folder::Folder;
use crate::disk::resolve::real_path;
use crate::git::config::{Config, Setting};
use crate::git::folders::{as_path, is_git_folder, path_in, pointer};

type Lead = (PathBuf, Role);

pub fn leads(picture: &Picture, path: &Path, entry: &Entry, is_trusted: bool) -> Vec<Lead> {
    let base = path.parent().unwrap_or(path);
    match (&entry.thing, entry.role) {
        (Thing::File { bytes, .. }, Role::Pointer) => {
            Vec::from_iter(pointer(bytes).and_then(|to| git_folder(picture, base, to)))
        }
        (Thing::File { bytes, .. }, Role::BackPointer) => {
            Vec::from_iter(path_in(bytes).parent().and_then(|to| work_tree(base, to)))
        }
        (Thing::File { bytes, .. }, Role::CommonDir) if is_trusted => {
            both_ways(base, path_in(bytes), Role::GitFolder)
        }
        (Thing::File { bytes, .. }, Role::Config) => {
            let Some(config) = Config::parse(bytes) else { return Vec::new() };
            config
                .settings()
                .flat_map(|it| of_setting(picture, base, &config, it, is_trusted))
                .collect()
        }
        (Thing::Link(to), Role::Pointer) if is_trusted => {
            both_ways(base, as_path(to), Role::GitFolder)
        }
        (Thing::Link(to), Role::Config | Role::Flynn | Role::Module | Role::GitFolder)
            if is_trusted =>
        {
            both_ways(base, as_path(to), entry.role)
        }
        _ => Vec::new(),
    }
}

fn of_setting(
    picture: &Picture,
    base: &Path,
    config: &Config,
    setting: &Setting,
    is_trusted: bool,
) -> Vec<Lead> {
    let Some(value) = &setting.value else { return Vec::new() };
    match (&*setting.name.section, &*setting.name.key) {
        ("include" | "includeif", "path") if is_trusted => {
            both_ways(base, &with_home(as_path(value)), Role::Config)
        }
        ("core", "worktree") => Vec::from_iter(work_tree(base, as_path(value))),
        ("remote", "url" | "pushurl") => remote(picture, base, value),
        // What is not a remote's name is taken for its URL. Few are compared, to bound the time.
        ("branch", "remote" | "pushremote") | ("remote", "pushdefault") => {
            let mut urls = config.settings().take(100).filter(|it| it.name.is("remote", "url"));
            let is_name = urls.any(|it| it.name.subsection.as_ref() == Some(value));
            if is_name { Vec::new() } else { remote(picture, base, value) }
        }
        _ => Vec::new(),
    }
}

/// A push to a repository on this machine runs that repository's hooks.
fn remote(picture: &Picture, git: &Path, url: &[u8]) -> Vec<Lead> {
    let Some(path) = local_path(url) else { return Vec::new() };
    let base = git.parent().filter(|_| git.ends_with(".git"));
    let base = base.or(picture.reach.first().map(Path::new)).unwrap_or(git);
    let candidates = ["", "/.git", ".git", ".git/.git"].map(|suffix| {
        let mut path = OsString::from(with_home(path).components().as_path());
        path.push(suffix);
        path
    });
    candidates.iter().filter_map(|path| git_folder(picture, base, path.as_ref())).collect()
}

fn git_folder(picture: &Picture, base: &Path, path: &Path) -> Option<Lead> {
    let real = real_path(base, path).ok().filter(|real| picture.reaches(real))?;
    is_git_folder(&Folder::open(&real).ok()?).then_some((real, Role::GitFolder))
}

fn work_tree(base: &Path, path: &Path) -> Option<Lead> {
    Some((real_path(base, path).ok()?.join(".git"), Role::Pointer))
}

/// Where it leads, and the path as it is written, so that a link on the way is guarded too.
fn both_ways(base: &Path, path: &Path, role: Role) -> Vec<Lead> {
    let paths = real_path(base, path).into_iter().chain([as_written(base, path)]);
    paths.map(|path| (path, role)).collect()
}

/// Where `path` leads, provided that no link, which could be changed later, is on the way.
pub fn directly(base: &Path, path: &Path) -> Option<PathBuf> {
    // Git writes `..` only at the start. Further on, it could back out of a future link.
    let mut rest = path.components().skip_while(|it| !matches!(it, Component::Normal(_)));
    let is_plain = rest.all(|it| matches!(it, Component::Normal(_)));
    real_path(base, path).ok().filter(|real| is_plain && *real == as_written(base, path))
}

fn as_written(base: &Path, path: &Path) -> PathBuf {
    let mut written = base.to_owned();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = written.pop(),
            _ => written.push(component),
        }
    }
    written
}

fn with_home(path: &Path) -> PathBuf {
    let below = path.strip_prefix("~").ok();
    below.and_then(|below| Some(std::env::home_dir()?.join(below))).unwrap_or_else(|| path.into())
}
