//! Hold the worst case before a call; settle on what was reported after it.

use alloc::format;
use alloc::string::String;

use serde::{Deserialize, Serialize};

use crate::{Billing, Message, ModelSpec, Money, Part, Response, Settings, Usage};

/// The output limit of a run's calls until one is truncated.
const USUAL_OUTPUT: u64 = 16_384;
/// A reply that is allowed less than this is not worth asking for.
const LEAST_OUTPUT: u64 = 1_024;
/// For guessing how much of the window is taken. Money never rests on it.
const LIKELY_BYTES_PER_TOKEN: u64 = 3;
/// Covers the instructions that providers add to a request with tools.
const REQUEST_OVERHEAD: u64 = 1_024;
/// Covers the role markers and call ids around one piece of a request.
const ITEM_OVERHEAD: u64 = 64;
/// The most that a provider is known to count for one image, rounded up.
const IMAGE_TOKENS: u64 = 50_000;

/// Money and tokens, which the ledger tracks side by side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    /// Zero where the model has no known price.
    pub cost: Money,
    /// Input and output, cached or not.
    pub tokens: u64,
}

impl Amount {
    /// The sum, which stops at the largest amount.
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self { cost: Money(by(self.cost.0, other.cost.0)), tokens: by(self.tokens, other.tokens) }
    }
}

/// The most that a run may use. `None` sets no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ceiling {
    /// In money.
    pub cost: Option<Money>,
    /// In tokens.
    pub tokens: Option<u64>,
}

impl Ceiling {
    /// Whether `amount` is within both bounds.
    pub fn allows(&self, amount: Amount) -> bool {
        self.cost.is_none_or(|most| amount.cost <= most)
            && self.tokens.is_none_or(|most| amount.tokens <= most)
    }
}

/// A run's books. The ceiling bounds the sum of the three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// Reported by the provider, or seen by us.
    pub spent: Amount,
    /// May have been billed for calls that ended without a report.
    pub unconfirmed: Amount,
    /// Set aside for calls in flight.
    pub held: Amount,
}

impl Ledger {
    /// All that counts against the ceiling.
    pub fn committed(&self) -> Amount {
        self.spent.plus(self.unconfirmed).plus(self.held)
    }

    pub(crate) fn hold(&mut self, hold: Amount) {
        self.held = self.held.plus(hold);
    }

    pub(crate) fn settle(&mut self, hold: Amount, charge: Charge) {
        self.held = self.held.minus(hold);
        self.spent = self.spent.plus(charge.spent);
        self.unconfirmed = self.unconfirmed.plus(charge.unconfirmed);
    }
}

/// What one call adds to the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    /// See [`Ledger::spent`].
    pub spent: Amount,
    /// See [`Ledger::unconfirmed`].
    pub unconfirmed: Amount,
}

/// The bounds of one model call, and what they could cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    /// The request has at most this many tokens.
    pub input_bound: u64,
    /// The reply may have at most this many.
    pub output_limit: u64,
    /// The worst case.
    pub hold: Amount,
}

impl Reservation {
    fn new(model: &ModelSpec, input_bound: u64, output_limit: u64) -> Self {
        let cost = model.price.unwrap_or_default().worst_case(input_bound, output_limit);
        let hold = Amount { cost, tokens: input_bound.saturating_add(output_limit) };
        Self { input_bound, output_limit, hold }
    }

    /// The charge for a call that ended with `response`.
    pub(crate) fn settle(&self, model: &ModelSpec, response: &Response) -> Charge {
        let amount = |usage: Usage| Amount {
            cost: model.price.unwrap_or_default().cost(&usage),
            tokens: usage.total(),
        };
        if let Some(usage) = confirmed_usage(response) {
            return Charge { spent: amount(usage), unconfirmed: Amount::default() };
        }
        let (Billing::Open(mut seen) | Billing::Final(mut seen)) = response.billing else {
            return Charge::default();
        };
        if seen.total_input() == 0 {
            seen.input = self.input_bound;
        }
        let written = Size::of_parts(&response.parts).text.min(self.output_limit);
        seen.output = seen.output.max(written);
        let spent = amount(seen);
        Charge { spent, unconfirmed: self.hold.minus(spent) }
    }

    /// The charge for a call that nobody saw end.
    pub(crate) fn forfeit(&self) -> Charge {
        Charge { spent: Amount::default(), unconfirmed: self.hold }
    }
}

/// A response's final counts, unless they are the zeros that some servers send in place of none.
pub(crate) fn confirmed_usage(response: &Response) -> Option<Usage> {
    match response.billing {
        Billing::Final(usage)
            if usage.total_input() > 0 && (usage.output > 0 || response.parts.is_empty()) =>
        {
            Some(usage)
        }
        _ => None,
    }
}

/// Proof that a model call fits under the ceiling. Only [`reserve`] makes one.
#[derive(Debug)]
pub(crate) struct Hold(Reservation);

