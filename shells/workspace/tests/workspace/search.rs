use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use flynn_workspace::FileTool::{Glob, Grep, Ls};
use serde_json::json;

use crate::project::{Project, assert_has};

fn glob(project: &Project, pattern: &str) -> String {
    project.ok(Glob, json!({"pattern": pattern})).replace('\n', " ")
}

#[test]
fn globs_select_by_name_in_path_order() {
    let project = Project::new();
    project.put_all("z.rs a.md src/lib.rs src/deep/b.rs src/c.py .github/ci.rs .git/x.rs", "");
    for (pattern, found) in [
        ("*.rs", ".github/ci.rs src/deep/b.rs src/lib.rs z.rs"),
        ("./*.rs", "z.rs"),
        ("src/*", "src/c.py src/deep/ src/lib.rs"),
        ("src/**/*.{rs,py}", "src/c.py src/deep/b.rs src/lib.rs"),
        ("*/*/b.rs", "src/deep/b.rs"),
        ("src/lib.rs", "src/lib.rs"),
        ("deep/", "src/deep/"),
        ("*.go", "[No files match.]"),
    ] {
        assert_eq!(glob(&project, pattern), found, "{pattern}");
    }
    project.refused(Glob, json!({"pattern": "lib/*.rs"}), "Cannot search lib: it does not exist");
}

#[test]
fn ignore_files_apply_without_a_repository_and_from_above_the_path() {
    let project = Project::with(".gitignore", "\u{feff}*.log\r\n/build/\r\n");
    project.put("src/.gitignore", "!keep.log\n");
    project.put_all("a.log build/b.log src/build/c.txt src/keep.log src/x/d.log", "hit");
    let found = "src/build/c.txt:1:hit\nsrc/keep.log:1:hit";
    assert_eq!(project.ok(Grep, json!({"pattern": "hit"})), found);
    assert_eq!(project.ok(Grep, json!({"pattern": "hit", "path": "src"})), found);
    assert_has(&glob(&project, "a.log"), ".gitignore excludes");
    assert_eq!(project.ok(Grep, json!({"pattern": "hit", "path": "build"})), "build/b.log:1:hit");
    assert_eq!(project.ok(Grep, json!({"pattern": "hit", "path": "a.log"})), "a.log:1:hit");
}

#[test]
fn ignore_rules_reach_as_far_as_their_repository() {
    let project = Project::with("../.gitignore", "a.txt");
    project.put_all("a.txt b.txt vendor/.git vendor/a.txt", "");
    assert_eq!(glob(&project, "*.txt"), "a.txt b.txt vendor/a.txt");
    project.put("../.git/info/exclude", "b.txt");
    assert_eq!(glob(&project, "*.txt"), "vendor/a.txt");
}

#[test]
fn walks_follow_no_link_and_open_no_fifo() {
    let project = Project::with("a.txt", "a secret?");
    project.put("../outside/secret.txt", "a.txt\nsecret");
    project.link("file", "../outside/secret.txt");
    project.link("folder", "../outside");
    project.link(".gitignore", "../outside/secret.txt");
    project.fifo("sub/.gitignore");
    assert_eq!(project.ok(Grep, json!({"pattern": "secret"})), "a.txt:1:a secret?");
    assert_eq!(glob(&project, "*/*"), "sub/.gitignore");
    assert_eq!(glob(&project, "f*"), "file folder");
}

#[test]
fn grep_has_case_context_and_name_options() {
    let project = Project::with("a.py", "1\nHit\n3\n4\n5\nhit\n");
    project.put("b.rs", "hit");
    assert_eq!(
        project.ok(Grep, json!({"pattern": "hit", "ignore_case": true, "context": 1})),
        "a.py-1-1\na.py:2:Hit\na.py-3-3\n--\na.py-5-5\na.py:6:hit\n--\nb.rs:1:hit"
    );
    for (glob, found) in
        [("*.rs", "b.rs:1:hit"), ("!*.rs", "a.py:6:hit"), ("*.c", "[No files match.]")]
    {
        assert_eq!(project.ok(Grep, json!({"pattern": "hit", "glob": glob})), found);
    }
    assert_eq!(project.ok(Grep, json!({"pattern": "miss"})), "[No matches.]");
}

