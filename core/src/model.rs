//! What is asked of a model, and what comes back.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Fault, Message, Part, Price, Text, ToolSpec};

/// A model, and where it is served. It never holds a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelSpec {
    /// Names the codec to the shells; the core knows no provider.
    pub provider: String,
    /// The provider's name for the model.
    pub name: String,
    /// As the provider's own SDK takes it.
    pub base_url: String,
    /// In tokens, if known.
    pub context_window: Option<u64>,
    /// The highest output limit that the model accepts.
    pub max_output: u64,
    /// What it costs, if known.
    pub price: Option<Price>,
    /// Settings that only the codec reads.
    pub options: BTreeMap<String, String>,
}

impl ModelSpec {
    /// `provider:name`.
    pub fn id(&self) -> String {
        format!("{}:{}", self.provider, self.name)
    }
}

/// Everything that one model call sends. Cloning it copies no history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The system prompt.
    pub system: Text,
    /// The tools on offer, in a stable order.
    pub tools: Arc<[ToolSpec]>,
    /// The conversation. It ends with a user message or with results.
    pub messages: Arc<Vec<Message>>,
    /// Rises when an earlier message is altered. While it stays the same, `messages` only grows,
    /// so a codec can keep what it has encoded.
    pub edition: u32,
    /// The most tokens that the reply may have, reasoning included. The budget relies on it.
    pub output_limit: u64,
}

/// How a model call went, however it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// The reply, or as much of it as arrived.
    pub parts: Vec<Part>,
    /// Why it ended.
    pub finish: Finish,
    /// What is known of its cost.
    pub billing: Billing,
}

/// Why a reply ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// The model said all that it meant to.
    Complete,
    /// The provider ended it early, usually at the output limit. Its last part may be incomplete.
    Truncated,
    /// It failed; the parts are only a record of what was seen.
    Fault(Fault),
}

/// What a provider has said of a call's cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Billing {
    /// The request was never sent, or the provider turned it away.
    Nothing,
    /// The provider's final counts.
    Final(Usage),
    /// No final counts came. These are the ones seen so far, zero where there were none.
    Open(Usage),
}

/// Token counts. The four do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that touched no cache.
    pub input: u64,
    /// Input read from the provider's cache.
    pub cache_read: u64,
    /// Input written to the provider's cache.
    pub cache_write: u64,
    /// Output, reasoning included.
    pub output: u64,
}

impl Usage {
    /// All input, cached or not.
    pub fn total_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Input and output.
    pub fn total(&self) -> u64 {
        self.total_input().saturating_add(self.output)
    }
}

/// A piece of a reply that is still streaming. It goes to watchers, never to the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delta {
    /// More words.
    Text(String),
    /// More thinking.
    Reasoning(String),
}
