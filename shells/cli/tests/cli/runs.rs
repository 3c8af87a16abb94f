use flynn_fake::{Fake, Protocol, Turn};
use serde_json::Value;

use crate::scene::{Scene, bash};

fn id(value: &Value) -> String {
    value["run"].as_str().unwrap().into()
}

#[test]
fn runs_are_listed_newest_first_and_found_by_prefix() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("The answer.")));
    scene.run(&["status"]).exits(2).says("no runs yet");
    let first = id(&scene.run(&["goal", "First\ngoal", "--json", "--verify", "true"]).json());
    let second = id(&scene.run(&["goal", "Second", "--json", "--max-turns", "0"]).json());

    let runs = scene.run(&["runs", "--json"]).exits(0).json();
    let listed =
        [0, 1].map(|at| (runs[at]["id"].as_str().unwrap(), runs[at]["status"].as_str().unwrap()));
    assert_eq!(listed, [(&*second, "out_of_budget"), (&*first, "verified")]);
    assert!(scene.run(&["runs"]).stdout.ends_with("First goal\n"));
    assert_eq!(scene.run(&["runs", "-n", "1"]).says("--all").stdout.lines().count(), 2);

    let shown = scene.run(&["status", &first[..9].to_uppercase()]).exits(0).stdout;
    assert!(
        shown.starts_with(&format!("run {first} is verified")) && shown.ends_with("The answer.\n"),
        "{shown}"
    );
    assert_eq!(scene.run(&["status", "--json"]).json()["id"], second);
    scene.run(&["status", "zzz"]).exits(2).says("no run's id starts with `zzz`");
}

#[test]
fn a_prefix_of_two_runs_is_refused() {
    let scene = Scene::script([]);
    let mut initials = Vec::new();
    let shared = loop {
        let initial = id(&scene.goal(&["--json", "--max-turns", "0"]).json())[..1].to_owned();
        if initials.contains(&initial) {
            break initial;
        }
        initials.push(initial);
    };
    scene.run(&["resume", &shared]).exits(2).says("fits several runs");
}

#[test]
fn last_prefers_the_run_of_this_folder() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("Done.")));
    scene.write("../other/file", "");
    let here = id(&scene.goal(&["--json"]).json());
    scene.goal(&["--cwd", "../other"]).exits(0);
    assert_eq!(id(&scene.run(&["resume", "--last", "More.", "--json"]).json()), here);
    assert_eq!(scene.last_request().user_texts(), ["Do the job.", "More."]);
}

#[test]
fn a_resume_keeps_the_run_s_settings_and_not_today_s_config() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("Done.")));
    scene.goal(&["--tools", "ls", "--max-cost", "2", "--verify", "true"]).exits(0);
    scene.config("max_cost = 500\ntools = ['bash']");
    scene.run(&["resume", "--last", "More."]).exits(0).says("up to $2.00").says("check: true");
    assert_eq!(scene.last_request().tool_names(), ["ls"]);
    assert_eq!(scene.run(&["resume", "--last", "--json"]).lines()[0]["settings"], Value::Null);
}

#[test]
fn a_run_whose_project_moved_is_found_but_works_elsewhere_only_when_told() {
    let scene = Scene::script([Turn::text("Done."), bash("pwd"), Turn::text("Done.")]);
    scene.write("../before/file", "");
    let run = id(&scene.goal(&["--cwd", "../before", "--json"]).json());
    std::fs::rename(scene.path("../before"), scene.path("../after")).unwrap();

    scene.run(&["status", &run]).exits(0);
    scene.run(&["resume", &run, "More."]).exits(2).says("no longer there").says("--cwd");
    scene.run(&["resume", &run, "More.", "--cwd", "../after"]).exits(0);
    assert!(scene.results()[0].ends_with("/after"));
}

#[test]
fn lists_add_up_around_the_command_and_a_folder_that_is_gone_does_not_block_a_resume() {
    let scene = Scene::script([bash("touch ../a/made ../b/made"), Turn::text("Done.")]);
    ["../a/file", "../b/file"].iter().for_each(|file| scene.write(file, ""));
    let run = id(&scene
        .run(&["--allow-write", "../a", "goal", "Go.", "--allow-write", "../b", "--json"])
        .json());
    assert!(scene.path("../a/made").exists() && scene.path("../b/made").exists());

    std::fs::remove_dir_all(scene.path("../a")).unwrap();
    scene.run(&["resume", &run]).exits(0);
    scene.run(&["resume", &run, "--last"]).exits(2).says("not both");
}

#[test]
fn temp_files_last_until_the_run_finishes() {
    let scene = Scene::script([
        bash("echo kept > $TMPDIR/note"),
        bash("cat $TMPDIR/note"),
        Turn::text("Done."),
    ]);
    scene.goal(&["--max-turns", "1"]).exits(4);
    scene.run(&["resume", "--last", "--tools", "bsah"]).exits(2);
    scene.run(&["resume", "--last", "--max-turns", "9"]).exits(0);
    assert_eq!(scene.results()[1], "kept");
    assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
}