#[test]
fn anchors_work_with_either_line_end_and_a_mark() {
    let project = Project::with("a", "\u{feff}one\r\n\r\ntwo\n\none\n");
    for (pattern, found) in [
        ("^one$", "a:1:one\na:5:one"),
        (r"^\w+e$", "a:1:one\na:5:one"),
        ("^$", "a:2:\na:4:"),
        (r"^\s*$", "a:2:\na:4:"),
    ] {
        assert_eq!(project.ok(Grep, json!({"pattern": pattern})), found, "{pattern}");
    }
}

#[test]
fn grep_shows_the_match_in_a_3_mb_line_and_names_what_it_skipped() {
    let project = Project::with("min.js", format!("{0}needle{0}", "x".repeat(1_500_000)));
    project.put("program", b"needle\n\0needle");
    project.put("torn.log", "filler\n".repeat(2000) + "needle\n\0needle");
    let found = project.ok(Grep, json!({"pattern": "needle"}));
    assert_has(&found, &format!("min.js:1:[1499900 bytes]…{}needle", "x".repeat(100)));
    assert_has(&found, "more bytes]\ntorn.log:2001:needle\n[Binary, so not searched");
    assert_has(&found, "): program.]\n[Searched only up to a NUL byte or a huge line: torn.log.]");
}

#[test]
fn long_results_are_the_same_first_part_every_time() {
    let project = Project::new();
    let names: Vec<_> = (0..600).map(|number| format!("{number:099}")).collect();
    names.iter().for_each(|name| project.put(name, "hit"));

    for (tool, arguments) in [(Glob, json!({"pattern": "*"})), (Ls, json!({}))] {
        let expected = names[..300].join("\n") + "\n[300 more not shown.";
        assert!(project.ok(tool, arguments).starts_with(&expected));
    }
    let lines = names[..283].join(":1:hit\n");
    let expected = format!("{lines}:1:hit\n[More matches are not shown, from {} on.", names[283]);
    for _ in 0..5 {
        assert!(project.ok(Grep, json!({"pattern": "hit"})).starts_with(&expected));
    }
}

#[test]
fn a_page_cut_from_many_folders_has_the_earliest_paths() {
    let project = Project::new();
    let paths: Vec<_> = (0..400).map(|at| format!("{}/{}/{at:03}", at / 50, at / 5 % 10)).collect();
    paths.iter().for_each(|path| project.put(path, "x".repeat(189)));
    let found = project.ok(Grep, json!({"pattern": "x"}));
    let shown: Vec<_> = found.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    assert_eq!(shown, paths[..150]);
    assert_has(&found, "not shown, from 3/0/150 on");
}

#[test]
fn what_may_not_be_read_is_named() {
    let project = Project::new();
    project.put_all("closed/a locked", "hit");
    project.chmod("closed", 0);
    project.chmod("locked", 0);
    let is_privileged = std::fs::read(project.path("locked")).is_ok();
    let found = project.ok(Grep, json!({"pattern": "hit"}));
    project.chmod("closed", 0o700);
    if is_privileged {
        assert_eq!(found, "closed/a:1:hit\nlocked:1:hit");
    } else {
        assert_eq!(found, "[No matches.]\n[Could not be read: closed, locked.]");
    }
}

#[test]
fn ls_shows_every_kind_of_entry_on_a_line_of_its_own() {
    let project = Project::with(".gitignore", "build");
    project.put("build/a", "");
    project.put("two\nlines", "");
    project.put(OsStr::from_bytes(b"caf\xE9"), "");
    project.link("link", "build");
    project.fifo("pipe");
    assert_eq!(
        project.ok(Ls, json!({})),
        ".gitignore\nbuild/\ncaf\\xe9\nlink -> build\npipe (not a regular file)\ntwo\\nlines"
    );
}
