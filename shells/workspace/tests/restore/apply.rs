use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fastrand::Rng;
use flynn_tree::{Change, Error, InMemory, Omission, changes, merge, touched};
use flynn_workspace::{apply, capture};

use crate::model::*;
use crate::scratch::{Scratch, unprivileged};

/// Returns the paths that failed.
fn change(root: &Path, before: &Model, after: &Model) -> Vec<String> {
    let store = &InMemory::default();
    let changes = changes(store, save(store, before), save(store, after)).unwrap();
    let failures = apply(root, store, &changes).unwrap();
    failures.into_iter().map(|(path, _)| path.display().to_string()).collect()
}

#[test]
fn undo_on_disk_matches_a_merge_of_whole_trees_and_can_be_redone() {
    unprivileged(|| {
        for seed in 0..120 {
            let (store, rng) = (&InMemory::default(), &mut Rng::with_seed(seed));
            let mut now = random(rng);
            let undo = interleave(rng, store, &mut now);
            let expected = merge(store, save(store, &now), &undo).unwrap();

            let Scratch { root, .. } = &Scratch::with(&now);
            let sparse = capture(root, &touched(store, &undo).unwrap(), store).unwrap();
            let merged = merge(store, sparse, &undo).unwrap();
            assert_eq!(merged.conflicts, expected.conflicts, "seed {seed}");
            let undone = load(store, expected.tree);
            for (from, to, result) in [(sparse, merged.tree, undone), (merged.tree, sparse, now)] {
                let failures = apply(root, store, &changes(store, from, to).unwrap()).unwrap();
                assert!(failures.is_empty(), "seed {seed}: {failures:?}");
                assert_eq!(read_disk(root), result, "seed {seed}");
            }
        }
    });
}

#[test]
fn any_kind_becomes_any_other_in_a_read_only_folder() {
    unprivileged(|| {
        let locked = || Thing::Folder(0o500);
        let kinds = [
            vec![],
            vec![("", Thing::File("1".into(), 0o400))],
            vec![("", Thing::File("1".into(), 0o4777))],
            vec![("", link("1"))],
            vec![("", link(".."))],
            vec![("", locked()), ("/in", locked()), ("/in/a", file("2"))],
            vec![("", Thing::Folder(0o1555)), ("/b", file("2"))],
        ];
        // Enough for several batches.
        let [before, after] = [1, kinds.len()].map(|step| {
            let things = (0..400).flat_map(|n| {
                let kind = kinds[n / step % kinds.len()].iter();
                kind.map(move |(rest, thing)| (format!("top/{n}{rest}"), thing.clone()))
            });
            model(things.chain([("top".into(), locked())]))
        });
        let Scratch { root, .. } = &Scratch::with(&before);
        assert_eq!(change(root, &before, &after), [""; 0]);
        assert_eq!(read_disk(root), after);
    });
}

#[test]
fn what_changed_in_the_meantime_is_kept_and_the_rest_goes_on() {
    let all = |paths: &[&str], content| model(paths.iter().map(|path| (path, file(content))));
    let before = all(&["chmod", "done", "edit", "folder/a", "plain", "remove"], "old");
    let after = all(&["add", "chmod", "done", "edit", "plain"], "new");
    let mut now = all(&["add", "edit", "folder/mine", "remove"], "own");
    now.extend(model([
        ("chmod", Thing::File("old".into(), 0o600)),
        ("done", file("new")),
        ("plain", file("old")),
    ]));
    let Scratch { root, .. } = &Scratch::with(&now);
    File::open(root.join("plain")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    assert_eq!(change(root, &before, &after), ["add", "chmod", "edit", "folder", "remove"]);
    now.insert("plain".into(), file("new"));
    assert_eq!(read_disk(root), now);
    assert_ne!(fs::metadata(root.join("plain")).unwrap().modified().unwrap(), UNIX_EPOCH);
}

#[test]
fn a_missing_object_changes_nothing() {
    let store = &InMemory::default();
    let (before, after) = (model([("a", file("1"))]), model([("z", file("2"))]));
    let changes = changes(store, save(store, &before), save(store, &after)).unwrap();
    let Scratch { root, .. } = &Scratch::with(&before);
    assert!(matches!(apply(root, &InMemory::default(), &changes), Err(Error::Missing(_))));
    assert_eq!(read_disk(root), before);
}

#[test]
fn links_git_and_omissions_are_never_written_through() {
    let now = model([("out", link("../other")), (".git/HEAD", file("1")), ("large", file("1"))]);
    let Scratch { root, other, .. } = &Scratch::with(&now);
    let outside = model([("a", file("1")), ("gone", file("1"))]);
    write_disk(other, &outside);
    let before = model(["out/a", "out/gone", ".git/HEAD", "large"].map(|it| (it, file("1"))));
    let mut after = model(["out/a", "out/new", ".git/HEAD"].map(|it| (it, file("2"))));
    after.insert("large".into(), Thing::Omitted(Omission::TooLarge));
    assert_eq!(
        change(root, &before, &after),
        [".git/HEAD", "large", "out/a", "out/gone", "out/new"]
    );

    let store = &InMemory::default();
    let after = Some(flynn_tree::Node::Link { target: "a".into(), private: false });
    for path in ["../other/new".into(), other.join("new"), "..".into(), PathBuf::new()] {
        let changes = [Change { path, before: None, after: after.clone() }];
        assert_eq!(apply(root, store, &changes).unwrap().len(), 1);
    }
    assert_eq!((read_disk(root), read_disk(other)), (now, outside));
}

#[test]
fn a_file_that_is_linked_from_outside_is_replaced_and_not_changed() {
    let before = model([("a", file("1"))]);
    let Scratch { root, other, .. } = &Scratch::with(&before);
    fs::hard_link(root.join("a"), other.join("a")).unwrap();
    let after = model([("a", Thing::File("1".into(), 0o777))]);
    assert_eq!(change(root, &before, &after), [""; 0]);
    assert_eq!((read_disk(root), read_disk(other)), (after, before));
}

#[test]
#[cfg(target_os = "linux")]
fn a_capture_holds_only_its_paths_and_omits_what_it_cannot_hold() {
    unprivileged(|| {
        use rustix::fs::{CWD, FileType, Mode};

        let mut things =
            model(["a/b", "a/c", "d/e/f", "d/g", ".git/HEAD"].map(|it| (it, file("1"))));
        things.extend(model([("out", link("a")), ("shut", Thing::File(vec![], 0o200))]));
        let Scratch { root, .. } = &Scratch::with(&things);
        File::create(root.join("large")).unwrap().set_len((32 << 20) + 1).unwrap();
        rustix::fs::mknodat(CWD, root.join("pipe"), FileType::Fifo, Mode::RUSR, 0).unwrap();

        let store = &InMemory::default();
        let paths = ["a/b", "d", "d/g", ".git/HEAD", "out/c", "shut", "large", "pipe", "no/such"];
        let tree = capture(root, &paths.map(PathBuf::from).into(), store).unwrap();
        let expected = model([
            ("a/b", file("1")),
            ("d/e", Thing::Omitted(Omission::NotLookedAt)),
            ("d/g", file("1")),
            (".git", Thing::Omitted(Omission::Git { head: String::new() })),
            ("out", link("a")),
            ("shut", Thing::Omitted(Omission::Unreadable)),
            ("large", Thing::Omitted(Omission::TooLarge)),
            ("pipe", Thing::Omitted(Omission::Special)),
        ]);
        assert_eq!(load(store, tree), expected);
        assert!(capture(root, &["../other".into()].into(), store).is_err());
    });
}
