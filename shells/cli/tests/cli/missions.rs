//! The runs that this project's goldens are recorded from. Each must play as it went.
//! `FLYNN_RECORD=NAME,NAME` (or `all`) records them again, into `golden/missions`.

use std::path::{Path, PathBuf};

use flynn_fake::Turn;
use rustix::process::Signal;
use serde_json::json;

use crate::scene::{Ran, Scene, bash, eventually, signal};

const CHECK: [&str; 2] = ["--verify", "sh test.sh"];

fn project(turns: impl IntoIterator<Item = Turn>) -> Scene {
    let scene = Scene::script(turns);
    scene.write("add.sh", "add() { echo $(($1 - $2)); }\n");
    scene.write("test.sh", ". ./add.sh\n[ \"$(add 2 3)\" = 5 ]\n");
    scene
}

fn fix_it(scene: &Scene, flags: &[&str]) -> Ran {
    scene.run(&[&["goal", "Make the test pass.", "--json"], flags].concat())
}

fn read(path: &str) -> Turn {
    Turn::call("read", json!({"path": path}))
}

fn edit(old: &str, new: &str) -> Turn {
    Turn::call("edit", json!({"path": "add.sh", "old_text": old, "new_text": new}))
}

fn fix() -> Turn {
    edit("$1 - $2", "$1 + $2")
}

fn done() -> Turn {
    Turn::text("Fixed.")
}

#[track_caller]
fn keep(scene: &Scene, run: &Ran, name: &str) {
    let wanted = std::env::var("FLYNN_RECORD").unwrap_or_default();
    let folder = match wanted == "all" || wanted.split(',').any(|it| it == name) {
        true => Path::new(env!("CARGO_MANIFEST_DIR")).join("../../golden/missions"),
        false => scene.root.join("goldens"),
    };
    let golden = |args: &[&str]| {
        scene
            .run(&[&["golden", "--json", "--dir", folder.to_str().unwrap()], args].concat())
            .exits(0)
            .json()
    };
    let added = golden(&["add", &run.id(), "--name", name, "--replace", "--files", "whole"]);
    assert_eq!(added["differs"], false);
    assert_eq!(golden(&["check", name])["goldens"][0]["verdict"], "passed");
}

/// Waits for a command to say that it has started, and gives its temp folder.
fn started(scene: &Scene) -> PathBuf {
    let temps = || std::fs::read_dir(scene.root.join("tmp")).unwrap().flatten().map(|it| it.path());
    let find = || temps().find(|temp| temp.join("started").exists());
    eventually("it started", || find().is_some());
    find().unwrap()
}

/// Runs the turns to the exit code.
#[track_caller]
fn mission(name: &str, turns: impl IntoIterator<Item = Turn>, flags: &[&str], code: i32) {
    let scene = project(turns);
    keep(&scene, &fix_it(&scene, flags).exits(code), name);
}

#[test]
fn checks() {
    let look =
        Turn::calls([("read", json!({"path": "add.sh"})), ("grep", json!({"pattern": "add"}))]);
    mission("fix-verified", [bash("sh test.sh"), look, fix(), done()], &CHECK, 0);
    mission("check-sent-back", [edit("-", "*"), done(), edit("*", "+"), done()], &CHECK, 0);
    mission("check-never-passes", [done(), done(), done(), done()], &CHECK, 3);
}

