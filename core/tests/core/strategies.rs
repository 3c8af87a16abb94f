//! What the properties draw their cases from.

use flynn_core::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same `cases` on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Of every magnitude, so that both rounding and saturation are met.
pub fn number() -> impl Strategy<Value = u64> + Clone {
    (any::<u64>(), 0..=64u32).prop_map(|(bits, shift)| bits.unbounded_shr(shift))
}

pub fn usage_of(tokens: impl Strategy<Value = u64>) -> impl Strategy<Value = Usage> {
    prop::array::uniform4(tokens).prop_map(|[input, cache_read, cache_write, output]| Usage {
        input,
        cache_read,
        cache_write,
        output,
    })
}

/// Any kind of token may be the dearest, and long requests may be the cheaper ones.
pub fn price_of(
    rate: impl Strategy<Value = u64> + Clone,
    above: impl Strategy<Value = u64>,
) -> impl Strategy<Value = Price> {
    let rates = || {
        prop::array::uniform4(rate.clone().prop_map(Money)).prop_map(
            |[input, cache_read, cache_write, output]| Rates {
                input,
                cache_read,
                cache_write,
                output,
            },
        )
    };
    let long = (above, rates()).prop_map(|(above, rates)| LongContext { above, rates });
    (rates(), prop::option::of(long)).prop_map(|(rates, long)| Price { rates, long })
}
