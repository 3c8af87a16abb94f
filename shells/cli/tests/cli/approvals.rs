//! Calls that wait for a person, and reaching a run from another process.

use std::fs::File;
use std::io::Write;

use flynn_fake::Turn;
use serde_json::json;

use crate::pty::Pty;
use crate::scene::{Ran, Scene, bash, eventually};

const ASK: [&str; 3] = ["--autonomy", "ask", "--json"];

fn done() -> Turn {
    Turn::text("Done.")
}

#[test]
fn with_no_terminal_a_run_parks_and_shows_the_exact_command_or_diff() {
    let long = format!("echo {} > made\n: '\u{1b}[2J'", "x".repeat(500));
    let edit = Turn::call("edit", json!({"path": "a", "old_text": "old", "new_text": "new"}));
    let scene = Scene::script([bash(&long), edit, done()]);
    scene.write("a", "old\n");
    let parked = scene.goal(&ASK).exits(5);
    let (run, approval) = (parked.id(), parked.json()["approval"].clone());
    assert_eq!((&approval["shows"], &parked.json()["status"]), (&json!(long), &json!("parked")));
    assert!(!scene.path("made").exists());

    scene.run(&["approve", &run, "--request", "1"]).exits(1).says("not 1");
    let next = scene.run(&["approve", &run]).exits(5).says("  | -old\n  | +new").says(r"\u{1b}[2J");
    assert!(!next.stderr.contains('\u{1b}') && scene.path("made").exists());
    assert!(scene.run(&["status", &run]).stdout.contains("  | +new"));

    scene.run(&["deny", &run]).exits(0);
    assert_eq!(
        (scene.read("a"), scene.results()[1].as_str()),
        ("old\n".into(), "Not run: the user declined it.")
    );
    scene.run(&["approve", &run]).exits(1).says("waits for no approval");
    scene.run(&["spine", "verify", &run]).exits(0);
    scene.run(&["replay", &run, "--check"]).exits(0);
}

#[test]
fn a_compound_command_is_judged_by_all_its_parts() {
    let asks = |command: &str| {
        let scene = Scene::script([bash(command), done()]);
        scene.config("autonomy = 'ask'\nallow = ['command:git status', 'command:head']\n");
        scene.goal(&[]).code == 5
    };
    assert!(!asks("git status | head -3"));
    for command in [
        "git status && rm x",
        "git status > x",
        "head $(rm x)",
        "PATH=. git status",
        "git status '",
    ] {
        assert!(asks(command), "{command}");
    }
}

#[test]
fn what_is_outward_or_destructive_asks_at_every_level_or_is_denied() {
    for command in ["git push origin main", "rm -rf .git", "echo 'open"] {
        let scene = Scene::script([bash(command), bash(command), done()]);
        scene.write(".git/HEAD", "");
        scene.goal(&["--allow", "tool:bash"]).exits(5).says("flynn approve");
        scene.goal(&["--on-approval", "deny"]).exits(0);
        assert!(scene.results()[0].ends_with("nobody is there to approve it."));
        assert!(scene.path(".git/HEAD").exists());
    }
    let scene = Scene::script([bash("rm -r build"), done(), bash("rm -r build")]);
    scene.goal(&[]).exits(0);
    scene.goal(&["--no-snapshots"]).exits(5).says("takes no snapshots");
}

#[test]
fn a_lasting_approval_saves_the_rule_shown_and_never_a_wider_one() {
    let (same, wider) = (bash("true && rm -r build"), bash("rm -r build src"));
    let scene = Scene::script([
        same.clone(),
        same.clone(),
        wider,
        same.clone(),
        same.clone(),
        done(),
        same,
    ]);
    let parked = scene.goal(&ASK).exits(5);
    assert_eq!(parked.json()["approval"]["saves"], json!(["exact:true", "exact:rm -r build"]));
    let next = scene.run(&["approve", &parked.id(), "--for", "run", "--json"]).exits(5);
    assert_eq!(next.json()["approval"]["shows"], "rm -r build src");

    let second = scene.goal(&ASK).exits(5);
    scene.run(&["approve", &second.id(), "--for", "project"]).exits(0);
    assert_eq!(scene.run(&["allow"]).stdout, "exact:true\nexact:rm -r build\n");
    assert!(!scene.path(".flynn").exists());
    scene.run(&["allow", "--remove", "exact:true"]).exits(0);
    assert_eq!(scene.goal(&ASK).exits(5).json()["approval"]["saves"], json!(["exact:true"]));
}

#[test]
fn read_only_blocks_a_redirect_as_it_does_the_write_tool() {
    let scene = Scene::script([
        bash("echo x > a"),
        Turn::call("write", json!({"path": "a", "content": ""})),
        done(),
    ]);
    scene.goal(&["--autonomy", "read-only", "--allow", "tool:bash"]).exits(0);
    assert_eq!(scene.results(), ["Denied: this run may only read."; 2]);
    assert!(!scene.path("a").exists());
}

