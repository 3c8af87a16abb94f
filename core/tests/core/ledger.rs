//! Holds and charges, against books that are kept here, for any price and any reports.

use flynn_core::*;
use proptest::prelude::*;

use crate::bench::{Bench, call, response};
use crate::strategies::{price_of, seeded, usage_of};

/// How a model call ends.
#[derive(Clone, Copy, Debug)]
enum Fate {
    Reported(Usage),
    Cut(Usage),
    TurnedAway,
    Crash,
}

fn fates() -> impl Strategy<Value = Vec<Fate>> {
    let fate = prop_oneof![
        usage_of(1..3_000u64).prop_map(Fate::Reported),
        usage_of(1..3_000u64).prop_map(Fate::Cut),
        Just(Fate::TurnedAway),
        Just(Fate::Crash),
    ];
    prop::collection::vec(fate, 1..6)
}

fn price() -> impl Strategy<Value = Price> {
    price_of(0..Money::usd(50).0, 0..10_000u64)
}

/// Ends the call in flight, and goes on until the next is sent or refused.
fn end_call(bench: &mut Bench, fate: Fate) {
    let command = format!("step {}", bench.log.len());
    let reply = response(vec![call("bash", &command)], Finish::Complete);
    let cut = Fault::new(FaultKind::Cut, "");
    match fate {
        Fate::Reported(usage) => {
            bench.respond(Response { billing: Billing::Final(usage), ..reply });
            bench.finish_tool(&command, ToolOutput::text("ok"));
        }
        Fate::Cut(seen) => {
            let (finish, billing) = (Finish::Fault(cut), Billing::Open(seen));
            bench.respond(Response { parts: Vec::new(), finish, billing });
            bench.wake();
        }
        Fate::TurnedAway => {
            bench.fail(cut);
            bench.wake();
        }
        Fate::Crash => _ = bench.resume(None, None),
    }
}

/// Of the latest model call, sent or refused.
fn reservation(bench: &Bench) -> Reservation {
    let latest = bench.log.iter().rev().find_map(|record| match record.event {
        Event::DispatchStart { action: Action::Model(it), .. }
        | Event::DispatchRejected { action: Action::Model(it), .. } => Some(it),
        _ => None,
    });
    latest.unwrap()
}

/// Nanodollars and tokens.
fn pair(amount: Amount) -> [u64; 2] {
    [amount.cost.0, amount.tokens]
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn the_output_limit_is_the_largest_that_fits(
        price in price(),
        cost in prop::option::of(0..Money::usd(2).0),
        tokens in prop::option::of(0..60_000u64),
        max_output in prop_oneof![1..1_024u64, 1_024..16_384u64, Just(64_000)],
        fates in fates(),
    ) {
        let mut bench = Bench::with(|it| {
            it.ceiling = Ceiling { cost: cost.map(Money), tokens };
            (it.model.price, it.model.max_output) = (Some(price), max_output);
        });
        for fate in fates {
            let Ledger { spent, unconfirmed, .. } = *bench.mission.ledger();
            let input = reservation(&bench).input_bound;
            let fits = |output: &u64| {
                let worst = spent.cost.0 + unconfirmed.cost.0 + price.worst_case(input, *output).0;
                cost.is_none_or(|most| worst <= most)
                    && tokens.is_none_or(|most| spent.tokens + unconfirmed.tokens + input + output <= most)
            };
            let useful = max_output.min(1_024)..=max_output.min(16_384);
            let Some(request) = bench.asked.values().next() else {
                prop_assert!(!fits(useful.start()));
                prop_assert_eq!(bench.status(), Some(Status::OutOfBudget));
                break;
            };
            let limit = request.output_limit;
            prop_assert!(useful.contains(&limit) && fits(&limit));
            prop_assert!(limit == *useful.end() || !fits(&(limit + 1)));
            end_call(&mut bench, fate);
        }
    }

    #[test]
    fn the_ledger_balances(price in price(), fates in fates()) {
        let mut bench = Bench::with(|it| (it.ceiling, it.model.price) = (Ceiling::default(), Some(price)));
        let (mut spent, mut unconfirmed) = ([0; 2], [0; 2]);
        for fate in fates {
            let (input, output) = (reservation(&bench).input_bound, bench.request().output_limit);
            let hold = [price.worst_case(input, output).0, input + output];
            prop_assert_eq!(pair(bench.mission.ledger().held), hold);

            end_call(&mut bench, fate);
            let seen = match fate {
                Fate::Reported(usage) | Fate::Cut(usage) => [price.cost(&usage).0, usage.total()],
                Fate::TurnedAway | Fate::Crash => [0; 2],
            };
            for unit in 0..2 {
                spent[unit] += seen[unit];
                if let Fate::Cut(_) | Fate::Crash = fate {
                    unconfirmed[unit] += hold[unit].saturating_sub(seen[unit]);
                }
            }
            let ledger = bench.mission.ledger();
            prop_assert_eq!((pair(ledger.spent), pair(ledger.unconfirmed)), (spent, unconfirmed));
        }
        bench.say("done");
        prop_assert_eq!(bench.mission.ledger().held, Amount::default());
    }
}
