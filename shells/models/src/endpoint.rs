//! Where requests go, and how they are authorised.

use std::collections::BTreeMap;

use http::Uri;

use crate::{CodecError, limits};

const AUTH_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
/// A shorter key is a placeholder, and masking it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 4;

/// A checked URL and key. It has no `Debug`, because the key and the query are secrets.
pub(crate) struct Endpoint {
    /// The URL without its query, fit to show.
    pub address: String,
    query: Option<String>,
    key: Option<String>,
}

impl Endpoint {
    pub fn new(base_url: &str, path: &str, key: Option<String>) -> Result<Self, CodecError> {
        let not_http = || CodecError::BaseUrl("it must be an http:// or https:// URL");
        let uri: Uri = base_url.parse().map_err(|_| not_http())?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(not_http());
        };
        if authority.as_str().contains('@') {
            return Err(CodecError::BaseUrl("it must not hold a user name or password"));
        }
        let has_port = authority.as_str() != authority.host();
        if authority.host().is_empty() || (has_port && authority.port_u16().is_none()) {
            return Err(CodecError::BaseUrl("its host or port is not valid"));
        }
        let key = key.filter(|key| !key.is_empty());
        if key.as_deref().is_some_and(|key| !is_plain(key)) {
            return Err(CodecError::Key);
        }
        Ok(Self {
            address: format!("{scheme}://{authority}{}{path}", uri.path().trim_end_matches('/')),
            query: uri.query().filter(|query| !query.is_empty()).map(str::to_owned),
            key,
        })
    }

    pub fn url(&self) -> String {
        match &self.query {
            Some(query) => format!("{}?{query}", self.address),
            None => self.address.clone(),
        }
    }

    /// The header that carries the key, if there is a key.
    pub fn auth(
        &self,
        options: &mut Options,
    ) -> Result<Option<(&'static str, String)>, CodecError> {
        let wanted = options.take("auth_header")?.unwrap_or(AUTH_HEADERS[0]);
        let Some(name) = AUTH_HEADERS.into_iter().find(|name| name.eq_ignore_ascii_case(wanted))
        else {
            let problem = format!("it must be one of {}", AUTH_HEADERS.join(", "));
            return Err(CodecError::Option { name: "auth_header".into(), problem });
        };
        let scheme = if name == "authorization" { "Bearer " } else { "" };
        Ok(self.key.as_ref().map(|key| (name, format!("{scheme}{key}"))))
    }

    /// A provider's words as one short line, with the secrets masked before anything is cut.
    pub fn fit_to_show(&self, message: &str) -> String {
        let secrets = [&self.key, &self.query].into_iter().flatten().map(|secret| secret.trim());
        let masked = secrets
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .fold(message.to_owned(), |message, secret| message.replace(secret, "[hidden]"));
        let words = masked.split(|c: char| c.is_whitespace() || c.is_control());
        let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        if let Some((cut, _)) = line.char_indices().nth(limits::MESSAGE_CHARS - 1) {
            line.replace_range(cut.., "…");
        }
        line
    }
}

/// The options that no part of the codec has claimed yet.
pub(crate) struct Options<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Options<'a> {
    pub fn new(options: &'a BTreeMap<String, String>) -> Self {
        Self(options.iter().map(|(name, value)| (&**name, &**value)).collect())
    }

    pub fn take(&mut self, name: &str) -> Result<Option<&'a str>, CodecError> {
        match self.0.remove(name) {
            Some(value) if !is_plain(value) => Err(CodecError::Option {
                name: name.into(),
                problem: "it must be printable ASCII, and not empty".into(),
            }),
            value => Ok(value),
        }
    }

    pub fn refuse_the_rest(self, provider: &str) -> Result<(), CodecError> {
        self.0.into_keys().next().map_or(Ok(()), |name| {
            let problem = format!("{provider} has no such option");
            Err(CodecError::Option { name: name.into(), problem })
        })
    }
}

/// Whether it can be the value of a header.
fn is_plain(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}
