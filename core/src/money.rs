//! Integer money, and what tokens cost.

use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Usage;

const NANOS_PER_USD: u64 = 1_000_000_000;
const TOKENS_PER_RATE: u128 = 1_000_000;

/// Billionths of a US dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub u64);

impl Money {
    /// Whole dollars.
    pub const fn usd(dollars: u64) -> Self {
        Self(dollars.saturating_mul(NANOS_PER_USD))
    }
}

/// The text was not a plain amount of dollars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidMoney;

impl fmt::Display for InvalidMoney {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected US dollars such as 5 or 0.25, with at most nine decimals")
    }
}

impl core::error::Error for InvalidMoney {}

impl FromStr for Money {
    type Err = InvalidMoney;

    fn from_str(text: &str) -> Result<Self, InvalidMoney> {
        let text = text.trim();
        let text = text.strip_prefix('$').unwrap_or(text);
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if whole.len() + fraction.len() == 0 || fraction.len() > 9 {
            return Err(InvalidMoney);
        }
        let padding = core::iter::repeat_n('0', 9 - fraction.len());
        let mut digits = whole.chars().chain(fraction.chars()).chain(padding);
        digits
            .try_fold(0u64, |sum, digit| {
                sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
            })
            .map(Self)
            .ok_or(InvalidMoney)
    }
}

/// Exact, with at least two decimals. A precision (`{:.4}`) rounds up, so that no spend shows as free.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut places = f.precision().unwrap_or(9).clamp(2, 9);
        let mut units = self.0.div_ceil(10u64.pow(9 - places as u32));
        while places > 2 && units.is_multiple_of(10) {
            units /= 10;
            places -= 1;
        }
        let one = 10u64.pow(places as u32);
        write!(f, "${}.{:0places$}", units / one, units % one)
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rates {
    /// Input that touched no cache.
    pub input: Money,
    /// Input read from the provider's cache.
    pub cache_read: Money,
    /// Input written to the provider's cache.
    pub cache_write: Money,
    /// Output, reasoning included.
    pub output: Money,
}

impl Rates {
    fn cost(&self, usage: &Usage) -> Money {
        let total = [
            (usage.input, self.input),
            (usage.cache_read, self.cache_read),
            (usage.cache_write, self.cache_write),
            (usage.output, self.output),
        ]
        .into_iter()
        .fold(0u128, |sum, (tokens, rate)| {
            sum.saturating_add(u128::from(tokens) * u128::from(rate.0))
        });
        Money(u64::try_from(total.div_ceil(TOKENS_PER_RATE)).unwrap_or(u64::MAX))
    }

    fn worst_case(&self, input: u64, output: u64) -> Money {
        let dearest = self.input.max(self.cache_read).max(self.cache_write);
        Self { input: dearest, ..*self }.cost(&Usage { input, output, ..Usage::default() })
    }
}

/// Rates that replace the usual ones for the whole of a long request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LongContext {
    /// They apply when the input has more tokens than this.
    pub above: u64,
    /// The rates.
    pub rates: Rates,
}

/// A model's price list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    /// The usual rates.
    pub rates: Rates,
    /// Other rates for long requests.
    pub long: Option<LongContext>,
}

impl Price {
    /// A price known only by its input and output rates. Cached tokens are priced from above:
    /// reads get no discount, and writes cost the quarter more that providers ask.
    pub fn plain(input: Money, output: Money) -> Self {
        let cache_write = Money(input.0.saturating_add(input.0.div_ceil(4)));
        Self { rates: Rates { input, cache_read: input, cache_write, output }, long: None }
    }

    /// What reported usage costs, rounded up.
    pub fn cost(&self, usage: &Usage) -> Money {
        self.long_rates(usage.total_input()).unwrap_or(self.rates).cost(usage)
    }

    /// The most that a call of at most `input` and `output` tokens can cost.
    pub fn worst_case(&self, input: u64, output: u64) -> Money {
        let long = self.long_rates(input).map(|rates| rates.worst_case(input, output));
        self.rates.worst_case(input, output).max(long.unwrap_or_default())
    }

    fn long_rates(&self, input: u64) -> Option<Rates> {
        self.long.filter(|long| input > long.above).map(|long| long.rates)
    }
}
