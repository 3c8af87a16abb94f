use flynn_fake::{Fake, Protocol, Turn};

use crate::scene::{Scene, bash};

/// In millionths of a dollar, at `--price 3,15`.
fn billed(scene: &Scene) -> u64 {
    let tokens = scene.fake.billed();
    3 * tokens.input + 15 * tokens.output
}

/// Never finishes, bills a token for every byte, and writes as much as each request allows.
fn greedy(protocol: Protocol, mishap: fn(Turn, usize) -> Turn) -> Scene {
    let mut asked = 0;
    let fake = Fake::with(move |_| {
        asked += 1;
        mishap(bash(&format!("seq {asked} 3000")).bill_whole_limit(), asked)
    });
    Scene::new(protocol, fake.bytes_per_token(1))
}

#[test]
fn what_the_provider_bills_never_passes_the_ceiling() {
    let mishaps: [fn(Turn, usize) -> Turn; 4] = [
        |turn, _| turn,
        |turn, _| turn.no_usage(),
        |turn, _| turn.truncated(),
        |turn, asked| if asked == 2 { turn.cut_after(400) } else { turn },
    ];
    for (protocol, mishap) in
        Protocol::ALL.into_iter().flat_map(|protocol| mishaps.map(|it| (protocol, it)))
    {
        let scene = greedy(protocol, mishap);
        scene.goal(&["--price", "3,15", "--max-cost", "0.1"]).exits(4);
        assert!((70_000..=100_000).contains(&billed(&scene)), "billed {}", billed(&scene));

        for (ceiling, millionths) in [("0.73", 730_000), ("2", 2_000_000)] {
            let result =
                scene.run(&["resume", "--last", "--max-cost", ceiling, "--json"]).exits(4).json();
            assert_eq!(result["status"], "out_of_budget");
            assert!(
                (millionths / 2..=millionths).contains(&billed(&scene)),
                "billed {}",
                billed(&scene)
            );
            let counted = result["cost_usd"].as_f64().unwrap()
                + result["unconfirmed_cost_usd"].as_f64().unwrap();
            assert!((counted * 1e6).round() as u64 >= billed(&scene));
        }
    }
}

#[test]
fn the_default_ceiling_is_ten_dollars() {
    let scene = greedy(Protocol::Messages, |turn, _| turn);
    scene
        .goal(&["--price", "30,150"])
        .exits(4)
        .says("of the $10.00 ceiling")
        .says("--max-cost USD");
    assert!((500_000..=1_000_000).contains(&billed(&scene)));
}

#[test]
fn a_call_that_cannot_fit_is_never_sent() {
    let scene = Scene::script([Turn::text("Done.")]);
    scene.goal(&["--max-cost", "0.001"]).exits(4).says("the next call could cost");
    scene.run(&["resume", "--last"]).exits(4);
    assert_eq!(scene.fake.connections(), 0);
    assert_eq!(scene.run(&["resume", "--last", "--max-cost", "1"]).exits(0).stdout, "Done.\n");
}

#[test]
fn a_model_with_no_price_is_bounded_by_tokens_and_takes_no_dollar_cap() {
    let scene = greedy(Protocol::Chat, |turn, _| turn);
    let unpriced =
        |flags: &[&str]| scene.goal(&[&["--model", "openai:unheard-of"], flags].concat());
    unpriced(&["--max-cost", "1"]).exits(2).says("--price IN,OUT");
    unpriced(&["--max-tokens", "100000"]).exits(4).says("--max-tokens N");
    let tokens = scene.fake.billed();
    assert!((50_000..=100_000).contains(&(tokens.input + tokens.output)));

    for flags in [&["--max-turns", "0"][..], &["--max-turns", "0", "--price", "0,0"]] {
        unpriced(flags).exits(4).says("up to 20000000 tokens");
    }
}

#[test]
fn the_turn_limit_stops_a_run_that_resumes_with_a_higher_one() {
    let scene = Scene::script([bash("echo 1"), bash("echo 2"), Turn::text("Done.")]);
    scene.goal(&["--max-turns", "2"]).exits(4).says("--max-turns N");
    scene.run(&["resume", "--last", "--max-turns", "3"]).exits(0);
    assert_eq!(scene.results(), ["1", "2"]);
}
