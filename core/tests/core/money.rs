use flynn_core::*;
use proptest::prelude::*;

use crate::strategies::{number, price_of, seeded, usage_of};

#[test]
fn dollars_parse_exactly() {
    for (text, nanos) in
        [("5", 5_000_000_000), ("0.1", 100_000_000), (".000000001", 1), (" $2. ", 2_000_000_000)]
    {
        assert_eq!(text.parse(), Ok(Money(nanos)), "{text}");
    }
    for text in
        ["", ".", "-1", "1e3", "NaN", "1,5", "1.2.3", "0.0000000001", "99999999999999999999", "٣"]
    {
        assert_eq!(text.parse::<Money>(), Err(InvalidMoney), "{text}");
    }
}

#[test]
fn a_shown_amount_is_never_less_than_the_real_one() {
    assert_eq!(Money::usd(10).to_string(), "$10.00");
    assert_eq!(Money(12_345_000).to_string(), "$0.012345");
    assert_eq!(format!("{:.4}", Money(1)), "$0.0001");
    assert_eq!(format!("{:.4}", Money(999_950_000)), "$1.00");
}

#[test]
fn each_kind_of_token_has_its_rate_and_long_requests_have_theirs() {
    let rates = |times: u64| Rates {
        input: Money::usd(4 * times),
        cache_read: Money::usd(times),
        cache_write: Money::usd(5 * times),
        output: Money::usd(20 * times),
    };
    let price = Price { rates: rates(1), long: Some(LongContext { above: 300, rates: rates(2) }) };
    let usage = Usage { input: 100, cache_read: 100, cache_write: 100, output: 10 };
    assert_eq!(price.cost(&usage), Money(1_200_000));
    assert_eq!(price.cost(&Usage { input: 101, ..usage }), Money(2_408_000));
    assert_eq!(price.worst_case(300, 10), Money(1_700_000));
    assert_eq!(price.worst_case(301, 10), Money(3_410_000));
    assert_eq!(price.worst_case(u64::MAX, u64::MAX), Money(u64::MAX));
}

proptest! {
    #![proptest_config(seeded(2_048))]

    #[test]
    fn an_amount_survives_being_shown_and_parsed(amount in number().prop_map(Money)) {
        prop_assert_eq!(amount.to_string().parse(), Ok(amount));
    }

    #[test]
    fn fewer_decimals_round_up_to_the_next_unit(nanos in number(), places in 2..=9usize) {
        // Halved, since what the largest amounts round up to cannot be parsed.
        let amount = Money(nanos / 2);
        let rounded = Money(amount.0.next_multiple_of(10u64.pow(9 - places as u32)));
        prop_assert_eq!(format!("{amount:.places$}").parse(), Ok(rounded));
    }

    #[test]
    fn a_cost_is_the_exact_sum_rounded_up_once(
        price in price_of(0..1u64 << 40, 0..12u64),
        usage in usage_of(0..5u64),
    ) {
        let rates = match price.long {
            Some(long) if usage.input + usage.cache_read + usage.cache_write > long.above => long.rates,
            _ => price.rates,
        };
        let millionths = usage.input * rates.input.0
            + usage.cache_read * rates.cache_read.0
            + usage.cache_write * rates.cache_write.0
            + usage.output * rates.output.0;
        prop_assert_eq!(price.cost(&usage), Money(millionths.div_ceil(1_000_000)));
    }

    #[test]
    fn no_call_within_its_bounds_costs_more_than_the_worst_case(
        price in price_of(number(), number()),
        // Quartered, so that the total can be counted.
        usage in usage_of(number().prop_map(|tokens| tokens / 4)),
        spare in prop::array::uniform2(prop_oneof![Just(0), number()]),
    ) {
        let input = usage.total_input().saturating_add(spare[0]);
        let output = usage.output.saturating_add(spare[1]);
        prop_assert!(price.cost(&usage) <= price.worst_case(input, output));
    }

    /// The search for an output limit relies on it.
    #[test]
    fn wider_bounds_never_lower_the_worst_case(
        price in price_of(number(), number()),
        [input, output, more_input, more_output] in prop::array::uniform4(number()),
    ) {
        let worst = price.worst_case(input, output);
        prop_assert!(worst <= price.worst_case(input.saturating_add(more_input), output));
        prop_assert!(worst <= price.worst_case(input, output.saturating_add(more_output)));
    }
}
