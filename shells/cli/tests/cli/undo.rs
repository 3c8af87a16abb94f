use std::fs;

use flynn_fake::{Fake, Protocol, Turn};
use serde_json::{Value, json};

use crate::scene::{Ran, Scene, bash, eventually};

const NINE_LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

pub fn commands(commands: &[&str]) -> Scene {
    let more = (0..4).map(|_| Turn::text("Done."));
    Scene::script(commands.iter().map(|command| bash(command)).chain(more))
}

fn undo(scene: &Scene, flags: &[&str]) -> Ran {
    scene.run(&[&["undo", "--last", "--yes"], flags].concat())
}

fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap()).collect()
}

#[test]
fn what_commands_did_is_previewed_taken_back_and_redone_without_git() {
    let scene = commands(&[
        "sed -i s/1/one/ text; chmod 700 run; rm -r notes empty link",
        "mv .env moved; mkdir -p new/deep",
    ]);
    scene.write("text", NINE_LINES);
    scene.sh("echo x > run; mkdir notes empty; printf '\\0\\377' > notes/binary; ln -s text link; echo KEY=1 > .env");
    let start = scene.files();
    scene.goal(&[]).exits(0).says("text (modified)").says("flynn undo");
    let end = scene.files();

    scene.run(&["undo", "--last"]).exits(2).says("notes/binary (created)").says("--yes");
    undo(&scene, &["--dry-run", "--diff"]).exits(0).says("-one");
    scene.run(&["--dry-run", "undo", "--last", "--yes"]).exits(0);
    assert_eq!(scene.files(), end);
    undo(&scene, &[]).exits(0).says("requests sent to");
    assert_eq!(scene.files(), start);
    undo(&scene, &[]).exits(0).says("nothing");
    assert!(scene.run(&["status"]).stdout.contains("its changes were undone"));
    assert!(scene.run(&["spine", "verify"]).exits(0).stdout.contains("undo"));

    undo(&scene, &["--redo"]).exits(0);
    assert_eq!(scene.files(), end);
}

#[test]
fn undo_to_an_event_keeps_what_came_before_and_the_model_is_told() {
    let scene = commands(&["echo a > a", "echo b > b"]);
    let first = scene.goal(&["--json"]).ends("tool").remove(0);
    undo(&scene, &["--to", "999"]).exits(2).says("has only");
    undo(&scene, &["--to", &first]).exits(0);
    assert_eq!([scene.read("a"), scene.read("b")], ["a\n", ""]);
    scene.run(&["resume", "--last", "Go on."]).exits(0);
    let request = scene.last_request();
    assert!(matches!(request.user_texts()[..], [_, told, "Go on."] if told.contains("undone")));
}

#[test]
fn later_edits_are_merged_or_reported_and_never_lost() {
    let scene = commands(&["sed -i s/1/one/ apart same; echo new > made; rm gone"]);
    ["apart", "same", "gone"].iter().for_each(|name| scene.write(name, NINE_LINES));
    scene.goal(&[]).exits(0);
    scene.sh("sed -i s/9/mine/ apart; sed -i s/one/mine/ same; echo mine >> made; echo mine > own");

    let result = undo(&scene, &["--json"]).exits(1).json();
    assert_eq!(paths(&result["conflicts"]), ["made", "same"]);
    assert_eq!(scene.read("apart"), NINE_LINES.replace('9', "mine"));
    assert_eq!(scene.read("same"), NINE_LINES.replace('1', "mine"));
    assert_eq!(
        ["made", "own", "gone"].map(|name| scene.read(name)),
        ["new\nmine\n", "mine\n", NINE_LINES]
    );
}

#[test]
fn a_file_that_was_moved_stays_if_it_cannot_go_back() {
    let scene = commands(&["mv notes archive", "mv data/big.csv . && rm -r data"]);
    scene.write("notes", "my notes\n");
    scene.write(".gitignore", "data/\n");
    scene.write("data/big.csv", "1,2\n".repeat(5 << 20));
    scene.goal(&[]).exits(0);
    scene.write("notes", "new notes\n");
    let end = scene.files();
    let result = undo(&scene, &["--json"]).exits(1).json();
    assert_eq!(paths(&result["conflicts"]), ["archive", "big.csv", "notes"]);
    assert!(scene.files() == end);
}

