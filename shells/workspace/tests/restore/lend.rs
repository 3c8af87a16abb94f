use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use flynn_tree::Omission;
use flynn_workspace::lend;

use crate::model::*;
use crate::scratch::{Scratch, unprivileged};

#[test]
fn dependencies_and_large_files_are_linked() {
    unprivileged(|| {
        let Scratch { root, other, .. } = &Scratch::with(&model([
            ("node_modules/left/a", file("")),
            ("node_modules/.cache/a", file("")),
            ("node_modules/@own/part", link("../../part")),
            ("node_modules/far", link("../../far")),
            ("shut/large", file("")),
            ("target/a", file("")),
            ("swapped", link("node_modules")),
        ]));
        write_disk(other, &model([("shut", Thing::Folder(0o555))]));
        let omitted = [
            ("gone", Omission::TooLarge),
            ("gone/too", Omission::Dependencies),
            ("node_modules", Omission::Dependencies),
            ("shut/large", Omission::OverLimit),
            ("swapped", Omission::Dependencies),
            ("target", Omission::BuildOutput),
        ];
        let omitted = omitted.map(|(path, why)| (path.into(), why));
        (0..2).for_each(|_| lend(root, other, &omitted).unwrap());

        let lent = |path: &'static str| (path, link(root.join(path).to_str().unwrap()));
        let mut expected = model([
            lent("node_modules/left"),
            lent("node_modules/far"),
            ("node_modules/@own/part", link("../../part")),
            ("shut", Thing::Folder(0o555)),
            lent("shut/large"),
        ]);
        let found = read_disk(other);
        for folder in ["node_modules", "node_modules/@own"].map(Path::new) {
            assert!(matches!(found[folder], Thing::Folder(_)));
            expected.insert(folder.into(), found[folder].clone());
        }
        assert_eq!(found, expected);
    });
}

/// `None` if git is not installed.
#[expect(clippy::disallowed_methods, reason = "git is the judge")]
fn git(folder: &Path, words: &str) -> Option<String> {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(folder);
    git.args(["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "maintenance.auto=0"]);
    let output = match git.args(words.split(' ')).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            eprintln!("skipped: no git");
            return None;
        }
        output => output.unwrap(),
    };
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The repository is `main`, in the root.
fn repository() -> Option<Scratch> {
    let scratch = Scratch::with(&model([("main/a", file("1"))]));
    for words in ["init", "add a", "commit -m first", "tag packed", "pack-refs --all", "branch x/y"]
    {
        git(&scratch.root.join("main"), words)?;
    }
    Some(scratch)
}

fn lend_git(original: &Path, copy: &Path) {
    lend(original, copy, &[(".git".into(), Omission::Git { head: String::new() })]).unwrap();
}

fn assert_git_works_in_the_copy_alone(Scratch { root, other, .. }: &Scratch, original: &Path) {
    let (before, log) = (read_disk(root), git(original, "log --all --decorate"));
    lend_git(original, other);
    fs::write(other.join("a"), "2").unwrap();
    assert_eq!(git(other, "log --all --decorate"), log);
    assert_eq!(git(other, "status --short").unwrap(), " M a\n");
    for words in ["commit -am second", "reset --hard packed", "branch -D x/y", "gc --prune=now"] {
        git(other, words);
    }
    assert_eq!(fs::read(other.join("a")).unwrap(), b"1");
    assert_eq!(read_disk(root), before);
}

#[test]
fn a_lent_repository_has_no_hooks_and_no_way_back_to_the_original() {
    let Some(scratch) = repository() else { return };
    let main = scratch.root.join("main");
    let refusal = Thing::File("#!/bin/sh\nexit 1\n".into(), 0o755);
    fs::create_dir_all(main.join(".git/hooks")).unwrap();
    write_disk(&main.join(".git/hooks"), &model([("pre-commit", refusal)]));
    write_disk(&main.join(".git"), &model([("more", file("[core]\nhooksPath = /\n"))]));
    let path = main.display();
    let config = fs::read_to_string(main.join(".git/config")).unwrap()
        + &format!("[core] WorkTree = \\\n{path}\n\thooksPath = {path}/.git/hooks\n")
        + &format!("[include]\npath = {path}/.git/more\n[remote \"self\"]\nurl = {path}\n")
        + "[remote \"origin\"]\nurl = ../elsewhere\n";
    fs::write(main.join(".git/config"), config).unwrap();

    assert_git_works_in_the_copy_alone(&scratch, &main);
    let config = git(&scratch.other, "config --list").unwrap();
    assert!(config.contains("../elsewhere") && !config.contains(&path.to_string()), "{config}");
}

#[test]
fn a_linked_worktree_is_lent_as_a_repository_of_its_own() {
    let Some(scratch) = repository() else { return };
    git(&scratch.root.join("main"), "worktree add ../linked");
    assert_git_works_in_the_copy_alone(&scratch, &scratch.root.join("linked"));
}

#[test]
fn a_pointer_is_followed_inside_the_original_as_a_submodule_has_it() {
    let Some(scratch) = repository() else { return };
    let main = scratch.root.join("main");
    fs::rename(main.join(".git"), main.join("module")).unwrap();
    fs::write(main.join(".git"), "gitdir: module\n").unwrap();
    git(&main, "config core.worktree ..");
    assert_git_works_in_the_copy_alone(&scratch, &main);
}

#[test]
fn a_pointer_to_another_repository_is_not_followed() {
    let Some(scratch) = repository() else { return };
    git(&scratch.root.join("main"), "worktree add ../linked");
    let original = scratch.root.join("original");
    fs::create_dir(&original).unwrap();
    for target in ["../main/.git", "../main/.git/worktrees/linked", "nowhere"] {
        fs::write(original.join(".git"), format!("gitdir: {target}\n")).unwrap();
        lend_git(&original, &scratch.other);
        assert_eq!(read_disk(&scratch.other), Model::new());
    }
}
