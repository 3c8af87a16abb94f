use flynn_core::*;

use crate::bench::Bench;

#[test]
fn a_fork_has_the_conversation_and_numbers_of_its_moment_and_books_of_its_own() {
    let mut parent = Bench::start();
    parent.use_tool("read", "/project/a");
    parent.feed(Input::Steer("STEER".into()));
    let mut asked = parent.request().messages.to_vec();
    parent.say("LATER");

    let mut fork = parent.fork("run.steered", |_| {});
    assert_eq!((fork.status(), fork.mission.parent()), (Some(Status::Parked), Some(("PARENT", 7))));
    assert_eq!((*fork.mission.ledger(), fork.mission.tally()), Default::default());
    assert_eq!(fork.resume(None, None), ["run.resumed", "dispatch.start"]);
    asked.push(Message::User("STEER".into()));
    assert_eq!(*fork.asked[&4].messages, asked);
}

#[test]
fn a_call_with_no_result_is_judged_again_under_the_fork_s_grant() {
    let mut parent = Bench::start();
    parent.call_tools(&[("write", "/project/a"), ("write", "/project/b")]);
    parent.finish_tool("/project/a", ToolOutput::text("A"));
    parent.feed(Input::Cancel);

    let mut fork = parent.fork("run.cancelled", |_| {});
    let late = Input::Done(3, Outcome::Tool(ToolOutput::text("B")));
    assert_eq!(fork.feed(late), [""; 0]);
    fork.resume(None, None);
    assert_eq!(fork.running(), ["/project/b"]);

    let mut narrower = parent.fork("run.cancelled", |fork| fork.grant.0.truncate(1));
    narrower.resume(None, None);
    assert!(matches!(narrower.results()[..], ["A", second] if second.starts_with("Denied")));
}

#[test]
fn an_answer_given_to_the_parent_is_asked_for_again() {
    for approved in [true, false] {
        let mut parent = Bench::with(|settings| settings.autonomy = Autonomy::Ask);
        parent.call_tools(&[("bash", "ls")]);
        let answer = parent.answer(approved);
        parent.feed(answer.clone());
        let mut fork = parent.fork("approval.answered", |_| {});
        let resumed = fork.resume(None, None);
        assert_eq!(resumed, ["run.resumed", "approval.requested", "outcome.recorded"]);
        assert_eq!(fork.feed(answer), [""; 0]);
    }
}

#[test]
fn a_fork_of_a_verified_run_is_checked_again() {
    let mut parent = Bench::with(|settings| {
        settings.check = Some(Check { command: "make test".into(), baseline: "".into() })
    });
    parent.say("done");
    parent.finish_check(CheckExit::Code(0));
    let mut fork = parent.fork("outcome.recorded", |_| {});
    assert_eq!(fork.mission.last_check(), None);
    fork.resume(None, None);
    assert_eq!((fork.status(), fork.checks.len()), (None, 1));
}

#[test]
fn a_message_sets_a_fork_going_under_its_own_ceiling() {
    let mut fork = Bench::start().fork("run.started", |fork| fork.ceiling.tokens = Some(1));
    fork.feed(Input::Steer("STEER".into()));
    assert_eq!(fork.status(), Some(Status::OutOfBudget));
}

#[test]
fn a_run_that_has_not_started_cannot_be_forked_or_restored() {
    for input in [Input::Fork(Fork::default().into()), crate::files::restore(Purpose::Merge)] {
        assert_eq!(Mission::default().decide(Time(0), input).records, []);
    }
}
