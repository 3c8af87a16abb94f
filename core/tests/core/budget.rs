use flynn_core::*;
use proptest::prelude::*;

use crate::bench::{Bench, call, response, settings, usage};
use crate::strategies::seeded;

fn capped(cost: &str) -> Bench {
    Bench::with(|settings| settings.ceiling.cost = Some(cost.parse().unwrap()))
}

#[test]
fn a_call_that_could_pass_the_ceiling_is_not_sent_until_it_is_raised() {
    let mut bench = capped("0.01");
    assert!(bench.asked.is_empty());
    assert_eq!(bench.status(), Some(Status::OutOfBudget));
    assert!(bench.reason().contains("of the $0.01 ceiling"), "{}", bench.reason());

    bench.resume(None, Some(settings()));
    bench.say("done");
    assert_eq!(bench.mission.ledger().spent, Amount { cost: Money(600_000), tokens: 110 });
    assert_eq!(bench.mission.ledger().held, Amount::default());
}

#[test]
fn the_output_limit_shrinks_to_exactly_what_remains() {
    let bench = capped("0.10");
    let left = Money(100_000_000 - bench.mission.ledger().held.cost.0);
    assert!(left < Money(20_000), "less than one output token is left, not {left}");
    assert!((1_024..16_384).contains(&bench.request().output_limit));
}

#[test]
fn the_output_limit_fits_the_model_and_what_is_left_of_its_window() {
    assert_eq!(Bench::with(|it| it.model.max_output = 512).request().output_limit, 512);

    let mut bench = Bench::with(|it| it.model.context_window = Some(8_192));
    for (counted, limits) in [(6_000, 2_000..2_192), (8_000, 1_024..1_025)] {
        let reply = response(vec![call("bash", "true")], Finish::Complete);
        bench.respond(Response { billing: Billing::Final(usage(counted, 10)), ..reply });
        bench.finish_tool("true", ToolOutput::text("ok"));
        assert!(limits.contains(&bench.request().output_limit));
    }
}

#[test]
fn tokens_and_turns_are_bounded_too() {
    let bench = Bench::with(|it| it.ceiling = Ceiling { cost: None, tokens: Some(2_000) });
    assert!(bench.reason().contains("of the 2000 allowed"), "{}", bench.reason());

    let mut bench = Bench::with(|it| it.limits.turns = 1);
    bench.call_tools(&[("bash", "true")]);
    bench.finish_tool("true", ToolOutput::text("ok"));
    assert_eq!(
        (bench.status(), bench.reason()),
        (Some(Status::OutOfBudget), "the turn limit of 1 was reached")
    );
}

#[test]
fn a_cut_call_spends_what_was_seen_and_leaves_the_rest_unconfirmed() {
    let mut bench = Bench::start();
    let hold = bench.mission.ledger().held;
    let finish = Finish::Fault(Fault::new(FaultKind::Cut, ""));
    bench.respond(Response {
        parts: vec![Part::Text("12345".into())],
        finish,
        billing: Billing::Open(usage(300, 1)),
    });
    let ledger = bench.mission.ledger();
    assert_eq!(ledger.spent.tokens, 305);
    assert_eq!(ledger.committed(), hold);
}

#[test]
fn a_reply_with_no_usage_or_with_zeros_is_not_free() {
    for billing in [Billing::Open(Usage::default()), Billing::Final(Usage::default())] {
        let mut bench = Bench::start();
        let hold = bench.mission.ledger().held;
        bench.respond(Response {
            billing,
            ..response(vec![Part::Text("done".into())], Finish::Complete)
        });
        assert_eq!(bench.mission.ledger().committed(), hold);
        assert!(bench.mission.ledger().spent.cost > Money(0));
        assert_eq!(bench.warnings(), [WarningKind::UsageMissing]);
    }
}

#[test]
fn a_report_above_the_hold_is_recorded_in_full_and_stops_the_run() {
    let mut bench = capped("1");
    let reply = response(vec![call("bash", "true")], Finish::Complete);
    bench.respond(Response { billing: Billing::Final(usage(1_000_000, 1)), ..reply });
    bench.finish_tool("true", ToolOutput::text("ok"));
    assert_eq!(bench.mission.ledger().spent.cost, Money(4_000_020_000));
    assert_eq!(bench.warnings(), [WarningKind::HoldExceeded]);
    assert_eq!(bench.status(), Some(Status::OutOfBudget));
}

#[test]
fn another_model_is_not_bounded_by_the_last_one_s_counts() {
    let mut bench = Bench::start();
    bench.call_tools(&[("bash", "cat")]);
    bench.finish_tool("cat", ToolOutput::text("x".repeat(5_000)));
    bench.say("done");
    let mut other = settings();
    other.model.base_url = "http://localhost".into();
    bench.resume(Some("more"), Some(other));
    assert!(bench.mission.ledger().held.tokens > 16_384 + 5_000);
}

/// What a provider that counts a token for every byte would count.
fn bytes(request: &Request) -> u64 {
    let message = |message: &Message| match message {
        Message::User(text) => text.len(),
        Message::Assistant { parts, .. } => {
            tool_uses(parts).map(|it| it.name.len() + it.arguments.len()).sum()
        }
        Message::Results(results) => results.iter().map(|result| result.text.len()).sum(),
    };
    (request.system.len() + request.messages.iter().map(message).sum::<usize>()) as u64
}

proptest! {
    #![proptest_config(seeded(128))]

    /// The provider always writes to the limit and bills at its dearest, whether or not it says so.
    #[test]
    fn what_is_billed_never_passes_the_ceiling(
        ceiling in 0..3_000_000_000u64,
        turns in prop::collection::vec((0..5u8, 0..40_000usize), 1..30),
    ) {
        let price = settings().model.price.unwrap();
        let mut bench = Bench::with(|it| it.ceiling.cost = Some(Money(ceiling)));
        let mut billed = 0;
        for (index, (fate, printed)) in turns.into_iter().enumerate() {
            if bench.status().is_some() {
                break;
            }
            let request = bench.request();
            let counts = Usage { cache_write: bytes(request), output: request.output_limit, ..Usage::default() };
            billed += price.cost(&counts).0;
            prop_assert!(billed <= ceiling);

            let command = format!("step {index}");
            let reply = response(vec![call("bash", &command)], Finish::Complete);
            let unreported = Billing::Open(Usage::default());
            match fate {
                0 => bench.resume(None, None),
                1 => bench.respond(Response { finish: Finish::Fault(Fault::new(FaultKind::Cut, "")), billing: unreported, ..reply }),
                2 => bench.respond(Response { billing: unreported, ..reply }),
                _ => bench.respond(Response { billing: Billing::Final(counts), ..reply }),
            };
            if !bench.tools.is_empty() {
                bench.finish_tool(&command, ToolOutput::text("x".repeat(printed)));
            } else if bench.asked.is_empty() && bench.status().is_none() {
                bench.wake();
            }
            let committed = bench.mission.ledger().committed().cost.0;
            prop_assert!(billed <= committed && committed <= ceiling);
        }
    }
}
