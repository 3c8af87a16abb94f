//! A JSON request body that grows at its end.

use bytes::Bytes;
use serde::Serialize;

/// Bytes are frozen into a shared chunk at this size, so a request copies at most this many.
const CHUNK_BYTES: usize = 64 << 10;

/// An object whose last field so far is a list that is still open.
pub(crate) struct Body {
    sealed: Vec<Bytes>,
    open: Vec<u8>,
    has_items: bool,
}

impl Body {
    /// Starts with the fields of `head`, a struct with at least one, and opens the list.
    pub fn new(head: &impl Serialize, list_field: &str) -> Self {
        let mut open = Vec::new();
        write_json(&mut open, head);
        open.pop();
        open.extend_from_slice(format!(",\"{list_field}\":[").as_bytes());
        Self { sealed: Vec::new(), open, has_items: false }
    }

    pub fn push(&mut self, item: &impl Serialize) {
        if std::mem::replace(&mut self.has_items, true) {
            self.open.push(b',');
        }
        write_json(&mut self.open, item);
        if self.open.len() >= CHUNK_BYTES {
            self.sealed.push(std::mem::take(&mut self.open).into_boxed_slice().into());
        }
    }

    /// The whole body. The limit goes last because it changes from one request to the next.
    pub fn closed_with(&self, limit_field: &str, limit: u64) -> Vec<Bytes> {
        let closing = format!("],\"{limit_field}\":{limit}}}");
        let tail = [&self.open, closing.as_bytes()].concat();
        self.sealed.iter().cloned().chain([tail.into()]).collect()
    }
}

#[expect(
    clippy::expect_used,
    reason = "the wire types have string keys, and a Vec takes any write"
)]
fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("wire types always serialize");
}
