use flynn_core::*;

use crate::bench::{Bench, call, response};

#[test]
fn reads_run_together_writers_alone_and_results_keep_call_order() {
    let mut bench = Bench::start();
    bench.call_tools(&[
        ("read", "/project/a"),
        ("read", "/project/b"),
        ("write", "/project/c"),
        ("read", "/project/d"),
    ]);
    assert_eq!(bench.running(), ["/project/a", "/project/b"]);
    bench.finish_tool("/project/b", ToolOutput::text("B"));
    assert_eq!(bench.running(), ["/project/a"]);
    bench.finish_tool("/project/a", ToolOutput::text("A"));
    assert_eq!(bench.running(), ["/project/c"]);
    bench.finish_tool("/project/c", ToolOutput::text("C"));
    bench.finish_tool("/project/d", ToolOutput::text("D"));
    assert_eq!(bench.results(), ["A", "B", "C", "D"]);
    assert_eq!(bench.request().messages.len(), 3);
}

#[test]
fn what_the_grant_does_not_cover_never_runs() {
    let outside = ["/etc/passwd", "/project-two/a", "/project/../etc", "project/a", "/"];
    for (tool, path) in outside
        .iter()
        .flat_map(|path| [("read", *path), ("write", path)])
        .chain([("ungranted", "x")])
    {
        let mut bench = Bench::start();
        let events = bench.call_tools(&[(tool, path)]);
        assert_eq!(
            events,
            ["dispatch.end", "dispatch.rejected", "dispatch.start"],
            "{tool} {path}"
        );
        assert!(bench.tools.is_empty());
        assert!(bench.results()[0].starts_with("Denied: "));
        assert_eq!(bench.mission.tally().denied, 1);
    }
}

#[test]
fn a_read_grant_does_not_allow_writing() {
    let grant = Grant(vec![Capability::Read("/docs".into())]);
    assert!(grant.allows(&Capability::Read("/docs/a".into())));
    assert!(!grant.allows(&Capability::Write("/docs/a".into())));
    assert!(!Grant(vec![Capability::Write(String::new())]).allows(&Capability::Read("/a".into())));
}

#[test]
fn an_empty_grant_denies_even_the_model() {
    let bench = Bench::with(|settings| settings.grant = Grant::default());
    assert!(bench.asked.is_empty());
    assert_eq!(bench.status(), Some(Status::Failed));
}

#[test]
fn a_command_is_denied_without_a_sandbox() {
    let mut bench = Bench::with(|settings| settings.place.sandbox = Containment::InProcess);
    bench.call_tools(&[("bash", "true")]);
    assert!(bench.tools.is_empty());
    assert!(bench.results()[0].contains("need a sandbox"));
}

#[test]
fn unknown_tools_and_bad_arguments_are_answered_and_the_rest_run() {
    let mut bench = Bench::start();
    bench.call_tools(&[("nope", "x"), ("read", ""), ("bash", "true")]);
    bench.finish_tool("true", ToolOutput::text("ok"));
    let no_such = "There is no such tool. The tools are: read, write, bash, ungranted.";
    assert_eq!(bench.results(), [no_such, "NO ARGUMENTS", "ok"]);
}

#[test]
fn a_call_cut_by_the_output_limit_does_not_run_and_the_limit_rises() {
    let mut bench = Bench::start();
    assert_eq!(bench.request().output_limit, 16_384);
    bench.respond(response(vec![call("bash", "whole"), call("bash", "hal")], Finish::Truncated));
    bench.finish_tool("whole", ToolOutput::text("ok"));
    assert_eq!(bench.results(), ["ok", "CUT OFF"]);
    assert_eq!(bench.request().output_limit, 32_768);
}

#[test]
fn a_cut_answer_is_continued_and_joined() {
    let mut bench = Bench::start();
    bench.respond(response(vec![Part::Text("one ".into())], Finish::Truncated));
    assert_eq!(bench.last_user_text(), "CUT OFF");
    bench.say("two");
    assert_eq!((bench.status(), bench.mission.answer()), (Some(Status::Unverified), "one two"));
}

