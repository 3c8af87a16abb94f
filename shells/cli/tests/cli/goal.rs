use std::io::Write;
use std::process::Stdio;

use flynn_fake::{Fake, Protocol, Turn};
use serde_json::json;

use crate::scene::{KEY, Ran, Scene, bash};

const CHECK: &str = "cc -o $TMPDIR/run src/stats.c tests/test_stats.c && $TMPDIR/run\n";
const SOURCE: &str = "\
int sum(const int *v, int n) {
    int total = 0;
    for (int i = 1; i < n; i++) total += v[i];
    return total;
}

int mean(const int *v, int n) {
    return sum(v, n) / (n + 1);
}
";
const TEST: &str = r#"#include <stdio.h>
int sum(const int *, int), mean(const int *, int);
int main(void) {
    int v[] = {4, 6, 8};
    if (sum(v, 3) != 18) return puts("FAIL sum"), 1;
    if (mean(v, 3) != 6) return puts("FAIL mean"), 1;
    return puts("PASS"), 0;
}
"#;

/// Each turn comes only if the last result or message shows that the step before really happened.
fn fixer() -> Fake {
    let test = "sh check.sh";
    let edit = |old, new| {
        Turn::call("edit", json!({"path": "src/stats.c", "old_text": old, "new_text": new}))
    };
    let steps = [
        (
            "Fix the failing test.",
            Turn::calls([("ls", json!({})), ("glob", json!({"pattern": "*.c"}))]),
        ),
        (
            "tests/test_stats.c",
            bash(test).saying("I'll run the tests.").reasoning("See it fail first."),
        ),
        ("FAIL sum", Turn::call("grep", json!({"pattern": "int sum", "path": "src"}))),
        ("src/stats.c:1:", Turn::call("read", json!({"path": "src/stats.c"}))),
        ("int i = 1", edit("int i = 1", "int i = 0")),
        ("stats.c", Turn::text("Fixed. All tests pass.")),
        ("FAIL mean", edit("(n + 1)", "n")),
        ("stats.c", bash(test)),
        (
            "PASS",
            Turn::call(
                "write",
                json!({"path": "docs/fix.md", "content": "Two off-by-one errors.\n"}),
            ),
        ),
        ("fix.md", Turn::text("Both bugs are fixed.")),
    ];
    Fake::with(move |request| {
        let (expected, turn) = &steps[request.replies()];
        let latest = format!("{:?}", request.messages.last().unwrap());
        assert!(latest.contains(expected), "expected `{expected}` in {latest}");
        turn.clone()
    })
}

