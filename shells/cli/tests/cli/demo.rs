//! `flynn demo`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::scene::{Ran, Scene, with_file_size_limit};

/// A temp folder whose name a shell would split.
const TEMP: &str = "Ann's $tmp files";

/// A PATH with only a shell, and a user whose own settings would stop any run that read them.
fn scene() -> Scene {
    let scene = Scene::script([]);
    for folder in ["bin", TEMP, ".git"] {
        fs::create_dir(scene.root.join(folder)).unwrap();
    }
    symlink("/bin/sh", scene.root.join("bin/sh")).unwrap();
    scene.config("not = [toml");
    for file in ["../AGENTS.md", "../home/flynn/AGENTS.md", "../home/flynn/prompts/system.md"] {
        scene.write(file, b"\xff");
    }
    scene
}

fn in_scene(scene: &Scene, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(scene.path("")).env_clear().env("PATH", scene.root.join("bin"));
    command.env("HOME", scene.root.join("home")).env("FLYNN_HOME", scene.root.join("home/flynn"));
    command.env("TMPDIR", scene.root.join(TEMP));
    command
}

fn demo(scene: &Scene) -> Command {
    let mut command = in_scene(scene, env!("CARGO_BIN_EXE_flynn"));
    command.arg("demo");
    command
}

fn members(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn tree(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let with_contents = |path: PathBuf| {
        let below = if path.is_dir() { tree(&path) } else { Vec::new() };
        [(path.clone(), fs::read(path).unwrap_or_default())].into_iter().chain(below)
    };
    members(folder).into_iter().flat_map(with_contents).collect()
}

#[test]
fn the_whole_story_is_told_in_order_on_stdout() {
    let scene = scene();
    let ran = Ran::of(&mut demo(&scene)).exits(0);
    assert_eq!(ran.stderr, "");
    assert!(!ran.stdout.contains("warning"), "{}", ran.stdout);
    let mut rest = &*ran.stdout;
    for words in [
        "The model is a recording",
        "FAIL  1900",
        "$ flynn goal",
        "host:recording",
        "refused:",
        "\nverified:",
        "../installed/leap.sh:",
        "$ flynn spine verify --last\nverified:",
        "NOT VERIFIED: record.root_mismatch",
        "$ flynn fork",
        "FAIL 2000",
        "\ncheck_failed:",
        "$ flynn bisect",
        "+        *00) return 1",
        "$ flynn undo",
        "FAIL  1900",
        "rm -rf",
        "ANTHROPIC_API_KEY",
    ] {
        let found = rest.split_once(words);
        rest = found.unwrap_or_else(|| panic!("no `{words}` in its place:\n{}", ran.stdout)).1;
    }
    let story = ran.stdout.split("Try next").next().unwrap();
    for line in story.lines().filter(|line| !line.contains("flynn-demo-")) {
        assert!(line.chars().count() <= 80, "too wide: {line}");
    }
}

#[test]
fn it_leaves_one_private_folder_and_nothing_else() {
    let scene = scene();
    let theirs = || [tree(&scene.root.join("home")), tree(&scene.path(""))];
    let before = theirs();
    Ran::of(demo(&scene).arg("--data-dir").arg(scene.root.join("home/other"))).exits(0);
    assert_eq!(theirs(), before);
    let left = members(&scene.root.join(TEMP));
    assert_eq!(left.len(), 1, "{left:?}");
    assert_eq!(left[0].metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn the_closing_commands_work_when_pasted() {
    let scene = scene();
    let home = tree(&scene.root.join("home"));
    let ran = Ran::of(&mut demo(&scene)).exits(0);
    let closing = ran.stdout.split_once("Try next").unwrap().1;
    let blocks: Vec<_> = closing.split("\n\n").filter(|it| it.starts_with("  ")).collect();
    let paste = |script: &str| {
        let mut shell = in_scene(&scene, "/bin/sh");
        Ran::of(shell.env("PATH", "/usr/bin:/bin").args(["-ec", script])).exits(0)
    };

    let tried = paste(&format!("{}\n/bin/sh test.sh", blocks[0]));
    assert!(tried.stdout.contains("└─ fork at"), "{}", tried.stdout);
    assert!(tried.stdout.ends_with("ok    1900 is a common year\n"), "{}", tried.stdout);
    paste(blocks[1]);
    assert!(members(&scene.root.join(TEMP)).is_empty());
    assert_eq!(tree(&scene.root.join("home")), home);
}

#[test]
fn json_is_one_object_that_agrees_with_the_store() {
    let scene = scene();
    let ran = Ran::of(demo(&scene).arg("--json").env("PATH", "")).exits(0);
    assert_eq!((ran.lines().len(), &*ran.stderr), (1, ""));
    let result = ran.json();
    assert_eq!(result["ok"], true);
    let chapters = result["chapters"].as_array().unwrap();
    assert!(chapters.iter().all(|it| it["ok"] == true));
    assert_eq!(
        chapters.iter().map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>(),
        ["project", "goal", "refusal", "record", "tampering", "fork", "bisect", "undo"]
    );

    let home = format!("{}/home", result["folder"].as_str().unwrap());
    for (field, status) in [("run", "verified"), ("fork", "check_failed")] {
        let id = result[field].as_str().unwrap();
        let run = scene.run(&["status", id, "--json", "--data-dir", &home]).exits(0).json();
        assert_eq!((&run["status"], &run["model"]), (&status.into(), &"host:recording".into()));
    }
}

#[test]
fn a_chapter_that_goes_wrong_ends_the_demo() {
    let scene = scene();
    let mut on_a_full_disk = with_file_size_limit(demo(&scene).arg("--json"), 32 << 10);
    let result =
        Ran::of(&mut on_a_full_disk).exits(1).says("chapter 2 of the demo went wrong").json();
    assert_eq!((&result["ok"], &result["chapters"][1]["ok"]), (&false.into(), &false.into()));
    assert_eq!(result["chapters"].as_array().unwrap().len(), 2);
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    let scene = scene();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Ran::of(demo(&scene).stdout(writer)).exits(0).stderr, "");
}

#[test]
fn a_sandbox_that_cannot_start_is_refused_with_nothing_left() {
    let scene = scene();
    // A project inside flynn's own folder cannot be confined.
    let ran = Ran::of(demo(&scene).env("FLYNN_HOME", scene.root.join(TEMP))).exits(2);
    assert_eq!(ran.stdout, "");
    assert!(members(&scene.root.join(TEMP)).is_empty());
}
