use std::io::ErrorKind;
use std::process::Command;

use fastrand::Rng;
use flynn_tree::{Change, InMemory, Node, Omission, changes, patch, preview};

use crate::model::*;

fn between(store: &InMemory<'_>, before: &Model, after: &Model) -> Vec<Change> {
    changes(store, save(store, before), save(store, after)).unwrap()
}

/// What git can know of it: no empty folders, and one bit of each mode.
fn as_git_sees(things: &Model) -> Model {
    model(things.iter().filter_map(|(path, thing)| match thing.clone() {
        Thing::File(bytes, mode) => {
            Some((path, Thing::File(bytes, if mode & 0o100 == 0 { 0o644 } else { 0o755 })))
        }
        Thing::Link(_) => Some((path, thing.clone())),
        _ => None,
    }))
}

#[expect(clippy::disallowed_methods, reason = "git is the judge")]
fn assert_git_applies(before: &Model, after: &Model) {
    let (store, scratch) = (&InMemory::default(), tempfile::tempdir().unwrap());
    let (root, patch_file) = (scratch.path().join("root"), scratch.path().join("patch"));
    let patch = patch(store, &between(store, before, after)).unwrap();
    let (before, after) = (as_git_sees(before), as_git_sees(after));
    if before == after {
        return assert_eq!(patch, b"");
    }
    std::fs::write(&patch_file, &patch).unwrap();
    std::fs::create_dir(&root).unwrap();
    write_disk(&root, &before);
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", scratch.path());
    let output = match git.current_dir(&root).arg("apply").arg(patch_file).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return eprintln!("skipped: no git"),
        output => output.unwrap(),
    };
    let [said, patch] = [&output.stderr, &patch].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{said}\n{patch}");
    assert_eq!(as_git_sees(&read_disk(&root)), after, "{patch}");
}

#[test]
fn git_applies_a_change_from_any_awkward_thing_to_any_other() {
    let noise: Vec<_> = (0..3000_u32).map(|n| (n * n % 251) as u8).collect();
    let things = [
        None,
        Some(file("")),
        Some(Thing::File(vec![], 0o755)),
        Some(file("1\n2\n")),
        Some(Thing::File("1\n2\n".into(), 0o755)),
        Some(file("1\n2")),
        Some(file("0\n2")),
        Some(file("1\r\n2\r\n")),
        Some(file(b"-- a\n++ b\n\\ c\n\n\xff\rd \n")),
        Some(file([&[b'x'; 9000][..], b"\0\n"].concat())),
        Some(file("\0")),
        Some(Thing::File(noise, 0o755)),
        Some(link("1")),
        Some(link("to\nsome where")),
        Some(FOLDER),
    ];
    for name in ["plain", " a b/c b/d ", "\"\\\t\n\r\u{732b} \x7f"] {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (n, (old, new)) in
            things.iter().flat_map(|a| things.iter().map(move |b| (a, b))).enumerate()
        {
            for (side, thing) in [(&mut before, old), (&mut after, new)] {
                side.extend(thing.clone().map(|thing| match thing {
                    FOLDER => (format!("{n}{name}/inner"), file("inner\n")),
                    thing => (format!("{n}{name}"), thing),
                }));
            }
        }
        assert_git_applies(&model(before), &model(after));
    }
}

#[test]
fn git_applies_random_changes() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut before = random(rng);
        let mut after = mutated(rng, &before, "agent");
        // Repeated lines, with changes near and far from each other.
        let lines: Vec<_> = (0..100).map(|_| format!("{}\n", rng.u8(..4))).collect();
        for side in [&mut before, &mut after] {
            let kept: String = lines.iter().filter(|_| rng.u8(..16) > 0).cloned().collect();
            side.insert("lines".into(), file(kept));
        }
        assert_git_applies(&before, &after);
    }
}

#[test]
fn what_is_private_or_omitted_on_either_side_is_not_shown() {
    let store = &InMemory::default();
    let link = |target: &str, private| Some(Node::Link { target: target.into(), private });
    for hidden in [link("secret", true), Some(Node::Omitted(Omission::TooLarge))] {
        let changes = [(hidden.clone(), link("plain", false)), (link("plain", false), hidden)]
            .map(|(before, after)| Change { path: "a".into(), before, after });
        assert_eq!(patch(store, &changes).unwrap(), b"");
        assert_eq!(preview(store, &changes, 0).unwrap(), "");
    }
}

#[test]
fn a_preview_has_notes_and_says_what_it_left_out() {
    let store = &InMemory::default();
    let before = model([("a", file("1\n2\n")), ("b", file("\0")), ("c", file(""))]);
    let after =
        model([("a", file(b"1\n\xff\n")), ("b", file("\0\0")), ("c", file([b'x'; 300_000]))]);
    let changes = between(store, &before, &after);
    let shown = |most_bytes| preview(store, &changes, most_bytes).unwrap();
    let a = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n 1\n-2\n+\u{fffd}\n";
    let b = "diff --git a/b b/b\n[binary file: 1 -> 2 bytes]\n";
    let c = "diff --git a/c b/c\n[large file: 0 -> 300000 bytes]\n";
    let all = [a, b, c].concat();
    assert_eq!(shown(all.len()), all);
    assert_eq!(shown(all.len() - 1), [a, b, "[1 more file left out]\n"].concat());
    let cut = "[the rest of this file and 2 more files left out]\n";
    assert_eq!(shown(a.len() - 2), a.replace("+\u{fffd}\n", cut));
    assert_eq!(shown(0), "[3 more files left out]\n");
}
