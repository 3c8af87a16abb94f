//! Taking a picture. It compares no times: every guarded file is read, within limits.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use rustix::fs::FileType;

use super::leads::leads;
use super::picture::{Entry, Picture, Role, Thing};
use super::revert::ASIDE_SUFFIX;
use crate::disk::folder::{Folder, is_gone};
use crate::git::folders::{is_git_folder, is_sound};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: u64 = 32 << 20;
const MAX_LISTED: usize = 2000;
const MAX_TOTAL_LISTED: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_ROOTS: usize = 20_000;

/// What is guarded in a git folder.
const LAYOUT: [(&str, Role); 10] = [
    ("commondir", Role::CommonDir),
    ("config", Role::Config),
    ("config.worktree", Role::Config),
    ("gitdir", Role::BackPointer),
    ("hooks", Role::Hooks),
    ("modules", Role::Modules),
    ("objects", Role::Way),
    ("rebase-merge", Role::Way),
    ("sequencer", Role::Way),
    ("worktrees", Role::Worktrees),
];

/// What is guarded further down, by the name of the folder on the way.
const BELOW: [(&str, &str, Role); 5] = [
    ("objects", "info", Role::Way),
    ("info", "alternates", Role::Alternates),
    ("rebase-merge", "git-rebase-todo", Role::Todo),
    ("rebase-merge", "strategy", Role::Strategy),
    ("sequencer", "opts", Role::Options),
];

/// Fills in a picture that has only its reach and roots.
///
/// Unless what is there `is_trusted`, it is led only to folders that git would take for its own,
/// so that a planted include cannot have an ordinary file judged as config.
pub fn survey(picture: Picture, is_trusted: bool) -> io::Result<Picture> {
    let pending = picture.roots.iter().map(|(path, role)| (path.into(), *role)).collect();
    let mut survey =
        Survey { picture, is_trusted, pending, bytes: MAX_TOTAL_BYTES, listed: MAX_TOTAL_LISTED };
    while let Some((path, role)) = survey.pending.pop() {
        if survey.picture.roots.len() > MAX_ROOTS {
            return Err(io::Error::other("there are too many repositories to check"));
        }
        survey.root(&path, role)?;
    }
    Ok(survey.picture)
}

struct Survey {
    picture: Picture,
    is_trusted: bool,
    pending: Vec<(PathBuf, Role)>,
    /// What is left of the limits.
    bytes: u64,
    listed: usize,
}

impl Survey {
    fn root(&mut self, path: &Path, role: Role) -> io::Result<()> {
        let (holder, name) = match Folder::holding(path) {
            Ok(holding) => holding,
            Err(error) => return self.fail(path, role, error),
        };
        self.look(&holder, name, path, role, 0)?;
        // With no usable `.git`, git takes the folder itself for a repository if it can.
        if role == Role::Pointer && is_git_folder(&holder) {
            self.lead(path.parent().unwrap_or(path), Role::GitFolder);
        }
        Ok(())
    }

    fn lead(&mut self, path: &Path, role: Role) {
        if self.picture.reaches(path) && self.picture.roots.insert((path.into(), role)) {
            self.pending.push((path.into(), role));
            let way =
                path.parent().filter(|it| role != Role::Pointer && self.picture.surrounds(it));
            way.into_iter().for_each(|way| self.lead(way, Role::Way));
        }
    }

    fn look(
        &mut self,
        holder: &Folder,
        name: &OsStr,
        path: &Path,
        role: Role,
        depth: usize,
    ) -> io::Result<()> {
        if role != Role::Way && self.picture.get(path).is_some_and(|known| known.role == role) {
            return Ok(());
        }
        let entry = match self.entry(holder, name, path, role, depth) {
            Ok(entry) => entry,
            Err(error) => return self.fail(path, role, error),
        };
        for (path, role) in leads(&self.picture, path, &entry, self.is_trusted) {
            self.lead(&path, role);
        }
        self.note(path, entry);
        Ok(())
    }

    /// A command can give one path two roles, such as by naming `.flynn` as a remote.
    fn note(&mut self, path: &Path, entry: Entry) {
        let rank = |it: &Entry| (matches!(it.thing, Thing::Crowded | Thing::Locked), it.role);
        if self.picture.get(path).is_none_or(|known| rank(known) < rank(&entry)) {
            self.picture.entries.insert(path.into(), entry);
        }
    }

