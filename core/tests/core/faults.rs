use flynn_core::*;

use crate::bench::{Bench, response, usage};

#[test]
fn a_passing_fault_is_retried_with_growing_waits_and_then_fails() {
    let mut bench = Bench::start();
    for full in [500, 1_000, 2_000, 4_000, 8_000, 16_000] {
        assert_eq!(
            bench.fail(Fault::new(FaultKind::Unavailable, "")),
            ["dispatch.end", "retry.scheduled"]
        );
        assert_eq!(bench.feed(Input::Wake), [""; 0], "an early wake starts nothing");
        assert!((full * 3 / 4..=full).contains(&bench.wake()));
    }
    bench.fail(Fault::new(FaultKind::Unavailable, "busy"));
    assert_eq!(bench.status(), Some(Status::Failed));
    assert_eq!(bench.reason(), "the provider is unavailable: busy (attempts: 7)");
    assert_eq!(bench.mission.ledger().committed(), Amount::default());
}

#[test]
fn a_good_reply_restores_the_retries() {
    let mut bench = Bench::with(|settings| settings.limits.retries = 1);
    for command in ["a", "b", "c"] {
        bench.fail(Fault::new(FaultKind::Cut, ""));
        bench.wake();
        bench.call_tools(&[("bash", command)]);
        bench.finish_tool(command, ToolOutput::text("ok"));
    }
    assert_eq!(bench.status(), None);
}

#[test]
fn retry_after_is_obeyed_and_can_be_cancelled() {
    let limited = |ms| Fault { retry_after_ms: Some(ms), ..Fault::new(FaultKind::RateLimited, "") };
    let mut bench = Bench::start();
    bench.fail(limited(2_000));
    assert_eq!(bench.wake(), 2_000);
    bench.fail(limited(60_000));
    assert_eq!(bench.feed(Input::Cancel), ["run.cancelled", "outcome.recorded"]);
    assert_eq!((bench.status(), bench.mission.wake_at()), (Some(Status::Interrupted), None));

    bench.resume(None, None);
    bench.fail(limited(24 * 3_600_000));
    assert!(bench.reason().contains("1440 minutes"));
}

#[test]
fn a_lasting_fault_stops_at_once_and_stays_resumable() {
    use FaultKind::*;
    for kind in [Auth, Quota, Misdirected, BadRequest, ContextOverflow, Refused] {
        let mut bench = Bench::start();
        assert_eq!(bench.fail(Fault::new(kind, "because")), ["dispatch.end", "outcome.recorded"]);
        assert!(bench.reason().ends_with("because"));
        bench.resume(None, None);
        bench.say("done");
        assert_eq!(bench.status(), Some(Status::Unverified));
    }
}

#[test]
fn an_empty_reply_is_never_an_answer() {
    let mut bench = Bench::with(|settings| settings.limits.retries = 1);
    bench.say(" \n");
    bench.wake();
    assert_eq!(bench.request().messages.len(), 1);
    bench.respond(response(Vec::new(), Finish::Complete));
    assert_eq!(bench.status(), Some(Status::Failed));
    assert_eq!(bench.mission.ledger().spent.tokens, 220, "both attempts were billed");
}

#[test]
fn the_calls_of_a_failed_reply_do_not_run() {
    let mut bench = Bench::start();
    bench.respond(response(
        vec![crate::bench::call("bash", "rm")],
        Finish::Fault(Fault::new(FaultKind::Cut, "")),
    ));
    bench.wake();
    assert!(bench.tools.is_empty());
    assert_eq!(bench.request().messages.len(), 1);
}

#[test]
fn a_rejected_image_gives_way_to_a_note_once() {
    let mut bench = Bench::start();
    bench.call_tools(&[("read", "/project/a.png")]);
    let mut output = ToolOutput::text("an image");
    output.result.images.push(Image { media_type: "image/png".into(), base64: "AAAA".into() });
    bench.finish_tool("/project/a.png", output);
    let events = bench.fail(Fault::new(FaultKind::BadRequest, "bad image"));
    assert_eq!(events, ["dispatch.end", "images.dropped", "dispatch.start"]);
    assert_eq!(bench.request().edition, 1);
    assert!(bench.results()[0].contains("The image was removed"));

    bench.fail(Fault::new(FaultKind::BadRequest, "something else"));
    assert_eq!(bench.status(), Some(Status::Failed));
}

#[test]
fn a_model_call_past_its_deadline_is_stopped_and_retried() {
    let mut bench = Bench::start();
    assert_eq!(bench.wake(), 3_600_000);
    assert_eq!(bench.stopped, [1]);
    assert_eq!(bench.fail(Fault::new(FaultKind::Stopped, "")), ["dispatch.end", "retry.scheduled"]);
}

#[test]
fn a_server_that_truncates_the_context_draws_one_warning() {
    for (counted, warnings) in [(20_000, vec![]), (4_096, vec![WarningKind::ContextTruncated])] {
        let mut bench = Bench::start();
        bench.call_tools(&[("bash", "cat")]);
        bench.finish_tool("cat", ToolOutput::text("word ".repeat(16_000)));
        for command in ["a", "b"] {
            let reply = response(vec![crate::bench::call("bash", command)], Finish::Complete);
            bench.respond(Response { billing: Billing::Final(usage(counted, 10)), ..reply });
            bench.finish_tool(command, ToolOutput::text("ok"));
        }
        assert_eq!(bench.warnings(), warnings);
    }
}
