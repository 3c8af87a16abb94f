//! Replay and bisect, and the model's own rewind.

use flynn_agent::{Event, Store};
use flynn_driver::{Batch, Entry, Log, RunId, Summary};
use flynn_fake::{Fake, Protocol, Turn};
use serde_json::json;

use crate::scene::{Ran, Scene, bash};
use crate::undo::commands;

fn mixed_run() -> Scene {
    let scene = Scene::script([
        Turn::call("ls", json!({})).saying("Looking.").usage(1_000, 100),
        Turn::error(500, "api_error", "busy"),
        Turn::call("write", json!({"path": "src/a", "content": "text\n"})).usage(20_000, 3_000),
        bash("echo ran >> log; printf '\\033[2J'").usage(30_000, 100),
        Turn::text("All done.").usage(31_000, 10),
    ]);
    scene.goal(&["--price", "10,50", "--verify", "test -s src/a"]).exits(0);
    scene
}

fn findings(scene: &Scene, flags: &[&str]) -> Vec<String> {
    let result = scene.run(&[&["replay", "--last", "--json"], flags].concat()).exits(0).json();
    result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["message"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_bundle_replays_and_checks_on_an_empty_home_and_runs_nothing() {
    let scene = mixed_run();
    scene.run(&["spine", "export", "--last", "--out", "../bundle", "--with-content"]).exits(0);
    let (shown, requests) =
        (scene.run(&["replay", "--last"]).exits(0).stdout, scene.fake.requests().len());
    for part in [
        "    1  run ",
        "you: Do the job.",
        "\"Looking.\"",
        "retry 1 of 6",
        "changed log",
        "answer: All done.",
        "\nverified: ",
    ] {
        assert!(shown.contains(part), "no `{part}` in:\n{shown}");
    }

    let elsewhere =
        |args: &[&str]| Ran::of(scene.bare(args).env("FLYNN_HOME", scene.root.join("empty")));
    assert_eq!(
        elsewhere(&["replay", "../bundle"]).exits(0).says("who signed it was not checked").stdout,
        shown
    );
    assert!(
        elsewhere(&["replay", "../bundle", "--check"])
            .exits(0)
            .stdout
            .contains("as they were recorded")
    );
    assert!(elsewhere(&["replay", "../bundle", "--html"]).exits(0).stdout.contains("All done."));
    assert!(elsewhere(&["replay", "../bundle", "--full"]).stdout.contains("| +text"));
    assert!(!scene.root.join("empty").exists());
    assert_eq!((scene.fake.requests().len(), scene.read("log")), (requests, "ran\n".into()));

    let stranger = elsewhere(&["spine", "key"]).stdout;
    elsewhere(&["replay", "../bundle", "--key", &stranger]).exits(1).says("sign.unknown_key");
    let mut bytes = std::fs::read(scene.path("../bundle")).unwrap();
    let at = bytes.windows(9).position(|it| it == b"All done.").unwrap();
    bytes[at] = b'a';
    scene.write("../bundle", bytes);
    elsewhere(&["replay", "../bundle"]).exits(1).says("does not match its digest");
    scene.run(&["spine", "export", "--last", "--out", "../record"]).exits(0);
    elsewhere(&["replay", "../record"]).exits(1).says("--with-content");
}

#[test]
fn a_replay_stops_at_an_event_with_the_state_there() {
    let scene = mixed_run();
    let at = scene.run(&["replay", "--last", "--json"]).ends("tool").remove(1);
    let result = scene.run(&["replay", "--last", "--json", "--to", &at]).exits(0).json();
    assert_eq!(
        [&result["tokens"], &result["changes"]],
        [&json!(24_100), &json!([{"path": "src/a", "change": "created"}])]
    );
    assert!(
        scene
            .run(&["replay", "--last", "--to", &at])
            .stdout
            .contains(&format!("at event {at}, the run is working"))
    );
    scene.run(&["replay", "--last", "--to", &at, "--check"]).exits(0);
    scene.run(&["replay", "--last", "--to", "999"]).exits(2);
}

#[test]
fn other_settings_show_where_the_run_would_have_been_stopped_or_asked() {
    let scene = mixed_run();
    let starts = |flags: &[&str], expected: &[&str]| {
        let found = findings(&scene, flags);
        let fits = found.len() == expected.len()
            && found.iter().zip(expected).all(|(it, start)| it.starts_with(start));
        assert!(fits, "{flags:?}: {found:?}");
    };
    starts(&["--max-cost", "5"], &[]);
    starts(
        &["--max-cost", "0.6"],
        &["would have stopped, out_of_budget: the next call could cost"],
    );
    starts(&["--max-cost", "0.15"], &["would have cut the reply"]);
    starts(&["--max-turns", "2"], &["would have stopped, out_of_budget: the turn limit"]);
    starts(
        &["--autonomy", "ask"],
        &["would have asked about write: src/a", "would have asked about bash: echo ran"],
    );
    starts(&["--autonomy", "edit"], &["would have asked about bash"]);
    starts(&["--autonomy", "read-only"], &["would have refused write: src/a"]);
    starts(&["--tools", "ls,write"], &["would have refused bash"]);

    scene.write("../policy.toml", "\u{feff}deny = ['tier:exec']\r\nask = ['tool:write']\r\n");
    starts(
        &["--policy", "../policy.toml"],
        &["would have asked about write", "would have refused bash"],
    );
    scene.write("../policy.toml", "\nmax_cots = 1");
    scene.run(&["replay", "--last", "--policy", "../policy.toml"]).exits(2).says("line 2");
    scene.run(&["replay", "--last", "--max-turns", "2", "--check"]).exits(1);
    scene.run(&["replay", "--last", "--verify", "false"]).exits(2).says("fork the run");
    let stopped = commands(&[]);
    stopped.goal(&["--max-turns", "0"]).exits(4);
    stopped.run(&["resume", "--last", "--max-turns", "5"]).exits(0);
    assert_eq!(findings(&stopped, &["--max-turns", "9"]).len(), 1);
    scene.run(&["replay", "--last", "--tools", "bsah"]).exits(2).says("no tool `bsah`");
}

#[test]
fn bisect_names_the_step_that_broke_a_check_with_dependencies_at_hand() {
    let steps = (0..12).map(|step| match step {
        1 => bash("echo good > state"),
        8 => bash("echo bad > state").saying("Simplifying the state."),
        _ => bash(&format!("echo {step} >> other")),
    });
    let scene = Scene::script(steps.chain([Turn::text("Done.")]));
    scene.write(
        "node_modules/checker/check",
        "grep good state; passed=$?; touch droppings ../../../project/escaped; exit $passed",
    );
    let ends = scene.goal(&["--json"]).exits(0).ends("tool");
    let end = scene.files();

    let bisect = |check, flags: &[&str]| {
        scene.run(&[&["bisect", "--last", "--check", check], flags].concat())
    };
    let check = "sh node_modules/checker/check";
    assert_eq!(bisect(check, &["--json"]).exits(0).json()["seq"].to_string(), ends[8]);
    let shown = bisect(check, &["--good", &ends[2]]).exits(0).stdout;
    for part in ["bash: echo bad > state", "Simplifying the state.", "-good\n+bad"] {
        assert!(shown.contains(part), "no `{part}` in:\n{shown}");
    }
    assert_eq!(scene.files(), end);
    assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
    scene.run(&["fork", "--last", "--at", &ends[8], "--into", "../fork"]).exits(0);
    assert_eq!(scene.read("../fork/state"), "bad\n");

    bisect("true", &[]).exits(1).says("no step broke it");
    bisect("echo hopeless; false", &[]).exits(1).says("passes on none").says("hopeless");
}

#[test]
fn bisect_counts_a_check_that_hangs_as_failed() {
    let scene = commands(&["touch a", "touch hang", "touch b"]);
    let ends = scene.goal(&["--json"]).ends("tool");
    let found = scene.run(&[
        "bisect",
        "--last",
        "--check",
        "test ! -e hang || sleep 300",
        "--timeout",
        "1",
        "--json",
    ]);
    assert_eq!(found.exits(0).json()["seq"].to_string(), ends[1]);
}

#[test]
fn the_model_drops_a_dead_end_and_keeps_a_note_of_it() {
    for protocol in Protocol::ALL {
        let scene = Scene::new(
            protocol,
            Fake::script([
                Turn::call("rewind", json!({"note": "Too early."})),
                Turn::call("checkpoint", json!({"name": "start"})),
                bash("echo dead end | tee made"),
                Turn::call("rewind", json!({"note": "That way fails."})),
                Turn::text("Done."),
            ]),
        );
        scene.goal(&[]).exits(0).says("goes back to the checkpoint");
        assert_eq!(scene.results(), ["There is no checkpoint to rewind to.", "Done."]);
        assert!(scene.last_request().user_texts()[1].ends_with("That way fails."));
        assert_eq!(scene.read("made"), "dead end\n");
        assert!(scene.run(&["replay", "--last", "--full"]).stdout.contains("| dead end"));
    }
}

#[test]
fn a_check_shows_the_first_event_that_other_rules_decided() {
    let scene = mixed_run();
    let store = Store::open(&scene.path("../home/flynn/store")).unwrap();
    let (run, other) = (store.latest(None).unwrap().unwrap(), RunId::from_random(1));
    let (mut entries, mut blobs, mut changed) = (Vec::new(), Vec::new(), 0);
    // The same run, as a release that waited a moment longer would have recorded it.
    flynn_driver::read(&store, run, |mut record| {
        if let Event::RetryScheduled { until, .. } = &mut record.event {
            (*until, changed) = (until.after_ms(1), record.seq);
        }
        entries
            .push(Entry::encode(&other.to_string(), &record, None, [0; 16], &mut blobs).unwrap());
    })
    .unwrap();
    let summary = Summary { run: other, ..store.summary(run).unwrap().unwrap() };
    store
        .append(Batch { after: 0, entries, blobs, summary, checkpoint: Vec::new(), letter: None })
        .unwrap();

    let check = |flags: &[&str]| {
        scene.run(&[&["replay", &other.to_string(), "--check"], flags].concat()).exits(1)
    };
    assert_eq!(check(&["--json"]).json()["difference"]["seq"], changed);
    assert!(check(&[]).stdout.starts_with(&format!("Event {changed} is decided differently now")));
}