impl Hold {
    pub(crate) fn reservation(&self) -> Reservation {
        self.0
    }
}

/// Holds for the longest reply that is wanted and fits. The error is the least useful call, which does not.
pub(crate) fn reserve(
    settings: &Settings,
    ledger: &Ledger,
    gauge: &Gauge,
    truncations: u32,
) -> Result<Hold, Reservation> {
    let model = &settings.model;
    let (counted, uncounted) = gauge.next_input(settings);
    let input_bound = counted.saturating_add(uncounted);
    let with_output = |limit| Reservation::new(model, input_bound, limit);
    let fits = |limit| settings.ceiling.allows(ledger.committed().plus(with_output(limit).hold));

    // Some servers refuse a request whose input and limit together pass the window.
    let likely_input = counted.saturating_add(uncounted / LIKELY_BYTES_PER_TOKEN);
    let room =
        model.context_window.unwrap_or(u64::MAX).saturating_sub(likely_input).max(LEAST_OUTPUT);
    let mut most = (USUAL_OUTPUT << truncations.min(4)).min(model.max_output).min(room).max(1);
    let mut least = LEAST_OUTPUT.min(most);
    if !fits(least) {
        return Err(with_output(least));
    }
    while least < most {
        let middle = least.midpoint(most) + 1;
        if fits(middle) { least = middle } else { most = middle - 1 }
    }
    Ok(Hold(with_output(least)))
}

/// Says which ceiling a call that would hold `wanted` runs into.
pub(crate) fn shortfall(ceiling: &Ceiling, ledger: &Ledger, wanted: Amount) -> String {
    let used = ledger.committed();
    match ceiling.cost.filter(|most| used.plus(wanted).cost > *most) {
        Some(most) => format!(
            "the next call could cost {:.4}, and {:.4} of the {most} ceiling is used",
            wanted.cost, used.cost
        ),
        None => format!(
            "the next call could take {} tokens, and {} of the {} allowed are used",
            wanted.tokens,
            used.tokens,
            ceiling.tokens.unwrap_or(u64::MAX)
        ),
    }
}

/// How much there is of a piece of conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Size {
    /// Bytes that a person could read.
    text: u64,
    /// Its tokens, from above: no token is shorter than a byte.
    bound: u64,
}

impl Size {
    fn add_text(&mut self, bytes: usize) {
        self.text += bytes as u64;
        self.bound += bytes as u64 + ITEM_OVERHEAD;
    }

    fn of_parts(parts: &[Part]) -> Self {
        let mut size = Self::default();
        for part in parts {
            match part {
                Part::Text(text) => size.add_text(text.len()),
                Part::Reasoning { text, opaque } => {
                    size.add_text(text.len());
                    size.bound += opaque.len() as u64;
                }
                Part::ToolUse(call) => {
                    size.add_text(call.name.len() + call.arguments.len());
                    // The id is sent with the call and again with its result.
                    size.bound += 2 * call.id.len() as u64;
                }
            }
        }
        size
    }

    fn of_message(message: &Message) -> Self {
        let mut size = Self::default();
        match message {
            Message::User(text) => size.add_text(text.len()),
            Message::Assistant { parts, .. } => size = Self::of_parts(parts),
            Message::Results(results) => {
                for result in results {
                    size.add_text(result.text.len());
                    size.bound += IMAGE_TOKENS * result.images.len() as u64;
                }
            }
        }
        size
    }

    fn of_preamble(settings: &Settings) -> Self {
        let mut size = Self { text: 0, bound: REQUEST_OVERHEAD };
        size.add_text(settings.prompts.system.len());
        for tool in settings.tools.iter() {
            size.add_text(tool.name.len() + tool.description.len() + tool.schema.len());
        }
        size
    }
}

/// Bounds the tokens of the next request without a tokenizer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gauge {
    conversation: Size,
    /// The last reported input and output, and the conversation's bound at that time.
    report: Option<(u64, u64)>,
}

impl Gauge {
    /// For a conversation that no report describes.
    pub(crate) fn measure(messages: &[Message]) -> Self {
        let mut gauge = Self::default();
        messages.iter().for_each(|message| gauge.add(message));
        gauge
    }

    pub(crate) fn add(&mut self, message: &Message) {
        let size = Size::of_message(message);
        self.conversation.text += size.text;
        self.conversation.bound += size.bound;
    }

    pub(crate) fn report(&mut self, usage: &Usage) {
        self.report = Some((usage.total(), self.conversation.bound));
    }

    pub(crate) fn text_bytes(&self) -> u64 {
        self.conversation.text
    }

    /// The tokens that were counted, and the bound of what was not.
    fn next_input(&self, settings: &Settings) -> (u64, u64) {
        match self.report {
            Some((counted, bound_then)) => {
                (counted, self.conversation.bound.saturating_sub(bound_then))
            }
            None => (0, Size::of_preamble(settings).bound + self.conversation.bound),
        }
    }
}
