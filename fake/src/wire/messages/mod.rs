//! Anthropic Messages.

mod parse;
mod stream;

pub(super) use parse::parse;
pub(super) use stream::stream;

const REDACTED_TEXT: &str = "redacted";

/// Binds reasoning to its text and its model (FNV-1a), so that checking it needs no memory.
fn signature(model: &str, thinking: &str) -> String {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let bytes = model.bytes().chain([0]).chain(thinking.bytes());
    format!("sig{:016x}", bytes.fold(0xcbf2_9ce4_8422_2325, mix))
}
