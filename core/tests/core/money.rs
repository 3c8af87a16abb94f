use flynn_core::*;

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