#[test]
fn endless_truncation_stops_and_can_be_resumed() {
    let mut bench = Bench::start();
    for _ in 0..6 {
        assert!(bench.request().output_limit <= 64_000);
        bench.respond(response(vec![Part::Text("la".into())], Finish::Truncated));
    }
    assert_eq!(bench.status(), Some(Status::Failed));
    bench.resume(None, None);
    assert_eq!((bench.last_user_text(), bench.request().output_limit), ("CUT OFF", 16_384));
}

#[test]
fn an_overdue_tool_is_stopped_and_the_model_is_told() {
    let mut bench = Bench::start();
    bench.call_tools(&[("bash", "sleep")]);
    assert_eq!(bench.wake(), 120_000);
    assert_eq!(bench.stopped, [2]);
    bench.finish_tool("sleep", ToolOutput::error("so far"));
    assert_eq!(bench.results(), ["so far\nTimed out after 120 s and was stopped."]);
    assert_eq!(bench.status(), None);
}

#[test]
fn a_tool_that_will_not_stop_ends_the_run_and_its_late_result_is_ignored() {
    let mut bench = Bench::start();
    bench.call_tools(&[("bash", "hang"), ("bash", "next")]);
    bench.wake();
    bench.wake();
    assert_eq!(bench.status(), Some(Status::Failed));
    assert_eq!(bench.running(), ["hang"]);
    assert_eq!(bench.finish_tool("hang", ToolOutput::text("late")), [""; 0]);
}

#[test]
fn the_version_last_seen_is_handed_to_the_next_call_on_that_path() {
    let mut bench = Bench::start();
    bench.call_tools(&[("read", "/project/a"), ("write", "/project/a")]);
    let seen = FileFact { path: "/project/a".into(), change: None, version: Some("v1".into()) };
    bench.finish_tool("/project/a", ToolOutput { files: vec![seen], ..ToolOutput::text("A") });
    let write = bench.tools.values().next().unwrap();
    assert_eq!(write.known_versions["/project/a"], "v1");
    assert!(bench.mission.changes().is_empty());
}

/// Plays turns until the run stops or `turns` are done. Returns the turns after which it was nudged.
fn play(
    bench: &mut Bench,
    turns: usize,
    turn: impl Fn(usize) -> (String, ToolOutput),
) -> Vec<usize> {
    let mut nudged = Vec::new();
    for index in 1..=turns {
        let (command, output) = turn(index);
        bench.call_tools(&[("bash", &command)]);
        if bench.finish_tool(&command, output).contains(&"note.added") {
            nudged.push(index);
        }
        if bench.status().is_some() {
            break;
        }
    }
    nudged
}

#[test]
fn the_same_failure_is_nudged_at_five_and_stopped_at_eight() {
    let mut bench = Bench::start();
    assert_eq!(play(&mut bench, 50, |_| ("make".into(), ToolOutput::error("no"))), [5]);
    assert_eq!((bench.status(), bench.mission.tally().turns), (Some(Status::Failed), 8));

    bench.resume(None, None);
    assert_eq!(play(&mut bench, 4, |_| ("make".into(), ToolOutput::error("no"))), [0; 0]);
    assert_eq!(bench.status(), None);
}

#[test]
fn a_loop_of_several_turns_is_caught() {
    let mut bench = Bench::start();
    assert_eq!(
        play(&mut bench, 50, |turn| (format!("step {}", turn % 3), ToolOutput::error("no"))),
        [15]
    );
    assert_eq!((bench.status(), bench.mission.tally().turns), (Some(Status::Failed), 24));
}

#[test]
fn different_files_new_results_and_new_attempts_are_no_loop() {
    let plays: [fn(usize) -> (String, ToolOutput); 3] = [
        |turn| (format!("cat {turn}"), ToolOutput::text("same")),
        |turn| ("poll".into(), ToolOutput::text(format!("{turn}%"))),
        |turn| match turn % 2 {
            0 => ("test".into(), ToolOutput::error("still failing")),
            _ => (format!("edit {turn}"), ToolOutput::text("ok")),
        },
    ];
    for turn in plays {
        let mut bench = Bench::start();
        assert_eq!(play(&mut bench, 50, turn), [0; 0]);
        assert_eq!(bench.status(), None);
    }
}
