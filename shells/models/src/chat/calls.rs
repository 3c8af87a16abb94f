//! Joins the fragments of tool calls, which servers label with more or less care.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::protocol::text;
use crate::reply::{Field, Kind, Reply, Slot};

#[derive(Default)]
pub(super) struct Calls {
    started: Vec<Started>,
    // Both give positions in `started`.
    by_index: BTreeMap<u64, usize>,
    by_id: BTreeMap<String, usize>,
}

struct Started {
    slot: Slot,
    nesting: Nesting,
}

struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: Cow<'a, str>,
}

impl Calls {
    pub fn add(&mut self, json: &Value, reply: &mut Reply) {
        let fragment = Fragment::new(json);
        if fragment.id.is_empty() && fragment.name.is_empty() && fragment.arguments.is_empty() {
            return;
        }
        let position = self.continued_by(&fragment, reply).unwrap_or_else(|| {
            self.started
                .push(Started { slot: reply.open(Kind::Call), nesting: Nesting::default() });
            self.started.len() - 1
        });
        self.by_index.extend(fragment.index.map(|index| (index, position)));
        let Started { slot, nesting } = &mut self.started[position];
        if reply.block(*slot).id.is_empty() && !fragment.id.is_empty() {
            reply.append(*slot, Field::Id, fragment.id);
            self.by_id.insert(fragment.id.into(), position);
        }
        // A name can be repeated on every fragment, or come in pieces before the arguments.
        let call = reply.block(*slot);
        if call.name.is_empty() || (call.content.is_empty() && call.name != fragment.name) {
            reply.append(*slot, Field::Name, fragment.name);
        }
        nesting.follow(&fragment.arguments);
        reply.append(*slot, Field::Content, &fragment.arguments);
    }

    /// The call that a fragment belongs to, unless it starts one.
    fn continued_by(&self, fragment: &Fragment, reply: &Reply) -> Option<usize> {
        let position = match fragment.index {
            Some(index) => *self.by_index.get(&index)?,
            None => self.by_id.get(fragment.id).copied().or(self.started.len().checked_sub(1))?,
        };
        let Started { slot, nesting } = &self.started[position];
        let call = reply.block(*slot);
        let other_id = !fragment.id.is_empty() && !call.id.is_empty() && fragment.id != call.id;
        let other_name = !call.name.is_empty() && fragment.name != call.name;
        let looks_new = match fragment.index {
            // Some servers give every call index 0.
            Some(_) => nesting.closed && (other_name || fragment.arguments.starts_with('{')),
            None => nesting.closed || other_name,
        };
        let starts_call = !fragment.name.is_empty() && (other_id || looks_new);
        (!starts_call).then_some(position)
    }
}

impl<'a> Fragment<'a> {
    fn new(json: &'a Value) -> Self {
        let function = &json["function"];
        let arguments = match &function["arguments"] {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            parsed => parsed.to_string().into(),
        };
        let (id, name) = (text(json, "id"), text(function, "name"));
        Self { index: json["index"].as_u64(), id, name, arguments }
    }
}

/// Tells when a JSON object has closed, without reading any byte twice.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Nesting {
    fn follow(&mut self, json: &str) {
        for byte in json.bytes() {
            match (byte, self.in_string) {
                _ if self.escaped => self.escaped = false,
                (b'\\', true) => self.escaped = true,
                (b'"', _) => self.in_string = !self.in_string,
                (b'{', false) => self.depth += 1,
                (b'}', false) => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}
