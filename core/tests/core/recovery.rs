use flynn_core::*;

use crate::bench::Bench;

#[test]
fn an_interrupted_writer_is_reported_and_never_repeated() {
    let mut bench = Bench::start();
    bench.call_tools(&[("bash", "first"), ("bash", "second"), ("bash", "third")]);
    bench.finish_tool("first", ToolOutput::text("done"));
    bench.resume(None, None);
    assert!(bench.tools.is_empty());
    assert_eq!(
        bench.results(),
        ["done", "INTERRUPTED", "Not run: an earlier call of this turn was interrupted."]
    );
    assert_eq!(bench.mission.tally().interrupted, 1);
}

#[test]
fn an_interrupted_read_is_repeated_once() {
    let mut bench = Bench::start();
    bench.call_tools(&[("read", "/project/a")]);
    bench.resume(None, None);
    assert_eq!(bench.running(), ["/project/a"]);
    bench.resume(None, None);
    assert_eq!(bench.results(), ["INTERRUPTED"]);
}

#[test]
fn an_interrupted_model_call_forfeits_its_hold_and_is_asked_again() {
    let mut bench = Bench::start();
    let (request, hold) = (bench.request().clone(), bench.mission.ledger().held);
    assert_eq!(bench.resume(None, None), ["run.resumed", "dispatch.end", "dispatch.start"]);
    assert_eq!(*bench.request(), request);
    assert_eq!(
        *bench.mission.ledger(),
        Ledger { spent: Amount::default(), unconfirmed: hold, held: hold }
    );
}

#[test]
fn a_result_from_before_the_crash_or_a_second_result_is_ignored() {
    let mut bench = Bench::start();
    bench.call_tools(&[("read", "/project/a")]);
    bench.resume(None, None);
    let late = |call| Input::Done(call, Outcome::Tool(ToolOutput::text("late")));
    assert_eq!(bench.feed(late(2)), [""; 0]);
    bench.finish_tool("/project/a", ToolOutput::text("A"));
    assert_eq!(bench.feed(late(3)), [""; 0]);
    assert_eq!(bench.feed(late(4)), [""; 0], "call 4 is the model's");
    assert_eq!(bench.results(), ["A"]);
}

#[test]
fn cancel_stops_what_runs_skips_the_rest_and_pairs_every_call() {
    let mut bench = Bench::start();
    bench.call_tools(&[("bash", "slow"), ("bash", "next")]);
    bench.feed(Input::Cancel);
    assert_eq!((bench.stopped.as_slice(), bench.status()), (&[2][..], None));
    assert_eq!(bench.feed(Input::Cancel), [""; 0]);
    bench.finish_tool("slow", ToolOutput::error("so far"));
    assert_eq!(bench.status(), Some(Status::Interrupted));
    assert!(bench.asked.is_empty());

    bench.resume(Some("go on"), None);
    assert_eq!(bench.results(), ["so far\nINTERRUPTED", "Not run: the run was stopped first."]);
    assert_eq!(bench.last_user_text(), "go on");
}

#[test]
fn a_message_during_a_reply_follows_it_and_is_read_before_any_call_runs() {
    let mut bench = Bench::start();
    bench.feed(Input::Steer("leave db/ alone".into()));
    bench.call_tools(&[("bash", "rm -r db")]);
    assert!(bench.tools.is_empty());
    assert_eq!(bench.last_user_text(), "leave db/ alone");
    assert_eq!(bench.request().messages.len(), 4);
}

#[test]
fn a_message_during_the_last_reply_is_still_answered() {
    let mut bench = Bench::start();
    bench.feed(Input::Steer("and this".into()));
    bench.say("done");
    assert_eq!((bench.status(), bench.mission.answer()), (None, ""));
    bench.say("that too");
    assert_eq!(bench.mission.answer(), "that too");
}

#[test]
fn resuming_a_finished_run_calls_no_model_unless_there_is_a_message() {
    let mut bench = Bench::start();
    bench.say("done");
    assert_eq!(bench.feed(Input::Steer("too late".into())), [""; 0]);
    assert_eq!(bench.resume(None, None), ["run.resumed", "outcome.recorded"]);
    assert_eq!(bench.mission.answer(), "done");
    bench.resume(Some("more"), None);
    assert_eq!(bench.request().messages.len(), 3);
}