#[test]
fn another_run_s_changes_stay() {
    let scene = Scene::script([
        bash("echo 1 > first"),
        Turn::text("Done."),
        bash("echo 2 > second"),
        Turn::text("Done."),
    ]);
    let first = scene.goal(&["--json"]).id();
    scene.goal(&[]).exits(0);
    scene.run(&["undo", &first, "--yes"]).exits(0);
    assert_eq!([scene.read("first"), scene.read("second")], ["", "2\n"]);
    scene
        .run(&["undo", "--last", "--cwd", "..", "--yes"])
        .exits(2)
        .says("no run has worked in this folder");
}

#[test]
fn two_runs_in_one_folder_take_turns_to_write() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| match request.replies() {
            5 => Turn::text("Done."),
            step => bash(&format!(
                "mkdir -p {0}; sleep 0.02; echo x > {0}/{step}",
                request.user_texts()[0]
            )),
        }),
    );
    let runs = ["one", "two"]
        .map(|name| scene.spawn(&["goal", name, "--json"]))
        .map(|it| Ran::wait(it).exits(0).id());
    scene.run(&["undo", &runs[0], "--yes"]).exits(0);
    assert!(!scene.path("one").exists());
    assert_eq!(scene.path("two").read_dir().unwrap().count(), 5);
}

#[test]
fn git_s_own_state_is_never_moved_and_a_commit_is_listed() {
    let scene = commands(&[
        "git reset -q --hard; git clean -qfdx; echo 2 > tracked; git commit -qam Agent",
    ]);
    scene.write("tracked", "1\n");
    scene.write(".gitignore", "local.toml\n");
    if !scene.commit() {
        return;
    }
    scene.sh("echo unsaved >> tracked; echo u > untracked; echo secret > local.toml");
    let start = scene.files();
    scene.goal(&[]).exits(0);
    scene.sh("echo staged > staged; git add staged");
    let git = || scene.sh("git rev-parse HEAD; git ls-files --stage");
    let before = git();

    undo(&scene, &[]).exits(0).says("commits and branches are left alone");
    assert_eq!(git(), before);
    fs::remove_file(scene.path("staged")).unwrap();
    assert_eq!(scene.files(), start);
}

#[test]
fn what_snapshots_leave_out_is_listed_and_never_touched() {
    let scene = commands(&[
        "rm -r target; mkdir node_modules; echo x > node_modules/x; echo x > ../shared/x",
    ]);
    scene.write(".gitignore", "target\nnode_modules\n");
    scene.write("target/built", "");
    scene.write("../shared/kept", "");
    fs::File::create(scene.path("huge")).unwrap().set_len(20 << 30).unwrap();
    scene.goal(&["--allow-write", "../shared"]).exits(0);
    assert_eq!(
        paths(&scene.run(&["status", "--json"]).json()["left_out"]),
        ["huge", "node_modules"]
    );

    let result = undo(&scene, &["--json"]).exits(0).json();
    assert_eq!(paths(&result["uncovered"]), ["node_modules", "target"]);
    assert!(result["beyond"][0].as_str().unwrap().ends_with("/shared"), "{result}");
    assert!(scene.path("node_modules/x").exists() && scene.path("huge").exists());
}

#[test]
fn a_crashed_call_s_changes_are_kept_unless_asked_for() {
    let scene = commands(&["rm precious; touch started; sleep 300"]);
    scene.write("precious", "text");
    let start = scene.files();
    let mut child = scene.spawn(&["goal", "Go."]);
    eventually("the command runs", || scene.path("started").exists());
    undo(&scene, &[]).exits(1).says("in use");
    child.kill().unwrap();
    child.wait().unwrap();

    undo(&scene, &[]).exits(0).says("precious (it may be your own work");
    assert_eq!(scene.read("precious"), "");
    for flags in [&["--unsure"][..], &["--unsure"], &[]] {
        undo(&scene, flags).exits(0);
        assert_eq!(scene.files(), start);
    }
    assert_eq!(scene.fake.requests().len(), 1, "an undo starts nothing");
    scene.run(&["resume", "--last"]).exits(0);
    scene.run(&["spine", "verify"]).exits(0);
}

