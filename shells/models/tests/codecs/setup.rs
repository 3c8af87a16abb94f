use flynn_core::ModelSpec;
use flynn_models::{Codec, CodecError, HttpRequest};

use crate::support::*;

fn post(spec: &ModelSpec, key: Option<&str>) -> Result<HttpRequest, CodecError> {
    Ok(Codec::new(spec, key.map(Into::into))?.encode(&request(vec![user("hi")])))
}

fn with_url(provider: &str, base_url: &str) -> ModelSpec {
    ModelSpec { base_url: base_url.into(), ..spec(provider) }
}

fn with_option(provider: &str, name: &str, value: &str) -> ModelSpec {
    ModelSpec { options: [(name.into(), value.into())].into(), ..spec(provider) }
}

fn header(spec: &ModelSpec, key: Option<&str>, name: &str) -> Option<String> {
    post(spec, key).unwrap().headers.into_iter().find(|h| h.0 == name).map(|h| h.1)
}

#[test]
fn the_path_goes_between_the_base_url_and_its_query() {
    for (provider, base, url) in [
        ("anthropic", "https://a.example", "https://a.example/v1/messages"),
        ("anthropic", "https://a.example/x//", "https://a.example/x/v1/messages"),
        ("openai", "HTTP://[::1]:80/v1/?v=1/", "http://[::1]:80/v1/chat/completions?v=1/"),
        (COMPATIBLE, "http://localhost:1?a=b#c", "http://localhost:1/chat/completions?a=b"),
    ] {
        assert_eq!(post(&with_url(provider, base), None).unwrap().url, url);
    }
}

#[test]
fn a_bad_base_url_is_refused_and_not_quoted() {
    for base in [
        "",
        "secret:8080",
        "ftp://secret",
        "http://",
        "http://:80",
        "http://secret:99999",
        "http://a secret",
        "https://me:secret@a.example",
    ] {
        let error = post(&with_url("openai", base), None).unwrap_err();
        assert!(matches!(error, CodecError::BaseUrl(_)), "{base}");
        assert!(!error.to_string().contains("secret"));
    }
}

#[test]
fn bad_providers_keys_and_options_are_refused() {
    let unknown = post(&spec("antropic"), None).unwrap_err().to_string();
    assert!(unknown.contains("anthropic, openai, openai-compatible"), "{unknown}");
    for key in ["sk-1\n", "sk\r\nx: y", "sk-é"] {
        assert_eq!(post(&spec("openai"), Some(key)), Err(CodecError::Key));
    }
    for (provider, name, value) in [
        ("anthropic", "api_verison", "1"),
        ("anthropic", "api_version", "1\n"),
        ("anthropic", "auth_header", "cookie"),
        ("openai", "api_version", "1"),
    ] {
        let error = post(&with_option(provider, name, value), None).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn headers_follow_the_sdk_unless_options_say_otherwise() {
    let plain = spec("anthropic");
    assert_eq!(header(&plain, Some("k"), "authorization").unwrap(), "Bearer k");
    assert_eq!(header(&plain, None, "anthropic-version").unwrap(), "2026-10-21");
    let versioned = with_option("anthropic", "api_version", "2023-06-01");
    assert_eq!(header(&versioned, None, "anthropic-version").unwrap(), "2023-06-01");
    let keyed = with_option("anthropic", "auth_header", "X-Api-Key");
    assert_eq!(header(&keyed, Some("k"), "x-api-key").unwrap(), "k");
    assert_eq!(header(&keyed, Some("k"), "authorization"), None);
    assert_eq!(header(&spec(COMPATIBLE), Some(""), "authorization"), None);
}

#[test]
fn debug_output_holds_no_secret() {
    let spec = with_url("openai", &format!("https://a.example?key={KEY}"));
    let shown = format!("{:?} {:?}", post(&spec, Some(KEY)), Codec::new(&spec, Some(KEY.into())));
    assert!(!shown.contains(KEY), "{shown}");
}

#[test]
fn reasoning_is_switched_off_only_where_tools_need_it() {
    let effort = |spec: ModelSpec, name: &str| {
        let mut codec = Codec::new(&ModelSpec { name: name.into(), ..spec }, None).unwrap();
        body_json(&mut codec, &request(vec![user("hi")])).get("reasoning_effort").cloned()
    };
    let default = flynn_models::provider("openai").unwrap().default_model.unwrap();
    assert_eq!(effort(spec("openai"), default).unwrap(), "none");
    assert_eq!(effort(spec("openai"), "gpt-4.1"), None);
    assert_eq!(effort(with_option("openai", "reasoning_effort", "low"), default).unwrap(), "low");
}
