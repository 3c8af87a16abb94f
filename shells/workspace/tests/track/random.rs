//! After any changes, a snapshot equals a new tracker's, and what is on the disk.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flynn_tree::{Node, ObjectId};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::project::{Project, settle};

const FOLDERS: &[&str] = &["", "", "a", "b", "a/b", "a/a", "b/build"];
const NAMES: &[&[u8]] = &[b"a", b"b", b"a", b"b", b"build", b"x.o", b"\xff\n *", b"pyvenv.cfg"];
const RULES: &[&str] = &["", "a", "b/", "*.o\nbuild", "*\n!a", "!b"];

#[derive(Clone, Debug)]
enum Change {
    /// Keeps the size and the mtime of a file that is there.
    Write(PathBuf, u8),
    Remove(PathBuf),
    Move(PathBuf, PathBuf),
    Chmod(PathBuf, u32),
    Link(PathBuf),
    MakeFolder(PathBuf),
    Ignore(&'static str, &'static str),
    ToggleGit(&'static str),
    /// Only asks, which must not lose anything.
    Glance,
}

fn change() -> impl Strategy<Value = Change> {
    let path = || {
        (select(FOLDERS), select(NAMES))
            .prop_map(|(folder, name)| Path::new(folder).join(OsStr::from_bytes(name)))
    };
    prop_oneof![
        6 => (path(), any::<u8>()).prop_map(|(path, byte)| Change::Write(path, byte)),
        2 => path().prop_map(Change::Remove),
        4 => (path(), path()).prop_map(|(from, to)| Change::Move(from, to)),
        2 => (path(), 0..0o10000u32).prop_map(|(path, mode)| Change::Chmod(path, mode | 0o700)),
        1 => path().prop_map(Change::Link),
        2 => path().prop_map(Change::MakeFolder),
        2 => (select(FOLDERS), select(RULES)).prop_map(|(at, rules)| Change::Ignore(at, rules)),
        1 => select(FOLDERS).prop_map(Change::ToggleGit),
        2 => Just(Change::Glance),
    ]
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}

/// Makes folders of the path and those above it, whatever they were.
fn make_folder(path: &Path) -> io::Result<()> {
    for blocker in path.ancestors().filter(|it| !it.is_dir()) {
        _ = fs::remove_file(blocker);
    }
    fs::create_dir_all(path)
}

fn apply(it: &mut Project, change: &Change) -> io::Result<()> {
    let vacant = |path: &Path| {
        make_folder(it.path(path).parent().unwrap())?;
        _ = remove(&it.path(path));
        io::Result::Ok(it.path(path))
    };
    match change {
        Change::Write(path, byte) if it.path(path).is_file() => {
            let mtime = it.path(path).metadata()?.modified()?;
            fs::write(it.path(path), [*byte])?;
            File::open(it.path(path))?.set_modified(mtime)
        }
        Change::Write(path, byte) => fs::write(vacant(path)?, [*byte]),
        Change::Remove(path) => remove(&it.path(path)),
        Change::Move(from, to) => {
            it.path(from).symlink_metadata()?;
            fs::rename(it.path(from), vacant(to)?)
        }
        Change::Chmod(path, mode) => {
            fs::set_permissions(it.path(path), Permissions::from_mode(*mode))
        }
        Change::Link(path) => symlink(OsStr::from_bytes(b"no/\xfewhere"), vacant(path)?),
        Change::MakeFolder(path) => make_folder(&it.path(path)),
        Change::Ignore(folder, rules) => fs::write(it.path(folder).join(".gitignore"), rules),
        Change::ToggleGit(folder) => {
            let git = it.path(folder).join(".git");
            fs::create_dir(&git).or_else(|_| remove(&git))
        }
        Change::Glance => {
            it.tracker.is_unchanged();
            Ok(())
        }
    }
}

fn assert_matches_disk(it: &mut Project) {
    let mut nodes = it.nodes();
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(it.path(&folder)).unwrap().map(Result::unwrap) {
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata().unwrap());
            match nodes.remove(&path).unwrap() {
                Node::File { content, size, mode, .. } => assert_eq!(
                    (content, size, 0o100_000 | mode),
                    (
                        ObjectId::of(&fs::read(entry.path()).unwrap()),
                        metadata.len(),
                        metadata.mode()
                    )
                ),
                Node::Link { target, .. } => {
                    assert_eq!(target, fs::read_link(entry.path()).unwrap().as_os_str().as_bytes());
                }
                Node::Folder { mode, .. } => {
                    assert_eq!(0o40_000 | mode, metadata.mode());
                    pending.push(path);
                }
                Node::Omitted(_) => assert!(
                    ["build", "x.o", ".git"].iter().any(|name| path.ends_with(name))
                        || entry.path().join("pyvenv.cfg").symlink_metadata().is_ok()
                ),
            }
        }
    }
    assert_eq!(nodes, [].into());
}

fn follows(mut it: Project, steps: &[Vec<Change>]) {
    let mut last = it.try_snapshot().unwrap();
    for (step, changes) in steps.iter().enumerate() {
        // Many make no sense where they fall.
        changes.iter().for_each(|change| _ = apply(&mut it, change));
        if step == 2 {
            settle();
        }
        let is_unchanged = step % 2 == 0 && it.tracker.is_unchanged();
        let id = it.try_snapshot().unwrap();
        assert!(!is_unchanged || id == last);
        assert_matches_disk(&mut it);
        last = id;
    }
}

fn steps() -> impl Strategy<Value = Vec<Vec<Change>>> {
    prop::collection::vec(prop::collection::vec(change(), 1..7), 1..12)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: ProptestConfig::default().cases / 8,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_tiny_tree_is_followed(steps in steps()) {
        follows(Project::tiny(), &steps);
    }

    #[test]
    fn a_watched_tree_is_followed(steps in steps()) {
        follows(Project::watched(), &steps);
    }
}