#[test]
fn faults() {
    let limited = Turn::error(429, "rate_limit_error", "Slow down").header("retry-after", "1");
    let cut = Turn::text("I will look at the file first.").cut_after(300);
    mission("retries", [limited, cut, read("add.sh"), Turn::text("It subtracts.")], &[], 0);
    mission("bad-key", [Turn::error(401, "authentication_error", "Bad key")], &[], 1);
    mission("no-usage", [Turn::text("It subtracts.").no_usage()], &[], 0);
    let half = Turn::raw_call("write", r#"{"path":"add.sh","content":"add() {"#).truncated();
    mission(
        "cut-off",
        [half, Turn::text("The bug is").truncated(), Turn::text(" a minus.")],
        &[],
        0,
    );

    let refused = Turn::error(400, "invalid_request_error", "Could not process image");
    let scene = project([read("shot.png"), refused, Turn::text("I cannot see it.")]);
    scene.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01");
    keep(&scene, &fix_it(&scene, &[]).exits(0), "image-refused");
}

#[test]
fn authority() {
    let outside = Turn::call("write", json!({"path": "../add.sh", "content": "fixed"}));
    let nonsense = Turn::calls([("deploy", json!({})), ("read", json!({"file": "add.sh"}))]);
    mission("denied-outside", [outside, nonsense, fix(), done()], &CHECK, 0);
    let turns = [read("add.sh"), fix(), Turn::text("I may only read.")];
    mission("read-only", turns, &["--autonomy", "read-only"], 0);
}

#[test]
fn limits() {
    mission("turn-limit", [read("add.sh"), read("test.sh")], &["--max-turns", "2"], 4);
    mission("loop", vec![read("missing.sh"); 8], &[], 1);
    let slow = Turn::call("bash", json!({"command": "sleep 60", "timeout": 0.2}));
    mission("timeout", [slow, Turn::text("It hangs.")], &[], 0);
    let long = [read("add.sh").usage(4_000, 15_000), fix().usage(19_000, 15_000), done()];
    mission("costly", long, &CHECK, 0);

    let scene = project([read("add.sh").usage(1_500, 9_000), fix(), done()]);
    let run = fix_it(&scene, &[CHECK, ["--max-tokens", "20000"]].concat()).exits(4);
    scene.run(&["resume", &run.id(), "--max-tokens", "100000"]).exits(0);
    keep(&scene, &run, "ceiling-raised");
}

#[test]
fn stops() {
    for (name, how) in [("cancel", Signal::INT), ("crash", Signal::KILL)] {
        let scene = project([bash(": > $TMPDIR/started; sleep 60"), fix(), done()]);
        let child = scene.spawn(&[&["goal", "Make the test pass."], &CHECK[..]].concat());
        started(&scene);
        signal(&child, how);
        Ran::wait(child);
        keep(&scene, &scene.run(&["resume", "--last", "--json"]).exits(0), name);
    }
}

#[test]
fn time_travel() {
    let rewind = Turn::call("rewind", json!({"note": "The test is right."}));
    mission(
        "rewind",
        [Turn::call("checkpoint", json!({})), read("test.sh"), rewind, fix(), done()],
        &CHECK,
        0,
    );

    let scene = project([read("add.sh"), edit("-", "*"), done(), fix(), done()]);
    let run = fix_it(&scene, &[]).exits(0);
    let fork = ["fork", &run.id(), "--at", &run.ends("tool")[0], "Add them.", "--json"];
    keep(&scene, &scene.run(&[&fork[..], &CHECK].concat()).exits(0), "fork");

    let scene = project([edit("-", "*"), done(), read("add.sh"), fix(), done()]);
    let run = fix_it(&scene, &[]).exits(0);
    scene.run(&["undo", &run.id(), "--yes"]).exits(0);
    scene.write("NOTES", "Sums only.\n");
    scene.run(&["resume", &run.id(), "Add them."]).exits(0);
    keep(&scene, &run, "undo-and-resume");
}

#[test]
fn approvals() {
    let scene = project([fix(), bash("sh test.sh"), bash("sh test.sh"), bash("git push"), done()]);
    let run = fix_it(&scene, &["--autonomy", "edit"]).exits(5);
    scene.run(&["approve", &run.id(), "--for", "run"]).exits(5);
    scene.run(&["deny", &run.id()]).exits(0);
    keep(&scene, &run, "approvals");

    let asking = json!({"command": ": > ../shared/a", "allow": ["write:../shared"]});
    let scene = project([bash(": > ../shared/a"), Turn::call("bash", asking), done()]);
    scene.write("../shared/kept", "");
    let run = fix_it(&scene, &[]).exits(5);
    scene.run(&["approve", &run.id()]).exits(0);
    keep(&scene, &run, "grant-once");

    let turns = [bash("ls | head -1"), bash("ls && rm add.sh"), bash("git -C . stash"), done()];
    let rules = ["--allow", "command:ls", "--allow", "command:head", "--deny", "command:git stash"];
    mission(
        "rules",
        turns,
        &[&rules[..], &["--autonomy", "ask", "--on-approval", "deny"]].concat(),
        0,
    );
}

#[test]
fn steering() {
    let wait =
        json!({"command": ": > $TMPDIR/started; until [ -e $TMPDIR/go ]; do sleep 0.01; done"});
    let scene =
        project([Turn::calls([("bash", wait), ("bash", json!({"command": "rm add.sh"}))]), done()]);
    let child = scene.spawn(&["goal", "Make the test pass.", "--json"]);
    let temp = started(&scene);
    scene.run(&["steer", "--last", "Keep add.sh."]).exits(0);
    std::fs::write(temp.join("go"), "").unwrap();
    keep(&scene, &Ran::wait(child).exits(0), "steer");
}