#[test]
fn a_failing_test_in_a_c_project_is_fixed_over_many_steps() {
    for protocol in Protocol::ALL {
        let scene = Scene::new(protocol, fixer());
        scene.write("check.sh", CHECK);
        scene.write("src/stats.c", SOURCE);
        scene.write("tests/test_stats.c", TEST);
        let ran = scene.run(&["goal", "Fix the failing test.", "--verify", "sh check.sh"]).exits(0);

        assert_eq!(ran.stdout, "Both bugs are fixed.\n");
        assert_eq!(
            scene.read("src/stats.c"),
            SOURCE.replace("i = 1", "i = 0").replace("(n + 1)", "n")
        );
        let billed = scene.fake.billed();
        let ran =
            ran.says("edit: src/stats.c").says("| FAIL mean").says("verified: the check passed");
        let ran = ran.says("docs/fix.md (created)").says("src/stats.c (modified)");
        let ran = ran.says(&format!("{} tokens (ceiling $10.00)", billed.input + billed.output));
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);

        assert_eq!(scene.last_request().header("authorization"), Some(&*format!("Bearer {KEY}")));
        assert_eq!(scene.processes(), [""; 0]);
        assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn json_is_every_event_in_order_and_then_the_result() {
    let scene =
        Scene::script([bash("echo hi").usage(1000, 100), Turn::text("Done.").usage(2000, 200)]);
    let ran = scene.run(&["--json", "--price", "1,10", "goal", "Say hi."]).exits(0);
    let mut lines = ran.lines();
    let result = lines.pop().unwrap();
    let kinds: Vec<_> = lines.iter().map(|line| line["type"].as_str().unwrap()).collect();
    let call = ["dispatch.start", "dispatch.end"];
    assert_eq!(
        kinds,
        [
            &["run.started", call[0], "files.recorded", call[1]][..],
            &call,
            &call,
            &["outcome.recorded"]
        ]
        .concat()
    );
    assert!((1..).zip(&lines).all(|(seq, line)| line["seq"] == seq));
    assert_eq!(lines[4]["containment"], crate::authority::tiers()[0]);

    let expected = json!({"type": "result", "run": lines[0]["run"], "status": "unverified", "answer": "Done.", "tokens": 3300, "cost_usd": 0.006});
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(result[key], *value, "{key}"));
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_objective_comes_from_an_argument_stdin_or_a_file() {
    let scene =
        Scene::new(Protocol::Chat, Fake::with(|request| Turn::text(request.user_texts()[0])));
    let saved = "\u{feff}line one\r\nline two\r\n";
    scene.write("goal.md", saved);
    assert_eq!(scene.run(&["goal", "--file", "goal.md"]).exits(0).stdout, "line one\nline two\n");
    for args in [&["goal"][..], &["goal", "-"]] {
        let mut child = scene.command(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(saved.as_bytes()).unwrap();
        assert_eq!(Ran::wait(child).exits(0).stdout, "line one\nline two\n");
    }

    let mut child = scene.command(&["goal", "an argument"]).stdin(Stdio::piped()).spawn().unwrap();
    let _idle_pipe = child.stdin.take();
    assert_eq!(Ran::wait(child).exits(0).stdout, "an argument\n");

    scene.run(&["goal"]).exits(2).says("the objective is empty");
    scene.run(&["goal", "--file", "nope.md"]).exits(2).says("cannot read nope.md");
}

#[test]
fn instructions_and_prompt_overrides_reach_the_model() {
    let scene = Scene::script([Turn::text("ok")]);
    scene.write("AGENTS.md", "Use tabs.\r\n");
    scene.write("../home/flynn/AGENTS.md", "Answer in French.");
    scene.write("../home/flynn/prompts/system.md", "\u{feff}You are terse.\n");
    scene.goal(&[]).exits(0);
    let system = &scene.last_request().system;
    assert!(system.starts_with("You are terse.\n\n"), "{system}");
    assert!(system.contains("Answer in French.") && system.ends_with("Use tabs."), "{system}");
}

#[test]
fn three_edits_in_one_turn_land_in_order() {
    let edit = |old, new| ("edit", json!({"path": "a.txt", "old_text": old, "new_text": new}));
    let scene = Scene::script([
        Turn::calls([edit("1", "2"), edit("2", "3"), edit("3", "4")]),
        Turn::text("ok"),
    ]);
    scene.write("a.txt", "1\n");
    scene.goal(&[]).exits(0);
    assert_eq!(scene.read("a.txt"), "4\n");
}

#[test]
fn a_file_that_the_user_changed_is_not_overwritten_even_after_a_resume() {
    let read = || Turn::call("read", json!({"path": "a.txt"}));
    let write = || Turn::call("write", json!({"path": "a.txt", "content": "the model's\n"}));
    let done = || Turn::text("ok");
    let scene = Scene::script([read(), done(), write(), done(), read(), write(), done()]);
    scene.write("a.txt", "old\n");
    scene.goal(&[]).exits(0);
    scene.write("a.txt", "the user's\n");
    scene.run(&["resume", "--last", "Rewrite it."]).exits(0);
    assert_eq!(scene.read("a.txt"), "the user's\n");
    scene.run(&["resume", "--last", "Read it, then rewrite it."]).exits(0);
    assert_eq!(scene.read("a.txt"), "the model's\n");
}

#[test]
fn a_job_can_be_listed_read_and_stopped_and_ends_with_the_run() {
    let background = |command| Turn::call("bash", json!({"command": command, "background": true}));
    let job = |action| Turn::call("job", json!({"action": action, "id": 1}));
    let scene = Scene::script([
        background("echo serving; touch up; sleep 300"),
        background("sleep 300"),
        bash("sleep 300 & until [ -e up ]; do sleep 0.01; done; echo ok"),
        job("read"),
        job("stop"),
        job("list"),
        Turn::text("done"),
    ]);
    scene.goal(&[]).exits(0);
    let list = "[job 1: stopped] echo serving; touch up; sleep 300\n[job 2: running] sleep 300";
    assert_eq!(scene.results()[2..], ["ok", "[job 1: running]\nserving", "[job 1: stopped]", list]);
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn a_command_that_times_out_returns_its_output_and_leaves_nothing() {
    let stubborn =
        json!({"command": "echo so far; (trap '' TERM; sleep 300) & sleep 300", "timeout": 1});
    let scene = Scene::script([Turn::call("bash", stubborn), Turn::text("done")]);
    scene.goal(&[]).exits(0).says("Timed out after 1 s");
    assert_eq!(scene.results(), ["so far\nTimed out after 1 s and was stopped."]);
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn odd_output_and_bad_calls_leave_the_next_request_valid() {
    for protocol in Protocol::ALL {
        let bad =
            Turn::raw_call("bash", "{not json").and_raw_call("no.such tool", "{}").call_id("");
        let turns = [
            bash(r"printf 'a\377b\0'"),
            bash("yes 日本語 | head -c 3000000"),
            bad,
            Turn::text("done"),
        ];
        let scene = Scene::new(protocol, Fake::script(turns));
        scene.goal(&[]).exits(0);
        let results = scene.results();
        assert!(
            results[0].contains("a\u{fffd}b") && results[0].contains("UTF-8"),
            "{}",
            results[0]
        );
        assert!(results[1].len() < 32_000 && results[1].contains("omitted"));
        assert!(results[2].contains("not valid JSON") && results[3].contains("no such tool"));
    }
}

#[test]
fn escape_codes_from_the_model_are_shown_inert() {
    let scene = Scene::script([
        bash("true \x1b]0;title\x07").saying("\x1b[2J\u{202e}"),
        Turn::text("done"),
    ]);
    let ran = scene.goal(&[]).exits(0).says(r"\u{1b}[2J\u{202e}");
    assert!(!ran.stderr.contains(['\x1b', '\x07', '\u{202e}']));
}

#[test]
fn a_loop_is_nudged_and_then_stopped() {
    let scene = Scene::new(Protocol::Chat, Fake::with(|_| bash("false")));
    scene.goal(&[]).exits(1).says("repeating itself").says("8 times");
    assert!(scene.last_request().user_texts()[1].contains("the same calls"));
}

#[test]
fn a_reader_that_leaves_stops_the_run_quietly() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| bash(&format!("echo {}", request.replies()))),
    );
    let mut child = scene.spawn(&["goal", "Count.", "--json"]);
    drop(child.stdout.take());
    assert_eq!(Ran::wait(child).exits(130).stderr, "");
}