    fn fail(&mut self, path: &Path, role: Role, error: io::Error) -> io::Result<()> {
        if error.kind() == ErrorKind::PermissionDenied {
            self.note(path, Entry { role, thing: Thing::Locked });
        } else if !is_gone(&error) && error.kind() != ErrorKind::InvalidFilename {
            return Err(error);
        }
        Ok(())
    }

    fn entry(
        &mut self,
        holder: &Folder,
        name: &OsStr,
        path: &Path,
        role: Role,
        depth: usize,
    ) -> io::Result<Entry> {
        let stat = holder.stat(name)?;
        let opaque = || {
            Thing::Opaque([
                stat.st_ino.into(),
                stat.st_size.into(),
                stat.st_ctime.into(),
                stat.st_ctime_nsec.into(),
            ])
        };
        let thing = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => return self.folder(&holder.child(name)?, path, role, depth),
            FileType::Symlink => Thing::Link(holder.link_target(name)?.into_vec()),
            FileType::RegularFile if role != Role::Way => {
                self.file(holder, name).unwrap_or_else(opaque)
            }
            _ => opaque(),
        };
        Ok(Entry { role, thing })
    }

    fn file(&mut self, holder: &Folder, name: &OsStr) -> Option<Thing> {
        let (file, metadata) = holder.listed_file(name).ok()?;
        let size = Some(metadata.len()).filter(|size| *size <= MAX_FILE_BYTES.min(self.bytes))?;
        self.bytes -= size;
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut bytes).ok()?;
        Some(Thing::File { bytes, mode: metadata.mode() & 0o777 })
    }

    fn folder(
        &mut self,
        folder: &Folder,
        path: &Path,
        role: Role,
        depth: usize,
    ) -> io::Result<Entry> {
        let is_git = match role {
            Role::Pointer | Role::GitFolder => true,
            role => role == Role::Module && is_git_folder(folder),
        };
        let is_listed = match role {
            Role::Hooks | Role::Modules | Role::Worktrees | Role::Flynn => true,
            // Git puts no submodule's folder inside another's, but does inside a mere likeness.
            role => role == Role::Module && !(is_git && is_sound(folder)),
        };
        let most = MAX_LISTED.min(self.listed);
        let listing = if is_listed { folder.list_some(most + 1)? } else { Vec::new() };
        if listing.len() > most || is_listed && depth >= MAX_DEPTH {
            return Ok(Entry { role, thing: Thing::Crowded });
        }
        self.listed -= listing.len();
        let listed =
            listing.iter().filter_map(|it| Some((&*it.name, role_in(role, &it.name, it.kind)?)));
        let mut children: Vec<_> = listed.collect();
        let mut entry = Entry { role, thing: Thing::Folder(None) };
        if is_git {
            let metadata = File::from(folder.reopen()?).metadata()?;
            let birth = metadata.created().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
            entry = Entry {
                role: Role::GitFolder,
                thing: Thing::Folder(Some((metadata.ino(), birth))),
            };
            children.extend(LAYOUT.map(|(name, role)| (OsStr::new(name), role)));
        }
        // The way to a root is outside any git folder, whatever its name.
        if role == Role::Way && depth > 0 {
            let below = BELOW.iter().filter(|(way, ..)| path.ends_with(way));
            children.extend(below.map(|(_, name, role)| (OsStr::new(name), *role)));
        }
        for (name, role) in children {
            self.look(folder, name, &path.join(name), role, depth + 1)?;
        }
        Ok(entry)
    }
}

/// The role of something in a listed folder, if it is guarded.
fn role_in(folder: Role, name: &OsStr, kind: FileType) -> Option<Role> {
    let ends_with = |suffix: &str| name.as_bytes().ends_with(suffix.as_bytes());
    let may_be_folder = kind.is_dir() || kind.is_symlink();
    match folder {
        Role::Modules | Role::Module => may_be_folder.then_some(Role::Module),
        Role::Worktrees => may_be_folder.then_some(Role::GitFolder),
        _ if ends_with(ASIDE_SUFFIX) => None,
        Role::Hooks => (!ends_with(".sample")).then_some(Role::Hook),
        _ => Some(folder),
    }
}
