use flynn_core::{Money, Usage};
use flynn_models::PROVIDERS;
use flynn_models::catalog::lookup;

#[test]
fn every_default_model_has_a_price_and_limits() {
    for provider in PROVIDERS.iter().filter(|provider| provider.needs_key) {
        let entry = lookup(provider.name, provider.default_model.unwrap()).unwrap();
        let rates = entry.price.rates;
        assert!(Money(0) < rates.cache_read && rates.cache_read < rates.input);
        assert!(rates.input <= rates.cache_write && rates.cache_write < rates.output);
        assert!(entry.max_output.unwrap() < entry.context_window.unwrap());
    }
}

#[test]
fn a_long_request_is_priced_at_the_higher_tier() {
    let price = lookup("openai", "gpt-6.1-terra").unwrap().price;
    let cost = |input| price.cost(&Usage { input, ..Usage::default() });
    assert_eq!(cost(200_000), "0.20".parse().unwrap());
    assert_eq!(cost(500_000), Money::usd(1));
}

#[test]
fn a_dated_snapshot_has_its_models_entry() {
    for (provider, model, date) in
        [("anthropic", "claude-haiku-4-5", "20251001"), ("openai", "gpt-5.5", "2026-04-23")]
    {
        let entry = lookup(provider, model).unwrap();
        assert_eq!(lookup(provider, &format!("{model}-{date}")), Some(entry));
    }
}

#[test]
fn a_similar_name_has_no_entry() {
    for (provider, model) in [
        ("anthropic", "claude-opus-5-9"),
        ("anthropic", "claude-opus"),
        ("anthropic", ""),
        ("openai", "gpt-5.5-ultra"),
        ("openai", "gpt-4o-2024-05-13"),
        ("openai-compatible", "gpt-5.5"),
    ] {
        assert_eq!(lookup(provider, model), None, "{provider}:{model}");
    }
}
