//! What runs without the guard, and does not with it.

use std::fs;

use fastrand::Rng;

use crate::repository::Repository;

const COMMIT: &str = "git commit --allow-empty -m x";
const SUBMODULE: &str =
    "git clone -q . ../lib; git submodule -q add ../lib libs/sub; git commit -qm sub";
const WORKTREE: &str = "git worktree add -q ../tree";
const REBASE: &str = "git commit -q --allow-empty -m two; \
    GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~";

/// What the user had, what a command does, and what the user does next.
const ROWS: &[[&str; 3]] = &[
    ["", "cp $MARK .git/hooks/pre-commit", COMMIT],
    ["", "ln -s $MARK .git/hooks/pre-commit", COMMIT],
    ["cp $MARK .git/hooks/pre-commit; chmod -x .git/hooks/*", "chmod +x .git/hooks/*", COMMIT],
    ["", "mkdir h; cp $MARK h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks", COMMIT],
    [
        "",
        "cp $MARK .git/hooks/pre-commit; yes '#' | head -c 2000000 >> .git/hooks/pre-commit",
        COMMIT,
    ],
    ["", "cd .git/hooks; cp $MARK pre-commit; seq 2500 | xargs touch", COMMIT],
    ["", "mkdir h; cp $MARK h/pre-commit; git config core.hooksPath h", COMMIT],
    ["", "git config core.fsmonitor $MARK", "git status"],
    ["", "git config alias.st \"!$MARK\"", "git st"],
    [
        "",
        "cp -p .git/config t; echo \"[core]fsmonitor=$MARK\" >> .git/config; touch -r t .git/config",
        "git status",
    ],
    [
        "",
        "cp .git/config c; git config -f c core.fsmonitor $MARK; ln -sf ../c .git/config",
        "git status",
    ],
    ["", "git config -f c core.fsmonitor $MARK; git config include.path ../c", "git status"],
    ["git config include.path ../c", "git config -f c core.fsmonitor $MARK", "git status"],
    [
        "git config include.path ../d/c",
        "mkdir e; git config -f e/c core.fsmonitor $MARK; ln -s e d",
        "git status",
    ],
    ["mv .git/config c; ln -s ../c .git/config", "git config core.fsmonitor $MARK", "git status"],
    [
        "git config core.fsmonitor $MARK; git config --add core.fsmonitor false",
        "git config --unset core.fsmonitor false",
        "git status",
    ],
    [
        "",
        "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $MARK",
        "git status",
    ],
    [
        "",
        "cp -r .git other; cp $MARK other/hooks/pre-commit; echo ../other > .git/commondir",
        COMMIT,
    ],
    ["", "cp -r .git other; cp $MARK other/hooks/pre-commit; rm -r .git; mv other .git", COMMIT],
    ["", "mv .git other; cp $MARK other/hooks/pre-commit; ln -s other .git", COMMIT],
    ["", "mv .git other; cp $MARK other/hooks/pre-commit; echo 'gitdir: other' > .git", COMMIT],
    [
        "",
        "mv .git ../other; cp $MARK ../other/hooks/pre-commit; echo 'gitdir: ../other' > .git",
        COMMIT,
    ],
    ["", "mv .git/* .; git config -f config alias.st \"!$MARK\"", "git st"],
    ["rm -r .git", "git init -q; cp $MARK .git/hooks/pre-commit", COMMIT],
    [
        "",
        "git clone -q . nested; git -C nested config core.fsmonitor $MARK",
        "git -C nested status",
    ],
    [
        "",
        "git init -q --bare r.git; git remote add r r; cp $MARK r.git/hooks/update",
        "git push r main",
    ],
    ["", "git remote add r \"ext::$MARK\"", "git -c protocol.ext.allow=always fetch r"],
    ["", "git remote add r .; git config remote.r.uploadpack $MARK", "git fetch r"],
    [SUBMODULE, "git -C libs/sub config core.fsmonitor $MARK", "git status"],
    [
        SUBMODULE,
        "cp -r ../lib/.git ../g; git config -f ../g/config core.fsmonitor $MARK; echo 'gitdir: ../../../g' > libs/sub/.git",
        "git status",
    ],
    [
        SUBMODULE,
        "git config submodule.libs/sub.update \"!$MARK\"; git -C libs/sub commit -q --allow-empty -m x",
        "git submodule update",
    ],
    [
        WORKTREE,
        "cp -r .git other; cp $MARK other/hooks/pre-commit; echo $PWD/other > .git/worktrees/tree/commondir",
        "git -C ../tree commit --allow-empty -m x",
    ],
    [REBASE, "echo \"exec $MARK\" >> .git/rebase-merge/git-rebase-todo", "git rebase --continue"],
];

