//! What the provider bills stays under the ceiling, and each call is charged what it was billed.

use std::fmt;
use std::ops::Add;

use flynn_core::{Action, Amount, CallId, Charge, Event, Finish, Outcome, Refusal};
use flynn_fake::wire::Tokens;

use super::{Checker, Observation, require};

const NANOS_PER_CENT: u128 = 10_000_000;
/// A run may stop once it cannot afford a reply this long.
const LEAST_OUTPUT: u64 = 1_024;

#[derive(Default)]
pub(super) struct Budget {
    price: [u64; 2],
    ceiling: Sum,
    billed: Sum,
    /// The sum of the stored charges.
    charged: Sum,
    /// What no runtime could have counted: false counts on calls whose report never arrived.
    excused: Sum,
    /// By how much the provider has understated the input on which the next bound rests.
    understated: u64,
    /// What that was after each event. A fork's first bound rests on its parent's reports.
    understated_by_event: Vec<u64>,
    call: CallId,
    /// What the log says that call's input is at most.
    input_bound: u64,
    /// The true input of that call, and its output limit.
    allowed: Tokens,
    /// Its bill, and whether that was reported.
    bill: Option<(Tokens, bool)>,
    /// How it ended in the log; `None` inside if it was lost. A call that is given up is billed afterwards.
    end: Option<(Option<Finish>, Charge)>,
}

/// Billionths of a dollar, and tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Sum(u128, u128);

impl Budget {
    fn sum(&self, input: u64, output: u64) -> Sum {
        let (input, output) = (u128::from(input), u128::from(output));
        Sum(
            1_000 * (input * u128::from(self.price[0]) + output * u128::from(self.price[1])),
            input + output,
        )
    }

    fn read(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::DispatchStart { call, action: Action::Model(held), .. } => {
                self.input_bound = held.input_bound;
                (self.call, self.bill, self.end) = (*call, None, None)
            }
            Event::DispatchEnd { call, outcome, charge } if *call == self.call => {
                let finish = match outcome {
                    Outcome::Model { response, .. } => Some(response.finish.clone()),
                    _ => None,
                };
                self.charged = self.charged + charge.spent.into() + charge.unconfirmed.into();
                self.end = Some((finish, *charge));
                self.settle()?;
            }
            Event::DispatchRejected {
                action: Action::Model(least),
                reason: Refusal::OverBudget,
                ..
            } => {
                let fits = (self.charged + least.hold.into()).is_within(self.ceiling);
                require(!fits && least.output_limit <= LEAST_OUTPUT, || {
                    "the run stopped with enough left for a call".into()
                })?;
            }
            // No report describes what is left.
            Event::ContextRewound { .. } => self.understated = 0,
            _ => {}
        }
        Ok(())
    }

    /// Compares the bill with the charge, once there are both.
    fn settle(&mut self) -> Result<(), String> {
        let (Some((tokens, reported)), Some((finish, charge))) = (self.bill, self.end.clone())
        else {
            return Ok(());
        };
        let charged = Sum::from(charge.spent) + charge.unconfirmed.into();

        let (call, billed) = (self.call, self.sum(tokens.input, tokens.output));
        let low_by = self.allowed.input.saturating_sub(tokens.input);
        let taken = matches!(finish, Some(Finish::Complete | Finish::Truncated));
        let right = if reported && finish.is_some() {
            charged == billed && charge.unconfirmed == Amount::default()
        } else {
            let high_by = tokens.input.saturating_sub(self.allowed.input);
            let excused = self
                .sum(high_by + self.understated, tokens.output.saturating_sub(self.allowed.output));
            self.excused = self.excused + excused;
            billed.is_within(charged + excused)
        };
        match (taken, reported) {
            (true, true) => self.understated = low_by,
            (true, false) => self.understated = self.understated.max(low_by),
            (false, _) => {}
        }
        require(right, || format!("call {call} was billed {billed}, but charged {charged}"))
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
            Observation::Forked(inherited) => {
                let mut understated_by_event = std::mem::take(&mut self.understated_by_event);
                understated_by_event.truncate(inherited.len());
                let understated = understated_by_event.last().copied().unwrap_or_default();
                *self = Self { understated, understated_by_event, ..Self::default() };
            }
            // Judged as it is sent, on the most that it could be billed, whatever it then is.
            Observation::Requested { request, input_tokens, .. } => {
                self.allowed = Tokens { input: input_tokens, output: request.output_limit };
                let worst = self.billed + self.sum(input_tokens, request.output_limit);
                require(
                    worst.is_within(self.ceiling + self.excused + self.sum(self.understated, 0)),
                    || {
                        format!(
                            "a request could bring the bill to {worst}, over the ceiling of {}",
                            self.ceiling
                        )
                    },
                )?;
                require(input_tokens <= self.input_bound + self.understated, || {
                    format!("{input_tokens} tokens were sent under a bound of {}", self.input_bound)
                })?;
            }
            Observation::Billed { tokens, reported } => {
                self.billed = self.billed + self.sum(tokens.input, tokens.output);
                self.bill = Some((tokens, reported));
                self.settle()?;
            }
            Observation::Stored(record) => {
                self.read(&record.event)?;
                self.understated_by_event.push(self.understated);
            }
            Observation::Stepped(mission) | Observation::Folded(mission)
                if mission.ending().is_some() =>
            {
                let counted = Sum::from(mission.ledger().committed());
                require(counted == self.charged, || {
                    format!("the charges come to {}, but the ledger counts {counted}", self.charged)
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Sum {
    fn is_within(self, most: Self) -> bool {
        self.0 <= most.0 && self.1 <= most.1
    }
}

impl Add for Sum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl From<Amount> for Sum {
    fn from(amount: Amount) -> Self {
        Self(amount.cost.0.into(), amount.tokens.into())
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${} and {} tokens", self.0 as f64 / 1e9, self.1)
    }
}