#[test]
fn a_working_run_is_steered_and_cancelled_from_another_process() {
    let wait =
        |name: &str| bash(&format!(": > {name}; until [ -e {name}-go ]; do sleep 0.01; done"));
    let scene = Scene::script([wait("one"), wait("two")]);
    let child = scene.spawn(&["goal", "Do the job."]);
    eventually("it started", || scene.path("one").exists());
    scene.run(&["steer", "--last", "Use tabs."]).exits(0);
    scene.write("one-go", "");
    eventually("it went on", || scene.path("two").exists());
    assert_eq!(String::from_utf8_lossy(&scene.last_request().body).matches("Use tabs.").count(), 1);

    scene.run(&["cancel", "--last"]).exits(0);
    Ran::wait(child).exits(130);
    scene.run(&["cancel", "--last"]).exits(1).says("is not running");
    scene.run(&["steer", "--last", "More."]).exits(1).says("flynn resume");
}

#[test]
fn a_parked_run_takes_an_answer_for_later_a_message_or_a_cancel() {
    let scene = Scene::script([bash(": > a"), bash(": > b"), bash(": > c"), done()]);
    let run = scene.goal(&ASK).exits(5).id();
    Ran::of(&mut scene.bare(&["deny", &run, "--no-resume"])).exits(0);
    Ran::of(&mut scene.bare(&["approve", &run, "--no-resume"])).exits(0);
    assert!(!scene.path("a").exists());
    scene.run(&["resume", &run]).exits(5);
    scene.run(&["steer", &run, "Not b."]).exits(5);
    Ran::of(&mut scene.bare(&["cancel", &run])).exits(0);
    assert_eq!(scene.run(&["status", &run, "--json"]).json()["status"], "interrupted");
    assert_eq!(["a", "b", "c"].map(|name| scene.path(name).exists()), [true, false, false]);
}

#[test]
fn a_terminal_is_asked_and_what_was_typed_before_answers_nothing() {
    let scene = Scene::script([bash(": > a"), bash(": > b"), done()]);
    let Some((child, mut pty)) =
        Pty::spawn(&scene.command(&["goal", "Do the job.", "--autonomy", "ask"]), "y\nyes")
    else {
        return;
    };
    pty.expect("Answer y");
    pty.types(" and\n");
    pty.expect("Answer y");
    assert!(!scene.path("a").exists());
    pty.types("y\n");
    pty.expect("Answer y");
    assert!(scene.path("a").exists());

    scene.run(&["deny", "--last"]).exits(0).says("goes on");
    pty.expect("unverified");
    Ran::wait(child).exits(0);
    assert!(!scene.path("b").exists());
}

#[test]
fn a_secret_is_obtained_without_the_model_seeing_it() {
    let ask = Turn::call("request_secret", json!({"name": "Deploy-Token", "why": "to publish"}));
    let scene = Scene::script([ask, bash("cat ../kept"), done()]);
    let (run, kept) = (scene.goal(&["--json"]).exits(5).id(), scene.path("../kept"));
    writeln!(File::create(&kept).unwrap(), "tok-5f1c9e77aa").unwrap();
    scene.run(&["approve", &run]).exits(2).says("empty");
    scene.run(&["approve", &run, "--for", "run"]).exits(2).says("only once");
    Ran::of(scene.command(&["approve", &run]).stdin(File::open(kept).unwrap())).exits(0);
    assert_eq!(scene.results(), ["It is in the vault as deploy-token.", "[secret:deploy-token]"]);
}

#[test]
fn an_approval_does_not_last_for_other_input_or_another_folder() {
    for command in ["tee a <<E\nharmless\nE", "cd sub && git push", "A=b git push"] {
        let scene = Scene::script([bash(command)]);
        let saves = scene.goal(&ASK).exits(5).json()["approval"]["saves"].to_string();
        assert!(!saves.contains("tee") && !saves.contains("push"), "{saves}");
    }
}

#[test]
fn of_two_answers_at_once_only_the_one_that_is_recorded_succeeds() {
    for _ in 0..4 {
        let scene = Scene::script([bash(": > made"), done(), done()]);
        let run = scene.goal(&ASK).exits(5).id();
        let children = ["approve", "deny"].map(|answer| scene.spawn(&[answer, &run]));
        let succeeded = children.map(|child| Ran::wait(child).code == 0);
        let is_made = scene.path("made").exists();
        assert_eq!(succeeded, [is_made, !is_made]);
    }
}

#[test]
fn a_resumed_run_has_the_rules_and_approvals_of_the_present() {
    let read = Turn::call("read", json!({"path": "a"}));
    let scene = Scene::script([bash("echo 1"), read, bash("true"), bash("echo 2")]);
    let run = scene.goal(&ASK).exits(5).id();
    scene.run(&["allow", "command:echo"]).exits(0);
    scene.write(".flynn/config.toml", "deny = ['tool:read']");
    scene.run(&["resume", &run]).exits(5);
    assert_eq!(scene.results(), ["1", "Denied: a rule forbids using the tool read."]);
    scene.run(&["trust", "--revoke"]).exits(0);
    assert_eq!(
        scene.run(&["approve", &run, "--json"]).exits(5).json()["approval"]["shows"],
        "echo 2"
    );
}

#[test]
fn a_rule_on_a_path_asks_about_just_that_and_outlasts_a_search_above_it() {
    let read = |path: &str| Turn::call("read", json!({"path": path}));
    let scene = Scene::script([read("db/a"), Turn::call("ls", json!({}))]);
    let parked = scene.goal(&["--ask", "write:db", "--ask", "read:.env", "--json"]).exits(5).json();
    assert_eq!(
        (&parked["approval"]["tool"], &parked["approval"]["saves"]),
        (&json!("ls"), &json!([]))
    );
}
