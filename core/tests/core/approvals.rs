use flynn_core::*;

use crate::bench::{Bench, settings};

fn asking() -> Bench {
    Bench::with(|settings| {
        settings.rules.ask =
            Grant(vec![Capability::Write("/project/db".into()), Capability::Read("/etc".into())])
    })
}

#[test]
fn a_call_that_waits_blocks_later_ones_and_the_run_parks_once_nothing_is_in_flight() {
    let mut bench = asking();
    bench.call_tools(&[("read", "/project/a"), ("read", "/etc/hosts"), ("read", "/project/b")]);
    assert_eq!((bench.running(), bench.status()), (vec!["/project/a"], None));
    bench.finish_tool("/project/a", ToolOutput::text("A"));
    assert_eq!(
        (bench.status(), bench.mission.ledger().held),
        (Some(Status::Parked), Amount::default())
    );

    assert_eq!(
        bench.resume(None, None),
        ["run.resumed", "outcome.recorded"],
        "it does not ask twice"
    );
    assert_eq!(
        bench.feed(bench.answer(true)),
        ["approval.answered", "dispatch.start", "dispatch.start"]
    );
    assert_eq!((bench.running(), bench.status()), (vec!["/etc/hosts", "/project/b"], None));
}

#[test]
fn an_approval_binds_to_one_request_and_its_arguments() {
    let mut bench = asking();
    bench.call_tools(&[("write", "/project/db/a"), ("write", "/project/db/a")]);
    let first = bench.answer(true);
    let request = bench.mission.pending_approval().unwrap().0;
    assert_eq!(
        bench.feed(Input::Answer { request, digest: "other".into(), consent: Consent::Once }),
        [""; 0]
    );
    bench.feed(first.clone());
    bench.finish_tool("/project/db/a", ToolOutput::text("ok"));

    assert_eq!(bench.feed(first), [""; 0], "the same call again needs its own");
    bench.feed(bench.answer(false));
    assert_eq!(bench.results(), ["ok", "Not run: the user declined it."]);
}

#[test]
fn a_message_a_cancel_or_a_narrower_policy_withdraws_the_request() {
    let narrower = Input::Resume { message: None, settings: Some(settings().into()) };
    for (input, result) in [
        (Input::Steer("no".into()), "a message first"),
        (Input::Cancel, "stopped first"),
        (narrower, "Denied"),
    ] {
        let mut bench = asking();
        bench.call_tools(&[("read", "/etc/hosts")]);
        let late = bench.answer(true);
        bench.feed(input);
        assert!(bench.results()[0].contains(result));
        assert_eq!(bench.feed(late), [""; 0]);
    }
}
