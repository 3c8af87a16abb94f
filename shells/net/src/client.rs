//! Posting to one server, and reading its answer as it comes.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Url;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::NetError;
use crate::body::Chunks;
use crate::error::root_cause;
use crate::reactor::Reactor;

/// How long [`Reply::release`] waits: about what a new TLS connection would cost.
const RELEASE_WAIT: Duration = Duration::from_millis(50);

/// How long to wait for a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// For the name look-up, TCP and TLS together. Keep it below `idle`, which runs meanwhile.
    pub connect: Duration,
    /// For the response's head, counted from the start of the request, and then for each chunk.
    pub idle: Duration,
}

/// Connections to one server, kept open between requests. Clones share them.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    server: Arc<str>,
    reactor: Reactor,
}

impl Client {
    /// A client for the scheme, host and port of `url`. It does not connect yet.
    pub fn new(url: &str, timeouts: Timeouts) -> Result<Self, NetError> {
        let url = parse(url)?;
        let tls = tls_config(&url)
            .map_err(|error| NetError::Connect(format!("cannot set up TLS: {error}")))?;
        let builder = reqwest::Client::builder()
            .user_agent(concat!("flynn/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls)
            .connect_timeout(timeouts.connect)
            .read_timeout(timeouts.idle)
            .tcp_nodelay(true)
            // A redirect would carry the key elsewhere, and a retry would be billed unbudgeted.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        let builder = if is_this_machine(&url) { builder.no_proxy() } else { builder };
        let http = builder.build().map_err(|error| NetError::Connect(root_cause(&error)))?;
        Ok(Self {
            http,
            server: url.origin().ascii_serialization().into(),
            reactor: Reactor::shared()?,
        })
    }

    /// Sends a request to the client's server and waits for the head of the response. Dropping the
    /// future, or the reply before its end, closes the connection.
    pub async fn post(
        &self,
        url: &str,
        headers: &[(&'static str, String)],
        body: Vec<Bytes>,
    ) -> Result<Reply, NetError> {
        let url = parse(url)?;
        // The proxy and the trust store were chosen for this server.
        if url.origin().ascii_serialization() != *self.server {
            return Err(NetError::Connect(format!("this client serves only {}", self.server)));
        }
        let request = self.http.post(url).body(reqwest::Body::wrap(Chunks(body.into_iter())));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        // `send` starts a timer at once, so it too must be called inside tokio's context.
        match self.reactor.drive(async { request.send().await }).await {
            Ok(response) => {
                Ok(Reply { response, server: self.server.clone(), reactor: self.reactor })
            }
            Err(error) => Err(NetError::from_reqwest(error, &self.server)),
        }
    }
}

/// A response whose body is still arriving.
pub struct Reply {
    response: reqwest::Response,
    server: Arc<str>,
    reactor: Reactor,
}

impl Reply {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<String> {
        let value = self.response.headers().get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    /// The next piece of the body, or `None` at its orderly end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, NetError> {
        let chunk = self.reactor.drive(self.response.chunk()).await;
        chunk.map_err(|error| NetError::from_reqwest(error, &self.server))
    }

    /// Waits briefly for the end of a body whose last event has been read, so that its connection
    /// can serve the next request.
    pub async fn release(mut self) {
        let drain = async { while let Ok(Some(_)) = self.response.chunk().await {} };
        let _ = self.reactor.drive(async { tokio::time::timeout(RELEASE_WAIT, drain).await }).await;
    }
}

fn parse(url: &str) -> Result<Url, NetError> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(NetError::Connect("the URL must begin with http:// or https://".into())),
        Err(error) => Err(NetError::Connect(format!("the URL is not valid: {error}"))),
    }
}

/// Names ring here, and not as the process's default, which belongs to the program that embeds us.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
fn tls_config(url: &Url) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        // Reading the trust store takes milliseconds, and a container may have none.
        _ => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}
