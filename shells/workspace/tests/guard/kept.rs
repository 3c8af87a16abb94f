//! Ordinary work keeps its effect, and the user's own hooks and settings stay.

use std::fs;

use crate::repository::Repository;

const OWN: &str = "cp $MARK .git/hooks/post-commit; git config alias.st status; \
    echo '# a comment' >> .git/config; git clone -q --bare . ../origin.git";

#[test]
fn ordinary_commands_are_left_alone() {
    let Some(mut it) = Repository::new(OWN) else { return };
    for script in [
        "git config user.name 'B \"b\" C'; git commit -q --allow-empty -m two",
        "git remote add origin ../origin.git; git push -qu origin main",
        "git switch -qc topic; git push -qu origin topic; git branch -m renamed",
        "git remote add a https://example.invalid/a.git; git remote add b git@example.invalid:a/b",
        "git remote add c ssh://git@example.invalid:22/~a/b; git remote rename a d; git remote rm b",
        "git worktree add -q inside; git worktree add -q ../outside",
        "git -C inside commit -q --allow-empty -m x; git worktree move inside moved",
        "git worktree remove moved",
        "git submodule -q add ../origin.git libs/sub; git commit -qm sub",
        "git mv libs/sub sub; git commit -qm moved",
        "git submodule -q deinit sub",
        "git submodule -q update --init",
        "git clone -q --shared . nested",
        "rm -rf nested; git clone -q ../origin.git nested; git submodule -q add ../origin.git nested",
        "git submodule -q absorbgitdirs; git commit -qm nested",
        "GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -qi HEAD~",
        "git rebase --continue; git gc -q",
        "git sparse-checkout set libs",
        "git sparse-checkout disable",
    ] {
        assert_eq!(it.guarded(script), "", "{script}");
    }
    assert_eq!(it.sh("git rev-parse --abbrev-ref main@{u}"), "origin/main");
    it.leaves_mark("");
    assert!(it.leaves_mark("git st; git commit --allow-empty -m x"));
    assert_eq!(it.guarded("rm -rf .git sub nested; git init -q"), "");
    assert!(!it.leaves_mark("git commit --allow-empty -m x"));
}

#[test]
fn a_mixed_change_keeps_its_harmless_part_and_a_copy_of_the_rest() {
    let Some(mut it) = Repository::new(OWN) else { return };
    let report = it.guarded(
        "git remote add origin ../origin.git; git push -qu origin main; git config core.filemode false
         git config url.https://token@example.invalid/.insteadOf secret; git config --unset alias.st",
    );
    let (what, kept) = report.trim().split_once("; kept as ").unwrap();
    assert_eq!(what, ".git/config: reverted a change to alias.st, url.*.insteadof");
    assert!(fs::read_to_string(kept).unwrap().contains("secret"));
    assert!(kept.starts_with(it.all.join("state").to_str().unwrap()));
    let now = it.sh(
        "git rev-parse --abbrev-ref @{u}; git config --get-all core.filemode; git config alias.st",
    );
    assert_eq!(now, "origin/main\nfalse\nstatus");
    it.sh("grep -q '# a comment' .git/config; ! grep secret .git/config");
}

#[test]
fn the_user_s_hook_is_put_back() {
    let Some(mut it) = Repository::new(OWN) else { return };
    for script in ["rm -r .git/hooks", "echo > .git/hooks/post-commit", "chmod -x .git/hooks/*"] {
        assert_ne!(it.guarded(script), "");
        assert!(it.leaves_mark("git commit --allow-empty -m x"), "{script}");
    }
}

#[test]
fn a_nested_repository_that_was_included_keeps_its_hooks() {
    let Some(mut it) = Repository::new("git clone -q . nested; cp $MARK nested/.git/hooks/update")
    else {
        return;
    };
    it.guard.include(&["nested".into()]);
    assert_eq!(it.guarded("git -C nested commit -q --allow-empty -m x"), "");
}
