use flynn_core::*;

use crate::bench::Bench;

fn checked() -> Bench {
    Bench::with(|settings| {
        settings.check = Some(Check { command: "make test".into(), baseline: "".into() })
    })
}

#[test]
fn only_a_passing_check_verifies() {
    let mut unchecked = Bench::start();
    unchecked.say("All tests pass.");
    assert_eq!(unchecked.status(), Some(Status::Unverified));

    let mut bench = checked();
    bench.say("All tests pass.");
    assert_eq!(bench.status(), None);
    assert_eq!(
        bench.finish_check(CheckExit::Code(0)),
        ["dispatch.end", "check.recorded", "outcome.recorded"]
    );
    let ending = bench.mission.ending().unwrap();
    assert_eq!((ending.status, ending.check), (Status::Verified, Some(2)));
}

#[test]
fn a_failure_goes_back_three_times() {
    let mut bench = checked();
    for _ in 0..3 {
        bench.say("All tests pass.");
        bench.finish_check(CheckExit::Code(2));
        assert_eq!(
            bench.last_user_text(),
            "CHECK FAILED\n\n$ make test\nCHECK OUTPUT\n[exit code 2]"
        );
        assert_eq!(bench.mission.answer(), "", "a refuted claim is no answer");
    }
    bench.say("All tests pass.");
    bench.finish_check(CheckExit::Code(2));
    assert_eq!(bench.status(), Some(Status::CheckFailed));

    bench.resume(None, None);
    bench.finish_check(CheckExit::Code(2));
    assert_eq!(bench.status(), None, "a resumed run has its attempts again");
}

#[test]
fn a_pass_does_not_outlive_later_work_or_a_resume() {
    let mut bench = checked();
    bench.say("done");
    bench.feed(Input::Steer("one more thing".into()));
    bench.finish_check(CheckExit::Code(0));
    bench.call_tools(&[("write", "/project/a")]);
    bench.finish_tool("/project/a", ToolOutput::text("ok"));
    bench.say("done again");
    assert_eq!(bench.status(), None);
    bench.finish_check(CheckExit::Code(0));

    bench.resume(None, None);
    assert_eq!((bench.status(), bench.checks.len()), (None, 1));
}

#[test]
fn a_check_that_times_out_fails() {
    let mut bench = checked();
    bench.say("done");
    bench.wake();
    bench.finish_check(CheckExit::Stopped);
    assert!(bench.last_user_text().ends_with("[timed out]"));
}

#[test]
fn a_check_that_did_not_run_to_its_end_records_no_verdict() {
    let mut bench = checked();
    bench.say("done");
    assert_eq!(
        bench.finish_check(CheckExit::NotRun),
        ["dispatch.end", "run.halting", "outcome.recorded"]
    );
    assert_eq!(bench.status(), Some(Status::Failed));

    bench.resume(None, None);
    bench.feed(Input::Cancel);
    assert_eq!(bench.finish_check(CheckExit::Stopped), ["dispatch.end", "outcome.recorded"]);
    assert_eq!(bench.status(), Some(Status::Interrupted));
}
