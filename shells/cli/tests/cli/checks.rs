use flynn_fake::{Fake, Protocol, Turn};
use serde_json::json;

use crate::scene::{Scene, bash};

#[test]
fn a_claim_of_success_is_no_success() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|_| Turn::text("I saved fix.txt, and the tests pass.")),
    );
    let ran = scene.goal(&["--verify", "test -e fix.txt"]).exits(3).says("check_failed");
    assert!(!ran.stderr.contains("changed"), "the summary lists no change: {}", ran.stderr);
    assert_eq!(scene.fake.requests().len(), 4);

    let unchecked = scene.goal(&["--json"]).exits(0).json();
    assert_eq!((&unchecked["status"], &unchecked["changes"]), (&json!("unverified"), &json!([])));
}

#[test]
fn a_pass_is_checked_again_on_resume() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("Done.")));
    scene.write("fix.txt", "");
    scene.goal(&["--verify", "test -e fix.txt"]).exits(0);
    std::fs::remove_file(scene.path("fix.txt")).unwrap();
    scene.run(&["resume", "--last"]).exits(3);
}

#[test]
fn a_job_cannot_change_a_file_behind_the_check() {
    let spoiler = json!({"command": "until [ -e checking ]; do sleep 0.01; done; rm good", "background": true});
    let scene =
        Scene::script([bash("touch good"), Turn::call("bash", spoiler), Turn::text("Done.")]);
    scene.goal(&["--verify", "test -e good && touch checking && sleep 0.3"]).exits(0);
    assert!(scene.path("good").exists());
}

#[test]
fn a_deleted_test_and_an_edited_check_script_are_flagged() {
    let scene = Scene::script([
        bash("rm tests/test_sum.py; echo true > check.sh"),
        Turn::text("All pass."),
    ]);
    scene.write("check.sh", "false\n");
    scene.write("tests/test_sum.py", "assert 1 + 1 == 3\n");
    let ran = scene.goal(&["--verify", "sh check.sh"]).exits(0);
    ran.says("warning").says("check.sh (modified)").says("tests/test_sum.py (deleted)");

    let altered = json!([{"path": "check.sh", "change": "modified"}, {"path": "tests/test_sum.py", "change": "deleted"}]);
    assert_eq!(scene.run(&["resume", "--last", "--json"]).json()["check_files_altered"], altered);
}

#[test]
fn the_check_is_confined_and_timed() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("Done.")));
    scene.config("check_retries = 0\ncheck_timeout = 1");
    scene.goal(&["--verify", "touch ../outside"]).exits(3).says("outside, which cannot be granted");
    scene.goal(&["--verify", "sleep 300"]).exits(3).says("Timed out after 1 s");
    scene.goal(&["--verify", " "]).exits(2).says("the check command is empty");
}

#[test]
fn the_flag_survives_a_move_of_the_project() {
    let scene = Scene::script([bash("echo true > check.sh"), Turn::text("All pass.")]);
    scene.write("../before/check.sh", "false\n");
    scene.goal(&["--verify", "sh check.sh", "--cwd", "../before"]).exits(0);
    std::fs::rename(scene.path("../before"), scene.path("../after")).unwrap();
    scene.run(&["resume", "--last", "--cwd", "../after"]).exits(0).says("check.sh (modified)");
}
