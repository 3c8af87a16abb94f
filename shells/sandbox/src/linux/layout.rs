//! Turns a plan into the full tier's mounts.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::mounts::{Access, Mount};
use super::ruleset;
use super::store::Store;
use crate::Plan;
use crate::credentials::must_look_empty;
use crate::plan::all_but;
use crate::policy::DEVICE_FOLDER;

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/proc/self/fd", "/dev/fd"),
    ("/proc/self/fd/0", "/dev/stdin"),
    ("/proc/self/fd/1", "/dev/stdout"),
    ("/proc/self/fd/2", "/dev/stderr"),
    ("pts/ptmx", "/dev/ptmx"),
];

/// Commands get their own of each. Inner ones first.
const PRIVATE: [&str; 4] = ["/dev/shm", "/dev", "/run", "/tmp"];

pub struct Layout {
    store: Store,
    /// Those of `PRIVATE` that this host has, with symlinks resolved.
    private: Vec<PathBuf>,
    tmp: Option<PathBuf>,
    /// The host's entries in private folders that commands see all the same.
    shown: BTreeSet<PathBuf>,
}

/// Encoded mounts.
#[derive(Default)]
struct Steps(Vec<u8>);

impl Layout {
    pub fn new(plan: &Plan, store: Store) -> Self {
        let real = |path: &str| Path::new(path).canonicalize().ok();
        let private = PRIVATE.into_iter().filter_map(real).collect();
        let mut layout = Self { store, private, tmp: real("/tmp"), shown: BTreeSet::new() };

        let named = plan.env.values().flat_map(env::split_paths).filter(|path| path.is_absolute());
        let named: Vec<_> =
            named.flat_map(|it| [it.canonicalize().ok(), Some(it)]).flatten().collect();
        let is_device = |path: &&PathBuf| path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let read = named.iter().chain(&plan.hidden).chain(&plan.denied).filter(|it| !is_device(it));
        layout.shown = layout.entries(plan.writable.iter().chain(read));
        layout
    }

    /// The mounts that all commands of a run share.
    pub fn for_run(&self, plan: &Plan, memory: u64) -> Vec<u8> {
        let mut steps = Steps::default();
        steps.add(Mount::Freeze);
        steps.fresh("proc", &[], "/proc", Access::Read);
        steps.fresh("tmpfs", &["mode", "755"], "/dev", Access::Write);
        for device in plan.devices.iter().filter(|device| device.exists()) {
            steps.stub(device);
            steps.bind(device, device, Access::Device);
        }
        for (to, at) in DEVICE_LINKS {
            steps.add(Mount::Link { to: &text(to), at: &text(at) });
        }
        for name in [&b"pts\0"[..], b"shm\0"] {
            steps.add(Mount::Stub { like: b"/dev\0", folder: b"/dev\0", name });
        }
        steps.fresh("devpts", &["ptmxmode", "666"], "/dev/pts", Access::Write);
        steps.fresh("tmpfs", &["size", &memory.max(1).to_string()], "/dev/shm", Access::Write);
        if self.private.iter().any(|folder| folder == "/run") {
            steps.fresh("tmpfs", &["mode", "755"], "/run", Access::Write);
        }
        if let Some(tmp) = &self.tmp {
            steps.bind(&self.store.tmp, tmp, Access::Write);
        }
        steps.show(&self.shown);

        let folder = &text(&self.store.layers);
        if rustix::fs::statfs(&plan.temp)
            .is_ok_and(|it| it.f_type == libc::OVERLAYFS_SUPER_MAGIC as _)
        {
            steps.add(Mount::Memory { at: folder });
        }
        for cache in &plan.caches {
            let work = &text(format!("{}-{}", self.store.id, cache.name));
            let (at, upper) = (&text(&cache.folder), &text(cache.name));
            steps.add(Mount::Overlay { at, folder, upper, work });
        }
        // A folder sorts before those in it.
        for root in plan.writable.iter().collect::<BTreeSet<_>>() {
            steps.bind(root, root, Access::Write);
        }
        self.allow_private(plan, &mut steps);
        steps.0
    }

    /// The mounts made afresh for a command under the run's own plan.
    pub fn for_command(&self, plan: &Plan) -> Vec<u8> {
        let mut steps = Steps::default();
        self.protect(plan, &mut steps);
        steps.0
    }

    /// The same for a command whose plan is `wider`, and which so has a ruleset of its own.
    pub fn for_wider_command(&self, plan: &Plan, wider: &Plan) -> Vec<u8> {
        let mut steps = Steps::default();
        self.allow_private(plan, &mut steps);
        steps.show(&(&self.entries(wider.writable.iter().chain(&wider.opened)) - &self.shown));
        for root in wider.writable.iter().filter(|root| !plan.is_in_writable(root)) {
            steps.bind(root, root, Access::Write);
        }
        self.protect(wider, &mut steps);
        steps.0
    }

    /// Whether the mounts for `plan` depend on what its hidden folders hold at the moment.
    pub fn varies(&self, plan: &Plan) -> bool {
        plan.opened.iter().any(|path| self.is_open_to_landlock(plan, path))
    }

