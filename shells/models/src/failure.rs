//! Classifies what a provider says when it fails.

use std::time::UNIX_EPOCH;

use flynn_core::{Fault, FaultKind};
use serde_json::Value;

use crate::protocol::text;

// Each list is searched for in an error's lower-cased types, codes and message.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_not_active",
    "billing_hard_limit",
    "credit_balance",
    "spend_limit",
    "usage_limit_exceeded",
    "credit balance is too low",
    "specified api usage limits",
    "insufficient balance",
];
const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "ramp_limit", "too many requests"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "exceed context limit",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "greater than the context length",
    "maximum context length",
    "maximum prompt length",
    "reduce the length of the messages",
];
const POLICY: &[&str] = &["content_filter", "content_policy", "cyber_policy", "policy_violation"];
/// What an error inside a 200 would have had as its status.
const IMPLIED_STATUS: &[(&str, u16)] = &[
    ("authentication_error", 401),
    ("invalid_api_key", 401),
    ("permission_error", 403),
    ("not_found", 404),
    ("invalid_request_error", 400),
];

/// What the head of a response says about failure.
#[derive(Default)]
pub(crate) struct Head {
    /// The status, unless it is 2xx.
    pub rejection: Option<u16>,
    should_retry: Option<bool>,
    retry_after_ms: Option<u64>,
    location: Option<String>,
}

impl Head {
    pub fn new(status: u16, header: impl Fn(&str) -> Option<String>, now_unix_ms: u64) -> Self {
        let wait = header("retry-after-ms").and_then(|ms| wait_ms(&ms, 1.0)).or_else(|| {
            let after = header("retry-after")?;
            wait_ms(&after, 1000.0).or_else(|| ms_until(&after, now_unix_ms))
        });
        Self {
            rejection: (!(200..300).contains(&status)).then_some(status),
            should_retry: header("x-should-retry").and_then(|value| value.trim().parse().ok()),
            retry_after_ms: wait,
            location: header("location"),
        }
    }

    /// The fault for an error body or error event that came from `address`.
    pub fn fault(&self, body: &[u8], address: &str) -> Fault {
        let error = ProviderError::parse(body);
        let status = self.rejection.unwrap_or_else(|| error.implied_status());
        let mut kind = error.kind(status);
        let mut notes = Vec::from_iter(self.rejection.map(|status| format!("HTTP {status}")));
        match (kind, self.rejection.and(self.should_retry)) {
            (FaultKind::BadRequest, Some(true)) => kind = FaultKind::Unavailable,
            (FaultKind::RateLimited | FaultKind::Unavailable, Some(false)) => {
                kind = FaultKind::BadRequest;
                notes.push("not to be retried".into());
            }
            _ => {}
        }
        match status {
            300..=399 => {
                let target = self.location.as_deref().and_then(|url| url.split('?').next());
                let target = target.unwrap_or("another address");
                notes.push(format!("a redirect to {target}, not followed; check the base URL"));
            }
            404 | 405 => notes.push(format!("check the model's name, and the URL {address}")),
            _ => {}
        }
        let message = [notes.join(", "), error.message];
        let message: Vec<_> = message.into_iter().filter(|part| !part.is_empty()).collect();
        Fault { kind, message: message.join(": "), retry_after_ms: self.retry_after_ms }
    }

    /// The fault for a 2xx whose body is a document. Asking again would get the same.
    pub fn not_a_stream(&self, body: &[u8], address: &str) -> Fault {
        if serde_json::from_slice(body).is_ok_and(|json| is_error(&json)) {
            return self.fault(body, address);
        }
        let format = if is_markup(body) { "a web page" } else { "plain JSON" };
        let message = format!("{address} sent {format}, not an event stream; check the base URL");
        Fault::new(FaultKind::Misdirected, message)
    }
}

/// Whether an event or a document reports an error.
pub(crate) fn is_error(json: &Value) -> bool {
    json["error"].is_object()
        || !text(json, "error").is_empty()
        || json["type"] == "error"
        || json["object"] == "error"
}

fn is_markup(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"<")
}

fn wait_ms(number: &str, unit_ms: f64) -> Option<u64> {
    let number = number.trim().parse::<f64>().ok().filter(|n| n.is_finite() && *n >= 0.0)?;
    Some((number * unit_ms).ceil() as u64)
}

fn ms_until(date: &str, now_unix_ms: u64) -> Option<u64> {
    let then = httpdate::parse_http_date(date).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(then.as_secs().saturating_mul(1000).saturating_sub(now_unix_ms))
}

/// An error in any of the shapes that servers use.
#[derive(Default)]
struct ProviderError {
    message: String,
    /// Types, codes and message, in lower case.
    searchable: String,
    status: Option<u16>,
}

impl ProviderError {
    fn parse(body: &[u8]) -> Self {
        if is_markup(body) {
            return Self { message: "the answer is a web page".into(), ..Self::default() };
        }
        let json = serde_json::from_slice(body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body.trim_ascii())));
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").filter(|error| error.is_object()).unwrap_or(json);
        let message = [&error["message"], &error["error"], &error["detail"], error]
            .into_iter()
            .find_map(Value::as_str)
            .map_or_else(|| error.to_string(), str::to_owned);
        let code = text(&error["details"], "error_code");
        let searchable = [text(error, "type"), text(error, "code"), code, &message].join(" ");
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = status.filter(|status| (400..600).contains(status));
        Self { message, searchable: searchable.to_lowercase(), status }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.searchable.contains(phrase))
    }

    fn implied_status(&self) -> u16 {
        let by_name = IMPLIED_STATUS.iter().find(|(name, _)| self.searchable.contains(name));
        self.status.or(by_name.map(|(_, status)| *status)).unwrap_or(500)
    }

    /// The order matters: spend caps come as 429s, and rate limits can read like overflows.
    fn kind(&self, status: u16) -> FaultKind {
        match status {
            300..=399 => FaultKind::Misdirected,
            _ if status == 402 || self.mentions(QUOTA) => FaultKind::Quota,
            _ if self.mentions(POLICY) => FaultKind::Refused,
            401 | 403 => FaultKind::Auth,
            _ if status == 429 || self.mentions(RATE_LIMIT) => FaultKind::RateLimited,
            _ if status == 413 || self.mentions(OVERFLOW) => FaultKind::ContextOverflow,
            404 | 405 => FaultKind::Misdirected,
            408 | 409 | 500.. => FaultKind::Unavailable,
            _ => FaultKind::BadRequest,
        }
    }
}
