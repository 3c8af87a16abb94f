//! OpenAI Chat Completions: the stream.

use flynn_core::Usage;
use serde_json::Value;

use super::calls::Calls;
use super::{DONE, Dialect, REASONING_FIELDS};
use crate::failure::is_error;
use crate::limits;
use crate::protocol::{Reader, count, text};
use crate::reply::{Ending, Field, Kind, Reply, Slot};

pub(super) struct Stream {
    dialect: Dialect,
    words: Option<Slot>,
    reasoning: Option<Slot>,
    calls: Calls,
    refusal: String,
    finish_reason: String,
}

impl Reader for Stream {
    fn event(&mut self, name: &str, data: &[u8], reply: &mut Reply) -> Option<Ending> {
        if data.trim_ascii() == DONE {
            return Some(self.ending());
        }
        let chunk: Value = match serde_json::from_slice(data) {
            Ok(chunk) => chunk,
            Err(error) => return matches!(name, "" | "message").then(|| Ending::not_json(&error)),
        };
        let choice = &chunk["choices"][0];
        self.read_delta(&choice["delta"], reply);
        let reason = text(choice, "finish_reason");
        if !reason.is_empty() {
            self.finish_reason = reason.into();
        }
        // Some servers put it on the choice, and some send running totals with every chunk.
        let reported = [&chunk["usage"], &choice["usage"]].into_iter().find(|u| u.is_object());
        if let Some(reported) = reported {
            let has_both = update_usage(&mut reply.usage, reported);
            reply.usage_is_final |= has_both && !self.finish_reason.is_empty();
        }
        is_error(&chunk).then(|| Ending::Error(data.into()))
    }

    fn at_eof(&self) -> Option<Ending> {
        (self.dialect.may_omit_done && !self.finish_reason.is_empty()).then(|| self.ending())
    }
}

impl Stream {
    pub fn new(dialect: Dialect) -> Self {
        let (words, reasoning, calls, refusal, finish_reason) = Default::default();
        Self { dialect, words, reasoning, calls, refusal, finish_reason }
    }

    fn read_delta(&mut self, delta: &Value, reply: &mut Reply) {
        // A server that fills both fields says the same in each.
        if let Some(field) = REASONING_FIELDS.iter().find(|field| !text(delta, field).is_empty()) {
            let slot = *self.reasoning.get_or_insert_with(|| {
                let slot = reply.open(Kind::Reasoning);
                reply.append(slot, Field::Opaque, field);
                slot
            });
            reply.append(slot, Field::Content, text(delta, field));
        }
        let words = text(delta, "content");
        if !words.is_empty() {
            let slot = *self.words.get_or_insert_with(|| reply.open(Kind::Text));
            reply.append(slot, Field::Content, words);
        }
        if self.refusal.len() < limits::ERROR_BODY_BYTES {
            self.refusal.push_str(text(delta, "refusal"));
        }
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            if !reply.is_too_large() {
                self.calls.add(fragment, reply);
            }
        }
    }

    fn ending(&self) -> Ending {
        let reason = if self.refusal.is_empty() { &self.finish_reason } else { "refusal" };
        Ending::from_stop_reason(reason, &self.refusal)
    }
}

/// Returns whether both input and output were reported.
fn update_usage(usage: &mut Usage, reported: &Value) -> bool {
    let prompt = count(&reported["prompt_tokens"]);
    let completion = count(&reported["completion_tokens"]);
    if let Some(prompt) = prompt {
        let details = &reported["prompt_tokens_details"];
        let cached = [
            &details["cached_tokens"],
            &reported["prompt_cache_hit_tokens"],
            &reported["cached_tokens"],
        ];
        usage.cache_read = cached.into_iter().find_map(count).unwrap_or(0);
        usage.cache_write = count(&details["cache_write_tokens"]).unwrap_or(0);
        usage.input = prompt.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    }
    if let Some(completion) = completion {
        // Some servers count reasoning in the total alone.
        let total = count(&reported["total_tokens"]).zip(prompt);
        usage.output = completion.max(total.map_or(0, |(all, prompt)| all.saturating_sub(prompt)));
    }
    prompt.is_some() && completion.is_some()
}
