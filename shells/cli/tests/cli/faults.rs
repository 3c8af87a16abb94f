use std::time::Duration;

use flynn_fake::{Fake, Message, Protocol, Turn};
use rustix::process::Signal;
use serde_json::json;

use crate::scene::{KEY, Ran, Scene, bash, eventually, signal};

fn in_both_protocols(turns: &[Turn], test: impl Fn(Scene) + Sync) {
    std::thread::scope(|scope| {
        for protocol in Protocol::ALL {
            let (test, scene) = (&test, Scene::new(protocol, Fake::script(turns.to_vec())));
            scope.spawn(move || test(scene));
        }
    });
}

#[test]
fn a_broken_stream_is_retried_and_nothing_of_it_runs() {
    let append = || bash("echo ran >> log");
    let broken = [
        append().error_frame("overloaded_error", "Overloaded"),
        append().end_after(500),
        append().cut_after(500),
        append().stall_after(500),
        Turn::empty(),
        Turn::error(503, "api_error", "Try again"),
    ];
    for turn in broken {
        in_both_protocols(&[turn, append(), Turn::text("Done.")], |scene| {
            scene.config("idle_timeout = 1");
            assert_eq!(scene.goal(&[]).exits(0).says("retry 1 of 6").stdout, "Done.\n");
            assert_eq!(scene.read("log"), "ran\n");
        });
    }
}

#[test]
fn retries_are_bounded_and_end_in_failure() {
    in_both_protocols(&vec![Turn::text("All done, really.").end_after(450); 9], |scene| {
        scene.config("retries = 1");
        assert_eq!(scene.goal(&[]).exits(1).says("cut short").says("unconfirmed").stdout, "");
        assert_eq!(scene.fake.requests().len(), 2);
    });
}

#[test]
fn retry_after_is_shown_and_obeyed() {
    let limited = Turn::error(429, "rate_limit_error", "Slow down").header("Retry-After", "2");
    in_both_protocols(&[limited, Turn::text("Done.")], |scene| {
        scene.goal(&[]).exits(0).says("rate limit").says("in 2.0 s");
        let requests = scene.fake.requests();
        assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(2));
    });
}

#[test]
fn a_wait_or_a_silent_stream_can_be_interrupted() {
    let limited = Turn::error(429, "rate_limit_error", "Slow down").header("Retry-After", "600");
    for turn in [limited, Turn::text("Never finished.").stall_after(450)] {
        let scene = Scene::script([turn]);
        let child = scene.spawn(&["goal", "Wait.", "--json"]);
        eventually("the request arrives", || scene.fake.requests().len() == 1);
        signal(&child, Signal::INT);
        assert_eq!(Ran::wait(child).exits(130).json()["status"], "interrupted");
    }
}

#[test]
fn a_bad_key_or_no_credit_stops_at_once_and_stays_resumable() {
    let refusals = [
        (
            Turn::error(401, "authentication_error", &format!("{KEY} is not valid")),
            "did not accept the key",
        ),
        (Turn::error(429, "insufficient_quota", "Add credit"), "no credit left"),
    ];
    for (turn, why) in refusals {
        in_both_protocols(&[turn, Turn::text("Done.")], |scene| {
            let ran =
                scene.goal(&[]).exits(1).says(why).says("$0.00, 0 tokens").says("flynn resume");
            assert_eq!(scene.fake.requests().len(), 1);
            scene.run(&["resume", "--last"]).exits(0);
            let stored = std::fs::read(scene.path("../home/flynn/store/data-1/data.mdb")).unwrap();
            assert!(!ran.stderr.contains(KEY) && !String::from_utf8_lossy(&stored).contains(KEY));
        });
    }
}

#[test]
fn a_call_cut_by_the_output_limit_is_not_repaired() {
    let cut = Turn::raw_call("write", r#"{"path":"a","content":"hal"#).truncated();
    in_both_protocols(&[cut, Turn::text("Done.")], |scene| {
        scene.goal(&[]).exits(0);
        assert!(scene.results()[0].contains("cut off") && !scene.path("a").exists());
    });
}

#[test]
fn a_rejected_image_becomes_a_note() {
    let look = Turn::call("read", json!({"path": "dot.gif"}));
    let rejected = Turn::error(400, "invalid_request_error", "Could not process image");
    in_both_protocols(&[look, rejected, Turn::text("Done.")], |scene| {
        scene.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\0;");
        scene.goal(&[]).exits(0);
        let requests = scene.fake.requests();
        assert_eq!([1, 2].map(|at| requests[at].results()[0].images.len()), [1, 0]);
        assert!(scene.results()[0].contains("The image was removed"));
    });
}

#[test]
fn a_resume_sends_the_same_bytes_with_signed_reasoning_and_drops_it_for_another_provider() {
    let thinking = bash("echo hi").reasoning("").redacted_reasoning();
    let stop = || Turn::error(401, "authentication_error", "No");
    let scene = Scene::new(
        Protocol::Messages,
        Fake::script([thinking, stop(), stop(), Turn::text("Done.")]),
    );
    scene.goal(&[]).exits(1);
    scene.write("AGENTS.md", "Written between the two.");
    scene.run(&["resume", "--last"]).exits(1);
    let mut elsewhere = scene.command(&["resume", "--last", "--model", "openai"]);
    Ran::of(elsewhere.env("OPENAI_API_KEY", "another-key")).exits(0);

    let requests = scene.fake.requests();
    assert_eq!(requests[1].body, requests[2].body);
    let blocks = |at: usize| match &requests[at].messages[1] {
        Message::Assistant { reasoning, .. } => reasoning.len(),
        _ => usize::MAX,
    };
    assert_eq!((blocks(2), blocks(3), requests[3].protocol), (2, 0, Protocol::Chat));
}

#[test]
fn a_server_that_truncates_the_context_draws_a_warning() {
    let turns = ["seq 10000", "seq 2 10000", "seq 3 10000"].map(bash);
    let scene = Scene::script(turns.into_iter().chain([Turn::text("Done.").usage(4096, 5)]));
    scene.goal(&[]).exits(0).says("truncating the context");
}