#[test]
fn a_change_beside_a_background_job_is_kept_unless_asked_for() {
    let project = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
    let shared = project.clone();
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(move |request| {
            if request.replies() == 0 {
                return Turn::call("bash", json!({"command": "sleep 300", "background": true}));
            }
            fs::write(shared.get().unwrap().join("mine"), "text").unwrap();
            Turn::text("Done.")
        }),
    );
    project.set(scene.path("")).unwrap();
    scene.goal(&[]).exits(0);
    assert_eq!(paths(&undo(&scene, &["--json"]).exits(0).json()["kept"]), ["mine"]);
    assert_eq!(scene.read("mine"), "text");
    scene.run(&["diff", "--last"]).says("mine (its part of the patch may have your own edits");
}

#[test]
fn a_project_that_moved_is_undone_only_where_told() {
    let scene = commands(&["echo x > made"]);
    scene.write("../before/file", "");
    let run = scene.goal(&["--cwd", "../before", "--json"]).id();
    fs::rename(scene.path("../before"), scene.path("../after")).unwrap();
    scene.run(&["undo", &run, "--yes"]).exits(2).says("no longer there");
    scene.run(&["undo", &run, "--yes", "--cwd", "../after"]).exits(0);
    assert!(!scene.path("../after/made").exists());
}

#[test]
fn gc_keeps_every_run_and_drops_snapshots_only_when_told() {
    let scene = commands(&["head -c 3000000 /dev/urandom > noise"]);
    scene.goal(&[]).exits(0);
    let gc = |flags: &[&str]| scene.run(&[&["gc", "--json"], flags].concat()).exits(0).json();
    assert!(gc(&["--drop-snapshots-older-than", "1"])["snapshot_bytes"].as_u64() > Some(3_000_000));
    assert!(
        gc(&["--drop-snapshots-older-than", "0", "--dry-run"])["reclaimable_bytes"].as_u64()
            > Some(3_000_000)
    );
    undo(&scene, &["--dry-run"]).exits(0).says("noise (deleted)");

    let dropped = gc(&["--drop-snapshots-older-than", "0"]);
    assert!(
        dropped["reclaimed_bytes"].as_u64() > Some(3_000_000) && dropped["runs"] == 1,
        "{dropped}"
    );
    undo(&scene, &[]).exits(1).says("flynn gc");
    scene.run(&["replay", "--last", "--check"]).exits(0);
    scene.run(&["resume", "--last", "More."]).exits(0);
}

#[test]
fn a_run_without_snapshots_says_so() {
    let scene = commands(&["echo x > made"]);
    scene.goal(&["--no-snapshots"]).exits(0).says("what they changed is not known");
    undo(&scene, &[]).exits(1).says("has no snapshot");
}

#[test]
fn a_redo_takes_back_one_undo_and_nothing_since() {
    let scene = Scene::script([
        bash("echo 1 > first"),
        Turn::text("Done."),
        bash("echo 2 > later"),
        Turn::text("Done."),
    ]);
    scene.goal(&[]).exits(0);
    undo(&scene, &[]).exits(0);
    scene.run(&["resume", "--last", "More."]).exits(0);
    undo(&scene, &["--redo"]).exits(0);
    assert_eq!([scene.read("first"), scene.read("later")], ["1\n", "2\n"]);
    undo(&scene, &["--redo"]).exits(2).says("no undo to take back");
    undo(&scene, &[]).exits(0);
    assert!(scene.files().is_empty());
}

#[test]
fn naming_a_subfolder_or_another_folder_does_not_move_the_undo_there() {
    let scene = commands(&["echo same > new"]);
    scene.write("sub/new", "same\n");
    scene.write("../other/new", "same\n");
    let run = scene.goal(&["--json"]).id();
    scene.run(&["undo", &run, "--yes", "--cwd", "../other"]).exits(2).says("not in");
    scene.run(&["undo", &run, "--yes", "--cwd", "sub"]).exits(0);
    assert_eq!(
        ["new", "sub/new", "../other/new"].map(|name| scene.read(name)),
        ["", "same\n", "same\n"]
    );
}