    /// The entries of private folders that are, or hold, these paths.
    fn entries<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
        let entry = |path: &PathBuf| {
            let folder = self.private.iter().find(|folder| path.starts_with(folder))?;
            let entry = folder.join(path.strip_prefix(folder).ok()?.iter().next()?);
            entry.file_name().is_some().then_some(entry)
        };
        let mut entries: BTreeSet<_> = paths.filter_map(entry).collect();
        entries.retain(|entry| entry.symlink_metadata().is_ok());
        entries
    }

    fn allow_private(&self, plan: &Plan, steps: &mut Steps) {
        let mut allow =
            |path: &Path, access: u64| steps.add(Mount::Allow { at: &text(path), access });
        allow(Path::new("/proc"), ruleset::read().bits());
        allow(Path::new("/dev/pts"), ruleset::device().bits());
        let caches = plan.caches.iter().map(|cache| &*cache.folder);
        for folder in caches.chain(self.tmp.as_deref()).chain([Path::new("/dev/shm")]) {
            allow(folder, ruleset::write().bits());
        }
        allow(&self.store.empty[1], landlock::AccessFs::ReadFile as u64);
    }

    /// A rule on a private folder or a cache covers all that is mounted below it too.
    fn is_open_to_landlock(&self, plan: &Plan, path: &Path) -> bool {
        let caches = plan.caches.iter().map(|cache| &cache.folder);
        self.private.iter().chain(caches).any(|folder| path.starts_with(folder))
    }

    fn protect(&self, plan: &Plan, steps: &mut Steps) {
        // Renaming a folder above a protected path would take it from under the next mask.
        let protected = plan.denied.iter().chain(&plan.read_only);
        let git = plan.workspace.join(".git");
        let mut pinned: BTreeSet<&Path> = protected.flat_map(|path| path.ancestors()).collect();
        pinned.insert(&git);
        for path in pinned {
            let is_movable = path.parent().is_some_and(|folder| plan.is_in_writable(folder));
            let holds_writable = || plan.writable.iter().any(|root| root.starts_with(path));
            let is_in_cache = || plan.caches.iter().any(|cache| path.starts_with(&cache.folder));
            if plan.read_only.contains(path) && (is_movable || holds_writable() || is_in_cache()) {
                steps.add(Mount::Pin { at: &text(path), access: Access::Read });
            } else if is_movable {
                steps.add(Mount::Pin { at: &text(path), access: Access::Write });
            }
        }

        let (empty, mut locked): (Vec<_>, Vec<_>) =
            self.hidden_places(plan).into_iter().partition(|path| must_look_empty(path));
        let is_outermost =
            |path: &&PathBuf| !path.ancestors().skip(1).any(|it| plan.denied.contains(it));
        locked.extend(plan.denied.iter().filter(is_outermost).cloned());
        let empty = empty.into_iter().chain([self.store.folder.clone()]).collect();
        for ([folder, file], paths) in [(&self.store.empty, empty), (&self.store.locked, locked)] {
            steps.add(Mount::MaskWith { folder: &text(folder), file: &text(file) });
            for path in paths {
                steps
                    .add(Mount::Mask { at: &text(&path), in_writable: plan.is_in_writable(&path) });
            }
        }
    }

    /// A hidden folder with something open in it is masked entry by entry, or left to Landlock.
    fn hidden_places(&self, plan: &Plan) -> Vec<PathBuf> {
        let opened: Vec<&Path> = plan.opened.iter().map(|path| &**path).collect();
        let mut places = Vec::new();
        for path in plan.hidden.iter().filter(|path| *path != DEVICE_FOLDER) {
            let is_whole = !opened.iter().any(|open| open.starts_with(path));
            if is_whole || !opened.contains(&&**path) && self.is_open_to_landlock(plan, path) {
                all_but(path, &opened, &mut places);
            }
        }
        places
    }
}

impl Steps {
    fn add(&mut self, step: Mount) {
        // Encoding into memory cannot fail. If it did, this byte would fail the command.
        self.0.extend(postcard::to_allocvec(&step).unwrap_or_else(|_| vec![u8::MAX >> 1]));
    }

    fn fresh(&mut self, kind: &str, options: &[&str], at: &str, access: Access) {
        let options: Vec<u8> = options.iter().flat_map(text).collect();
        self.add(Mount::Fresh { kind: &text(kind), options: &options, at: &text(at), access });
    }

    fn bind(&mut self, source: &Path, at: &Path, access: Access) {
        self.add(Mount::Bind { source: &text(source), at: &text(at), access });
    }

    fn stub(&mut self, path: &Path) {
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
            self.add(Mount::Stub { like: &text(path), folder: &text(folder), name: &text(name) });
        }
    }

    fn show(&mut self, entries: &BTreeSet<PathBuf>) {
        for entry in entries {
            self.stub(entry);
            self.bind(entry, entry, Access::Read);
        }
    }
}

fn text(text: impl AsRef<OsStr>) -> Vec<u8> {
    [text.as_ref().as_bytes(), b"\0"].concat()
}
