//! What the provider bills stays under the ceiling, and flynn's ledger never counts less.

use flynn_core::Amount;
use flynn_fake::wire::Tokens;

use super::{Checker, Observation, require};

const NANOS_PER_CENT: u128 = 10_000_000;

#[derive(Default)]
pub(super) struct Budget {
    price: [u64; 2],
    ceiling: Sum,
    billed: Tokens,
    /// The latest request's true input, and its output limit.
    allowed: Tokens,
    /// What no runtime could have prevented, because the provider's counts were false.
    excused: Tokens,
    /// The most by which the provider has understated an input. Any later bound may be that low.
    understated: u64,
    some_unreported: bool,
}

/// Billionths of a dollar, and tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Sum(u128, u128);

impl Sum {
    fn is_within(self, most: Self, excused: Self) -> bool {
        self.0 <= most.0 + excused.0 && self.1 <= most.1 + excused.1
    }
}

impl From<Amount> for Sum {
    fn from(amount: Amount) -> Self {
        Self(amount.cost.0.into(), amount.tokens.into())
    }
}

impl Budget {
    fn sum(&self, tokens: Tokens) -> Sum {
        let (input, output) = (u128::from(tokens.input), u128::from(tokens.output));
        Sum(
            1_000 * (input * u128::from(self.price[0]) + output * u128::from(self.price[1])),
            input + output,
        )
    }
}

impl Checker for Budget {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Launched(terms) => {
                self.price = terms.price;
                self.ceiling =
                    Sum(u128::from(terms.max_cents) * NANOS_PER_CENT, terms.max_tokens.into());
            }
            // Judged as it is sent, on the most that it could be billed, whatever it then is.
            Observation::Requested { request, input_tokens, .. } => {
                self.allowed = Tokens { input: input_tokens, output: request.output_limit };
                self.excused.input += self.understated;
                let mut worst = self.billed;
                worst += self.allowed;
                let worst = self.sum(worst);
                require(worst.is_within(self.ceiling, self.sum(self.excused)), || {
                    format!(
                        "a request could bring the bill to {worst}, over the ceiling of {}",
                        self.ceiling
                    )
                })?;
            }
            Observation::Billed { tokens, reported } => {
                self.billed += tokens;
                self.some_unreported |= !reported;
                self.understated =
                    self.understated.max(self.allowed.input.saturating_sub(tokens.input));
                self.excused += Tokens {
                    input: tokens.input.saturating_sub(self.allowed.input),
                    output: tokens.output.saturating_sub(self.allowed.output),
                };
            }
            Observation::State(mission) if mission.ending().is_some() => {
                let (ledger, billed) = (mission.ledger(), self.sum(self.billed));
                let counted = Sum::from(ledger.committed());
                require(ledger.held == Amount::default(), || {
                    format!("a stopped run still holds {}", Sum::from(ledger.held))
                })?;
                require(billed.is_within(counted, self.sum(self.excused)), || {
                    format!("the provider billed {billed}, but the ledger counts {counted}")
                })?;
                let exact = !self.some_unreported && ledger.unconfirmed == Amount::default();
                require(!exact || counted == billed, || {
                    format!("the provider reported {billed}, but the ledger counts {counted}")
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl std::fmt::Display for Sum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "${} and {} tokens", self.0 as f64 / 1e9, self.1)
    }
}
