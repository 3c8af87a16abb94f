//! Requests to bytes, encoding each message once.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use flynn_core::{Message, ModelSpec, Part, Request, Text, ToolSpec, tool_uses};

use crate::body::Body;
use crate::chat::Chat;
use crate::endpoint::{Endpoint, Options};
use crate::messages::Messages;
use crate::protocol::Protocol;
use crate::provider::Speaks;
use crate::sendable::{CallIds, never_blank};
use crate::{Decoder, PROVIDERS, provider};

/// Why a model cannot be called as it is configured. It never quotes the key or the URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    /// No provider has this name.
    #[error("unknown provider `{0}`; the providers are {known}", known = provider_names())]
    UnknownProvider(String),
    /// The base URL cannot be used, for this reason.
    #[error("bad base URL: {0}")]
    BaseUrl(&'static str),
    /// An option is unknown, or its value is wrong.
    #[error("bad model option `{name}`: {problem}")]
    Option {
        /// The option.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The key cannot be sent in a header.
    #[error("the API key holds a line break or another character that is not printable ASCII")]
    Key,
}

fn provider_names() -> String {
    PROVIDERS.iter().map(|provider| provider.name).collect::<Vec<_>>().join(", ")
}

/// A POST, ready to send.
#[derive(Clone, PartialEq, Eq)]
pub struct HttpRequest {
    /// Where to send it.
    pub url: String,
    /// Names are in lower case. One of them holds the key.
    pub headers: Vec<(&'static str, String)>,
    /// JSON, in chunks that are shared with earlier requests.
    pub body: Vec<Bytes>,
}

/// Shows neither the headers nor the URL, which can hold secrets.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body_bytes: usize = self.body.iter().map(Bytes::len).sum();
        f.debug_struct("HttpRequest").field("body_bytes", &body_bytes).finish_non_exhaustive()
    }
}

/// Speaks to one model about one conversation, and keeps what it has already encoded.
pub struct Codec {
    model_id: String,
    protocol: Box<dyn Protocol>,
    endpoint: Arc<Endpoint>,
    headers: Vec<(&'static str, String)>,
    encoded: Option<Encoded>,
}

impl Codec {
    /// Checks the provider, base URL, options and key. With no key, no auth header is sent.
    pub fn new(model: &ModelSpec, key: Option<String>) -> Result<Self, CodecError> {
        let provider = provider(&model.provider)
            .ok_or_else(|| CodecError::UnknownProvider(model.provider.clone()))?;
        let mut options = Options::new(&model.options);
        let protocol: Box<dyn Protocol> = match provider.speaks {
            Speaks::Messages => Box::new(Messages::new(model, &mut options)?),
            Speaks::Chat(dialect) => Box::new(Chat::new(model, dialect, &mut options)?),
        };
        let endpoint = Arc::new(Endpoint::new(&model.base_url, protocol.path(), key)?);
        let mut headers = vec![("content-type", "application/json".to_owned())];
        headers.extend(protocol.headers());
        headers.extend(endpoint.auth(&mut options)?);
        options.refuse_the_rest(provider.name)?;
        Ok(Self { model_id: model.id(), protocol, endpoint, headers, encoded: None })
    }

    /// The bytes of a request. They do not depend on what was encoded before; the time taken does.
    pub fn encode(&mut self, request: &Request) -> HttpRequest {
        let protocol = &*self.protocol;
        self.encoded.take_if(|encoded| !encoded.is_prefix_of(request));
        let encoded = self.encoded.get_or_insert_with(|| Encoded::new(protocol, request));
        for message in request.messages.iter().skip(encoded.messages) {
            encoded.append(protocol, &self.model_id, message);
        }
        HttpRequest {
            url: self.endpoint.url(),
            headers: self.headers.clone(),
            body: encoded.body.closed_with(protocol.limit_field(), request.output_limit),
        }
    }

    /// A decoder for the answer to one request.
    pub fn decoder(&self) -> Decoder {
        Decoder::new(self.protocol.reader(), self.endpoint.clone())
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Codec").field("model", &self.model_id).finish_non_exhaustive()
    }
}

/// The body so far, and what it was made from. It holds no reference to the list of messages,
/// which its owner would then have to copy in order to extend.
struct Encoded {
    system: Text,
    tools: Arc<[ToolSpec]>,
    edition: u32,
    messages: usize,
    ids: CallIds,
    last_call_ids: Vec<String>,
    body: Body,
}

impl Encoded {
    fn new(protocol: &dyn Protocol, request: &Request) -> Self {
        Self {
            system: request.system.clone(),
            tools: request.tools.clone(),
            edition: request.edition,
            messages: 0,
            ids: CallIds::default(),
            last_call_ids: Vec::new(),
            body: protocol.begin(&request.system, &request.tools),
        }
    }

    fn is_prefix_of(&self, request: &Request) -> bool {
        self.edition == request.edition
            && self.messages <= request.messages.len()
            && self.system == request.system
            && self.tools == request.tools
    }

    fn append(&mut self, protocol: &dyn Protocol, model_id: &str, message: &Message) {
        self.messages += 1;
        match message {
            Message::User(text) => protocol.user(never_blank(text), &mut self.body),
            Message::Assistant { model, parts } => {
                let calls: Vec<_> = tool_uses(parts).map(|call| self.ids.admit(call)).collect();
                let may_see =
                    |part: &&Part| &**model == model_id || !matches!(part, Part::Reasoning { .. });
                let parts: Vec<_> = parts.iter().filter(may_see).collect();
                protocol.assistant(&parts, &calls, &mut self.body);
                self.last_call_ids = calls.into_iter().map(|call| call.id).collect();
            }
            // Calls and results that do not pair are the caller's bug, and are not papered over.
            Message::Results(results) if !results.is_empty() => {
                let ids = self.last_call_ids.iter().map(String::as_str);
                let paired: Vec<_> = ids.chain(std::iter::repeat("")).zip(results).collect();
                protocol.results(&paired, &mut self.body);
            }
            Message::Results(_) => {}
        }
    }
}
