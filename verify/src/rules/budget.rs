//! The ledger never passed its ceiling.

use std::collections::BTreeMap;

use crate::Failure;
use crate::failure::require;
use crate::profile::fact::{Amount, Fact};

const NANOS_PER_USD: u128 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Budget {
    ceiling: [Option<u64>; 2],
    /// Spent, unconfirmed and held together. It is wide enough never to overflow.
    committed: [u128; 2],
    holds: BTreeMap<i64, Amount>,
}

impl Budget {
    pub(super) fn judge(&mut self, fact: Fact<'_>) -> Result<(), Failure> {
        match fact {
            Fact::Launched(Some(terms)) => self.ceiling = terms.ceiling,
            Fact::Started { call, hold, .. } => {
                self.holds.insert(call, hold);
                self.replace([0, 0], hold, "the hold of", call)?;
            }
            Fact::Ended { call, charge, .. } => {
                let hold = self.holds.remove(&call).unwrap_or_default();
                self.replace(hold, charge, "the provider's bill for", call)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Only a rise can pass the ceiling: a user may lower it to less than is spent.
    fn replace(&mut self, old: Amount, new: Amount, cause: &str, call: i64) -> Result<(), Failure> {
        for unit in 0..2 {
            let total = self.committed[unit] - u128::from(old[unit]) + u128::from(new[unit]);
            self.committed[unit] = total;
            let Some(most) = self.ceiling[unit].map(u128::from) else { continue };
            require!(
                new[unit] <= old[unit] || total <= most,
                GateContradiction,
                "{cause} call {call} takes the ledger to {}, past its ceiling of {}",
                show(unit, total),
                show(unit, most)
            );
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        let bounded = (0..2).filter_map(|unit| {
            let most = show(unit, self.ceiling[unit]?.into());
            Some(format!("{} used, with a ceiling of {most}", show(unit, self.committed[unit])))
        });
        match bounded.collect::<Vec<_>>().join(", and ") {
            none if none.is_empty() => {
                format!("{} used, with no ceiling", show(1, self.committed[1]))
            }
            bounded => bounded,
        }
    }
}

fn show(unit: usize, amount: u128) -> String {
    if unit == 1 {
        return format!("{amount} tokens");
    }
    let nanos = format!("{:09}", amount % NANOS_PER_USD);
    format!("${}.{:0<2}", amount / NANOS_PER_USD, nanos.trim_end_matches('0'))
}