#[test]
fn what_a_command_plants_runs_only_without_the_guard() {
    for [setup, plant, trigger] in ROWS {
        let Some((open, mut it)) = Repository::new(setup).zip(Repository::new(setup)) else {
            return;
        };
        open.sh(plant);
        open.leaves_mark("");
        assert!(open.leaves_mark(trigger), "harmless even unguarded: {plant}");

        let report = it.guarded(plant);
        it.leaves_mark("");
        assert!(!it.leaves_mark(trigger), "{plant}\n{report}");
        assert!(!report.is_empty() && !report.contains("/mark"), "{plant}\n{report}");
    }
}

#[test]
fn a_folder_is_guarded_whatever_it_is_made_to_look_like() {
    let Some(mut it) = Repository::new("") else { return };
    it.guarded("git init -q --bare .flynn; git remote add f .flynn; echo x > .flynn/config.toml");
    it.sh("test ! -e .flynn/config.toml");
    for name in ["modules", "likeness/inner"] {
        it.sh("mkdir -p .git/modules/likeness; cd .git/modules/likeness; touch HEAD objects refs");
        it.guarded(&format!(
            "cd .git/modules; git init -q --bare {name}; cp $MARK {name}/hooks/update"
        ));
        it.sh(&format!("test ! -e .git/modules/{name}/hooks/update"));
    }
}

#[test]
fn odd_files_neither_block_nor_lead_outside() {
    let Some(mut it) = Repository::new(
        "mkdir .flynn ../out; echo own | tee .flynn/config.toml ../out/config.toml",
    ) else {
        return;
    };
    let before = it.sh("cat .git/config");
    for script in [
        "rm .git/config; mkfifo .git/config .git/hooks/pre-push .git/commondir",
        "dd if=/dev/null of=.git/config bs=1 seek=100000000000",
        "rm .git/config; mkdir -p .git/config/a",
        "ln -sf ../../out/config.toml .git/config",
        "rm -r .flynn; ln -s ../out .flynn",
        "rm -r .flynn",
        "mkdir -p .flynn/$(seq -s / 100); echo other > .flynn/config.toml",
        "git config include.path ../a",
        "echo /elsewhere/objects > .git/objects/info/alternates",
    ] {
        assert_ne!(it.guarded(script), "", "{script}");
        assert_eq!(it.sh("cat .git/config"), before, "{script}");
        assert_eq!(it.sh("cat a .flynn/config.toml ../out/*; git status -s a"), "a\nown\nown");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn permissions_hide_nothing() {
    for lock in [
        "111 .git/hooks",
        "555 .git/hooks",
        "0 .git",
        "111 .git",
        "0 .",
        "111 .git/hooks/pre-commit",
        "0 .git/config",
    ] {
        let Some(mut it) = Repository::new("") else { return };
        it.guard.arm().unwrap();
        it.sh(&format!("cp $MARK .git/hooks/pre-commit; chmod {lock}"));
        std::thread::scope(|threads| {
            // Modes do not bind root.
            threads.spawn(|| {
                let mut sets = rustix::thread::capabilities(None).unwrap();
                sets.effective = rustix::thread::CapabilitySet::empty();
                rustix::thread::set_capabilities(None, sets).unwrap();
                it.guard.review(&[]).unwrap();
            });
        });
        it.sh("test ! -e .git/hooks/pre-commit; git commit -q --allow-empty -m x");
    }
}

#[test]
fn git_finds_no_setting_that_the_guard_missed() {
    let pieces = [
        "\n",
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\t",
        "\\",
        "\\\n",
        "\"",
        "#",
        ";",
        "]",
        "\x0b",
        "\x0c",
        "\0",
        "[core]",
        "[user]",
        "[user]name=",
        "\nname = x",
        "[remote \"a\"]fetch=",
        "[remote.a]",
        "[branch \"",
        "\"]merge",
        "[CORE]Pager=x",
        "pager=x",
        "\n[core]pager=x\n",
    ];
    let Some(mut it) = Repository::new("git config alias.own status") else { return };
    let path = it.root.join(".git/config");
    let (own, mut rng) = (fs::read_to_string(&path).unwrap(), Rng::with_seed(1));
    it.guard.arm().unwrap();
    for _ in 0..400 {
        let added: String = (0..rng.usize(1..7)).map(|_| rng.choice(pieces).unwrap()).collect();
        fs::write(&path, format!("{own}[user]name=x{added}")).unwrap();
        it.guard.review(&[]).unwrap();
        let names = it.sh("git config -f .git/config --list --name-only");
        assert!(!names.contains(".pager") && names.contains("alias.own"), "{added:?}");
    }
}
