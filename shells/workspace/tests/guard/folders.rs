//! The git folders outside a workspace.

use flynn_workspace::{Guard, git_folders};

use crate::repository::Repository;

const SETUP: &str = "mkdir part ../forged; git worktree add -q ../tree; git clone -q . ../lib; \
    git submodule -q add ../lib sub";

#[test]
fn a_folder_counts_only_if_it_points_back() {
    let Some(it) = Repository::new(SETUP) else { return };
    let folders = |workspace| git_folders(&it.all.join(workspace));
    assert!(folders("root").is_empty());
    assert_eq!(folders("root/part"), [it.root.join(".git")]);
    assert_eq!(folders("tree"), [it.root.join(".git")]);
    assert_eq!(folders("root/sub"), [it.root.join(".git/modules/sub")]);
    for forgery in [
        "echo 'gitdir: ../root/.git' > .git",
        "echo 'gitdir: ../root/.git/worktrees/tree' > .git",
        "echo 'gitdir: ../root/.git/modules/sub' > .git",
        "mkdir -p worktrees/x; echo $PWD/.git > worktrees/x/gitdir; echo 'gitdir: worktrees/x' > .git",
        "ln -sf ../root/.git .git",
        "rm .git; ln -s ../tree/.git .git",
    ] {
        it.sh(&format!("cd ../forged; {forgery}"));
        assert!(folders("forged").is_empty(), "{forgery}");
    }
}

#[test]
fn the_home_folder_s_repository_does_not_count() {
    let Some(it) = Repository::new("mkdir part") else { return };
    // Only another process can be given another home.
    if let Some(workspace) = std::env::var_os("FLYNN_TEST_WORKSPACE") {
        return assert!(git_folders(workspace.as_ref()).is_empty());
    }
    let tests = std::env::current_exe().unwrap();
    let output = it.sh(&format!(
        "HOME=$PWD FLYNN_TEST_WORKSPACE=$PWD/part '{}' the_home_folder",
        tests.display()
    ));
    assert!(output.contains("1 passed"), "{output}");
}

#[test]
fn those_folders_are_guarded() {
    for workspace in ["../tree", "part", "sub"] {
        let Some(mut it) = Repository::new(SETUP) else { return };
        it.guard = Guard::new(&it.root.join(workspace).canonicalize().unwrap(), None);
        let commit = format!("cd {workspace}; git commit -q --allow-empty -m x");
        assert_eq!(it.guarded(&commit), "");
        it.guarded(&format!(
            "cd {workspace}; cp $MARK $(git rev-parse --git-path hooks)/pre-commit"
        ));
        assert!(!it.leaves_mark(&commit), "{workspace}");
    }
}
