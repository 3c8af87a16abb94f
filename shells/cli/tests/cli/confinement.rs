//! That the binary wires the grant and the sandbox up. Their own crates test each in depth.

use std::os::unix::fs::symlink;

use flynn_fake::{Protocol, Turn};
use serde_json::json;

use crate::scene::{KEY, Ran, Scene, bash};

#[test]
fn file_tools_stay_inside_the_grant_links_included() {
    let calls = Turn::calls([
        ("read", json!({"path": "../outside/secret"})),
        ("read", json!({"path": "link"})),
        ("grep", json!({"pattern": "s", "path": "door"})),
        ("ls", json!({"path": "door"})),
        ("glob", json!({"pattern": "../outside/*"})),
        ("edit", json!({"path": "link", "old_text": "s3cret", "new_text": "x"})),
        ("write", json!({"path": "door/new", "content": "x"})),
    ]);
    let scene = Scene::script([calls.clone(), Turn::text("Done."), calls, Turn::text("Done.")]);
    scene.write("../outside/secret", "s3cret");
    symlink("../outside/secret", scene.path("link")).unwrap();
    symlink("../outside", scene.path("door")).unwrap();

    scene.goal(&[]).exits(0).says("7 denied");
    assert!(
        scene
            .results()
            .iter()
            .all(|result| result.starts_with("Denied") && !result.contains("s3cret"))
    );
    assert_eq!((scene.read("link"), scene.read("door/new")), ("s3cret".into(), String::new()));

    scene.goal(&["--allow-write", "../outside"]).exits(0);
    assert_eq!((scene.read("link"), scene.read("door/new")), ("x".into(), "x".into()));
}

#[test]
fn a_link_made_earlier_in_the_same_turn_is_not_followed_out() {
    let calls =
        [("bash", json!({"command": "ln -s ../secret late"})), ("read", json!({"path": "late"}))];
    let scene = Scene::script([Turn::calls(calls), Turn::text("Done.")]);
    scene.write("../secret", "s3cret");
    scene.goal(&[]).exits(0);
    assert!(scene.results()[1].contains("leads somewhere else"));
}

#[test]
fn a_command_gets_no_key_no_network_no_store_and_no_write_outside() {
    let scene = Scene::script([bash("bash probe.sh"), Turn::text("Done.")]);
    let port = scene.fake.base_url(Protocol::Messages).rsplit(':').next().unwrap().to_owned();
    scene.write("../home/.ssh/id", "s3cret");
    scene.write("../home/notes", "readable");
    let probes = [
        ("cat ~/notes", true),
        ("touch inside $TMPDIR/inside", true),
        ("test -n \"$SHARED\"", true),
        ("test -n \"$OPENAI_API_KEY\"", false),
        ("cat ~/.ssh/id", false),
        ("cat ~/flynn/store/data-1/data.mdb", false),
        ("ls -l /proc/self/fd/ | grep mdb", false),
        ("touch ../outside", false),
        (&format!("exec 3<>/dev/tcp/127.0.0.1/{port}"), false),
    ];
    let script =
        probes.map(|(probe, _)| format!("({probe}) >/dev/null 2>&1 && echo true || echo false\n"));
    scene.write("probe.sh", script.concat());
    Ran::of(scene.command(&["goal", "Probe.", "--pass-env", "SHARED"]).env("SHARED", "1")).exits(0);
    let verdicts = probes.map(|(_, works)| works.to_string());
    assert_eq!(Vec::from_iter(scene.results()[0].lines().take(verdicts.len())), verdicts);
    assert!(!String::from_utf8_lossy(&scene.last_request().body).contains(KEY));
}

#[test]
fn a_tool_that_was_not_offered_does_not_run() {
    let scene = Scene::script([bash("touch made"), Turn::text("Done.")]);
    scene.goal(&["--tools", "read, ls", "--verify", "true"]).exits(0);
    assert_eq!(scene.last_request().tool_names(), ["read", "ls"]);
    assert!(!scene.path("made").exists());
    scene
        .goal(&["--tools", "read,bsah"])
        .exits(2)
        .says("no tool `bsah`")
        .says("bash, checkpoint, edit");
}

#[test]
fn a_workspace_that_holds_flynn_s_data_is_refused() {
    let scene = Scene::script([]);
    for tools in ["bash", "read"] {
        scene.goal(&["--tools", tools, "--data-dir", "state"]).exits(2).says("must stay hidden");
        scene
            .goal(&["--tools", tools, "--allow-write", "../home"])
            .exits(2)
            .says("must stay hidden");
    }
}

#[test]
fn instructions_that_link_outside_are_not_sent() {
    let scene = Scene::script([]);
    scene.write("../home/.ssh/id", "s3cret");
    symlink("../home/.ssh/id", scene.path("AGENTS.md")).unwrap();
    scene.goal(&[]).exits(2).says("AGENTS.md");
    assert_eq!(scene.fake.connections(), 0);
}

#[test]
fn a_granted_folder_swapped_for_a_link_does_not_widen_the_grant_on_resume() {
    let swap = bash("rm -r out && ln -s ../outside out");
    let scene =
        Scene::script([swap, Turn::text("Done."), bash("touch out/made"), Turn::text("Done.")]);
    scene.write("out/file", "");
    scene.write("../outside/file", "");
    scene.goal(&["--allow-write", "out"]).exits(0);
    scene.run(&["resume", "--last", "More."]).exits(0);
    assert!(!scene.path("../outside/made").exists());
}
