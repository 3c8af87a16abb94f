//! OpenAI Chat Completions.

mod parse;
mod stream;

pub(super) use parse::parse;
pub(super) use stream::stream;
