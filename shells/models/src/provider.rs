//! The providers that flynn knows.

use crate::chat::Dialect;

/// A service, and how to reach it.
#[derive(Clone, Copy, Debug)]
pub struct Provider {
    /// What comes before the colon in a model's id.
    pub name: &'static str,
    /// In the form that the provider's own SDK takes.
    pub default_base_url: Option<&'static str>,
    /// The environment variable that holds the key.
    pub key_variable: &'static str,
    /// Whether it refuses a request with no key.
    pub needs_key: bool,
    /// The environment variable that overrides the base URL.
    pub base_url_variable: Option<&'static str>,
    /// The model to use when none is named.
    pub default_model: Option<&'static str>,
    pub(crate) speaks: Speaks,
}

/// A provider's protocol, with its quirks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Speaks {
    Messages,
    Chat(Dialect),
}

/// Every provider, in order of preference.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        default_base_url: Some("https://api.anthropic.com"),
        key_variable: "ANTHROPIC_API_KEY",
        needs_key: true,
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        default_model: Some("claude-sonnet-5-6"),
        speaks: Speaks::Messages,
    },
    Provider {
        name: "openai",
        default_base_url: Some("https://api.openai.com/v1"),
        key_variable: "OPENAI_API_KEY",
        needs_key: true,
        base_url_variable: Some("OPENAI_BASE_URL"),
        // The newer Sol and Astra models cannot switch reasoning off, which tools need here.
        default_model: Some("gpt-6.1-terra"),
        speaks: Speaks::Chat(Dialect {
            limit_field: "max_completion_tokens",
            system_role: "developer",
            may_omit_done: false,
        }),
    },
    Provider {
        name: "openai-compatible",
        default_base_url: None,
        key_variable: "OPENAI_COMPATIBLE_API_KEY",
        needs_key: false,
        base_url_variable: Some("OPENAI_COMPATIBLE_BASE_URL"),
        default_model: None,
        speaks: Speaks::Chat(Dialect {
            limit_field: "max_tokens",
            system_role: "system",
            may_omit_done: true,
        }),
    },
];

/// The provider of that name.
pub fn provider(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.name == name)
}
