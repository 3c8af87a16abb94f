//! Prices and limits of the hosted models, as of the date in `table.rs`.

mod table;

use flynn_core::{LongContext, Money, Price, Rates};

/// What is known of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// In tokens.
    pub context_window: Option<u64>,
    /// The highest output limit that it accepts.
    pub max_output: Option<u64>,
    /// Its list price.
    pub price: Price,
}

/// The entry for a model or a dated snapshot of it. A name that is merely similar finds nothing.
pub fn lookup(provider: &str, model: &str) -> Option<Entry> {
    let row = find(provider, model)?;
    let long = row.long.map(|(above, nanos)| LongContext { above, rates: rates(nanos) });
    Some(Entry {
        context_window: Some(row.context_window),
        max_output: Some(row.max_output),
        price: Price { rates: rates(row.rates), long },
    })
}

/// Whether Chat Completions refuses this model's tools unless it is told not to reason.
pub(crate) fn tools_need_reasoning_off(provider: &str, model: &str) -> bool {
    find(provider, model).is_some_and(|row| row.tools_need_reasoning_off)
}

/// Input, cache read, cache write and output, in billionths of a dollar for a million tokens.
type Nanos = [u64; 4];

struct Row {
    provider: &'static str,
    model: &'static str,
    context_window: u64,
    max_output: u64,
    rates: Nanos,
    long: Option<(u64, Nanos)>,
    tools_need_reasoning_off: bool,
    /// Snapshots of this model that do not share its price.
    priced_apart: &'static [&'static str],
}

fn find(provider: &str, model: &str) -> Option<&'static Row> {
    table::ROWS.iter().find(|row| {
        row.provider == provider
            && model.strip_prefix(row.model).is_some_and(|rest| rest.is_empty() || is_date(rest))
            && !row.priced_apart.contains(&model)
    })
}

fn is_date(suffix: &str) -> bool {
    let shape = || suffix.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    ["-00000000", "-0000-00-00"].iter().any(|date| shape().eq(date.bytes()))
}

fn rates(nanos: Nanos) -> Rates {
    let [input, cache_read, cache_write, output] = nanos.map(Money);
    Rates { input, cache_read, cache_write, output }
}
