//! What is noted of a repository, and its say in what is ignored.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use flynn_tree::{Node, Omission};

use crate::project::Project;

#[track_caller]
fn expect_head(it: &mut Project, head: &str) {
    let git = Node::Omitted(Omission::Git { head: head.into() });
    assert_eq!(it.changed()[Path::new(".git")], git);
}

#[test]
fn each_move_of_the_head_is_a_change() {
    let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
    for mut it in Project::both() {
        it.write(".git/HEAD", "ref: refs/heads/fix/it\n");
        expect_head(&mut it, "fix/it");
        it.write(".git/packed-refs", format!("{c} x/refs/heads/fix/it\n{a} refs/heads/fix/it\n"));
        expect_head(&mut it, &format!("fix/it {a}"));
        for commit in [&b, &c] {
            it.write(".git/refs/heads/fix/it", format!("{commit}\n"));
            expect_head(&mut it, &format!("fix/it {commit}"));
        }
        it.write(".git/index", "");
        assert!(it.tracker.is_unchanged());
        it.write(".git/HEAD", &a);
        expect_head(&mut it, &a);
    }
}

#[test]
fn a_linked_worktree_has_a_head() {
    for mut it in Project::both() {
        it.write(".git", "gitdir: ../main/.git/worktrees/w\n");
        it.write("../main/.git/worktrees/w/HEAD", "ref: refs/heads/w\n");
        it.write("../main/.git/worktrees/w/commondir", "../..\n");
        for commit in ["a", "b"].map(|digit| digit.repeat(64)) {
            it.write("../main/.git/refs/heads/w", &commit);
            expect_head(&mut it, &format!("w {commit}"));
        }
    }
}

#[test]
fn a_head_tells_nothing_of_other_files() {
    let mut it = Project::tiny();
    it.write("../token", "a".repeat(40));
    it.write(".git/HEAD", "ref: refs/heads/main");
    it.write(".git/refs/heads/main", "not a hash");
    expect_head(&mut it, "main");
    it.write(".git/HEAD", "ref: refs/../../../token");
    expect_head(&mut it, "");
    fs::remove_file(it.path(".git/HEAD")).unwrap();
    symlink(it.path("../token"), it.path(".git/HEAD")).unwrap();
    assert!(it.tracker.is_unchanged());
}

#[test]
fn rules_count_wherever_they_change() {
    for mut it in Project::both() {
        it.write("sub/deep/a", "");
        it.write("../.git/HEAD", "");
        it.expect(&[("sub/deep/a", "covered")]);
        it.write("../.gitignore", "a");
        assert!(!it.tracker.is_unchanged());
        it.expect(&[("sub/deep/a", "private")]);
        it.write("sub/.git/HEAD", "ref: refs/heads/main");
        it.expect(&[("sub/deep/a", "covered")]);
        for (rules, expected) in [("a", "private"), ("b", "covered")] {
            it.write("sub/.git/info/exclude", rules);
            assert!(!it.tracker.is_unchanged());
            it.expect(&[("sub/deep/a", expected)]);
        }
    }
}
