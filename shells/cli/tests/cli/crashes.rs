use std::time::Duration;

use flynn_fake::{Fake, Protocol, Turn};
use rustix::process::Signal;

use crate::scene::{Ran, Scene, bash, eventually, signal, with_file_size_limit};

const STEPS: usize = 60;

fn slow_command() -> Scene {
    let slow = bash(
        "echo so far; echo ran >> log; (trap '' TERM INT; setsid sleep 300 &); touch started; sleep 300",
    );
    Scene::script([slow, Turn::text("Done.")])
}

#[test]
fn a_signal_ends_the_commands_and_the_model_hears_of_it() {
    for (how, code, output) in [
        (Signal::INT, 130, true),
        (Signal::TERM, 130, true),
        (Signal::HUP, -1, false),
        (Signal::KILL, -1, false),
    ] {
        let scene = slow_command();
        let child = scene.spawn(&["goal", "Wait."]);
        eventually("the command runs", || scene.path("started").exists());
        signal(&child, how);
        Ran::wait(child).exits(code);
        eventually("no process is left", || scene.processes().is_empty());
        assert_eq!(scene.run(&["runs", "--json"]).json()[0]["status"], "interrupted");

        scene.run(&["resume", "--last"]).exits(0);
        let result = &scene.results()[0];
        assert!(
            result.contains("effects are unknown") && result.contains("so far") == output,
            "{result}"
        );
        assert_eq!(scene.read("log"), "ran\n");
    }
}

#[test]
fn a_second_process_is_refused_while_the_owner_lives() {
    let scene = slow_command();
    let mut owner = scene.spawn(&["goal", "Wait."]);
    eventually("the command runs", || scene.path("started").exists());
    assert_eq!(scene.run(&["status", "--json"]).json()["status"], "running");
    scene.run(&["resume", "--last"]).exits(1).says("in use by another process");

    owner.kill().unwrap();
    scene.run(&["resume", "--last"]).exits(0);
    owner.wait().unwrap();
}

#[test]
fn many_processes_share_one_store() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| match request.replies() {
            10 => Turn::text(request.user_texts()[0]),
            step => bash(&format!("seq {step} 500")),
        }),
    );
    let children: Vec<_> =
        (0..8).map(|number| scene.spawn(&["goal", &format!("Goal {number}")])).collect();
    for (number, child) in children.into_iter().enumerate() {
        assert_eq!(Ran::wait(child).exits(0).stdout, format!("Goal {number}\n"));
    }
    let runs = scene.run(&["runs", "--json"]).json();
    assert_eq!(runs.as_array().unwrap().len(), 8);
    for run in runs.as_array().unwrap() {
        assert_eq!(
            scene.run(&["status", run["id"].as_str().unwrap(), "--json"]).json()["answer"],
            run["objective"]
        );
    }
}

#[test]
fn a_store_that_cannot_grow_stops_the_run_before_any_unrecorded_action() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| match request.replies() {
            STEPS => Turn::text("Done."),
            step => bash(&format!("echo {step} >> ran; head -c 9000 /dev/urandom | od -An -tx8")),
        }),
    );
    let mut limited = with_file_size_limit(
        &scene.command(&["goal", "Count.", "--json", "--price", "0,0"]),
        300 << 10,
    );
    let result = Ran::of(&mut limited).exits(1).json();
    assert!(result["reason"].as_str().unwrap().starts_with("the log failed"), "{result}");
    assert_eq!(result["commands"], scene.read("ran").lines().count());
    assert_eq!(scene.processes(), [""; 0]);

    scene.run(&["resume", "--last"]).exits(0);
    assert_eq!(scene.read("ran"), (0..STEPS).map(|step| format!("{step}\n")).collect::<String>());
}

#[test]
fn a_damaged_run_is_named_and_not_continued() {
    let scene = Scene::script([bash("echo rememb$((3))red"), Turn::text("Done.")]);
    scene.goal(&[]).exits(0);
    let store = scene.path("../home/flynn/store/data-1/data.mdb");
    let mut bytes = std::fs::read(&store).unwrap();
    let places: Vec<_> =
        (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"rememb3red")).collect();
    places.into_iter().for_each(|at| bytes[at] ^= 1);
    std::fs::write(&store, bytes).unwrap();

    scene.run(&["resume", "--last", "Go on."]).exits(1).says("is damaged at event 6");
    assert_eq!(scene.fake.requests().len(), 2);
    scene.run(&["runs"]).exits(0);
    assert_eq!(scene.run(&["spine", "verify", "--json"]).exits(1).json()["seq"], 6);
}

#[test]
fn signals_end_a_run_whose_reader_has_paused() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| bash(&format!("seq {} 9000", request.replies()))),
    );
    let mut child = scene.spawn(&["goal", "Count.", "--json"]);
    // The third output does not fit in the pipe.
    eventually("the pipe is about to fill", || scene.fake.requests().len() >= 2);
    std::thread::sleep(Duration::from_millis(200));
    eventually("it exits", || {
        signal(&child, Signal::INT);
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
