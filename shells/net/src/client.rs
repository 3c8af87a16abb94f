//! Sending requests to one server, and reading its answers as they come.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, AUTHORIZATION, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, Response};
use hyper_util::client::legacy::Client as Pool;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use url::{Position, Url};

use crate::body::Chunks;
use crate::connector::Connector;
use crate::host::Host;
use crate::reactor::Reactor;
use crate::{Endpoint, Gate, GateError, Hosts, NetError, tls};

/// How long [`Reply::release`] waits: about what a new TLS connection would cost.
const RELEASE_WAIT: Duration = Duration::from_millis(50);
const AGENT: &str = concat!("flynn/", env!("CARGO_PKG_VERSION"));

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
    pool: Pool<Connector, Chunks>,
    server: Arc<str>,
    proxy_credential: Option<HeaderValue>,
    idle: Duration,
    reactor: Reactor,
}

impl Client {
    /// A client for the scheme, host and port of `url`, which count as an endpoint that the user
    /// named. It does not connect yet, and never follows a redirect, which would carry the key away.
    pub fn new(url: &str, timeouts: Timeouts) -> Result<Self, NetError> {
        Self::through(&Gate::system(), url, timeouts)
    }

    /// As [`Client::new`], with another gate.
    pub fn through(gate: &Gate, url: &str, timeouts: Timeouts) -> Result<Self, NetError> {
        let url = web_url(Url::parse(url))?;
        if url.scheme() == "https" {
            // Say now that there is no trust store, and not after every retry.
            tls::config().map_err(|error| NetError::Connect(error.to_string()))?;
        }
        Self::within(gate, Hosts::only(&endpoint(&url)?), &url, timeouts)
    }

    pub(crate) fn within(
        gate: &Gate,
        hosts: Hosts,
        url: &Url,
        timeouts: Timeouts,
    ) -> Result<Self, NetError> {
        let connector =
            Connector { gate: gate.clone(), hosts: Arc::new(hosts), timeout: timeouts.connect };
        let to = endpoint(url)?;
        Ok(Self {
            // The pool tries again only with a request of which it has written nothing.
            pool: Pool::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(connector),
            server: url.origin().ascii_serialization().into(),
            proxy_credential: gate.forwarding_credential(&to).filter(|_| url.scheme() == "http"),
            idle: timeouts.idle,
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
        let url = web_url(Url::parse(url))?;
        if url.origin().ascii_serialization() != *self.server {
            return Err(NetError::Connect(format!("this client serves only {}", self.server)));
        }
        self.send(Method::POST, &url, headers, body).await.map_err(|error| match error {
            GateError::Net(error) => error,
            GateError::Denied(denied) => NetError::Connect(format!(
                "cannot connect to {}: it leads to {}, which only a URL with that address may reach",
                self.server, denied.rule.host
            )),
        })
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: &[(&'static str, String)],
        body: Vec<Bytes>,
    ) -> Result<Reply, GateError> {
        let address =
            format!("{}{}", self.server, &url[Position::BeforePath..Position::AfterQuery]);
        let request = self.request(method, &address, url, headers, body).map_err(|error| {
            GateError::connect(format!("cannot make a request to {}: {error}", self.server))
        })?;
        // A timer must be made inside tokio's context, too.
        let answer = async { timeout(self.idle, self.pool.request(request)).await };
        let response = self.reactor.drive(answer).await.map_err(|_| NetError::Idle)?;
        let response = response.map_err(|error| {
            let from_gate = error.source().and_then(|cause| cause.downcast_ref::<GateError>());
            from_gate.cloned().unwrap_or_else(|| NetError::broken(&self.server, &error).into())
        })?;
        let (server, idle, reactor) = (self.server.clone(), self.idle, self.reactor);
        Ok(Reply { response, url: address, server, idle, reactor })
    }

    fn request(
        &self,
        method: Method,
        address: &str,
        url: &Url,
        headers: &[(&'static str, String)],
        body: Vec<Bytes>,
    ) -> hyper::http::Result<Request<Chunks>> {
        let request = Request::builder().method(method).uri(address);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut request = request.body(Chunks(body.into_iter()))?;
        let headers = request.headers_mut();
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>());
            headers.entry(AUTHORIZATION).or_insert(format!("Basic {pair}").try_into()?);
        }
        if let Some(credential) = &self.proxy_credential {
            headers.insert(PROXY_AUTHORIZATION, credential.clone());
        }
        Ok(request)
    }
}

/// A response whose body is still arriving.
pub struct Reply {
    response: Response<Incoming>,
    url: String,
    server: Arc<str>,
    idle: Duration,
    reactor: Reactor,
}

impl Reply {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// The URL that answered, after any redirects, without a user or password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<String> {
        let value = self.response.headers().get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    /// The next piece of the body, or `None` at its orderly end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, NetError> {
        loop {
            let frame = async { timeout(self.idle, self.response.frame()).await };
            let Some(frame) = self.reactor.drive(frame).await.map_err(|_| NetError::Idle)? else {
                return Ok(None);
            };
            let frame = frame.map_err(|error| NetError::broken(&self.server, &error))?;
            if let Ok(chunk) = frame.into_data() {
                return Ok(Some(chunk));
            }
        }
    }

    /// Waits briefly for the end of a body whose last event has been read, so that its connection
    /// can serve the next request.
    pub async fn release(mut self) {
        let drain = async { while let Some(Ok(_)) = self.response.frame().await {} };
        let _ = self.reactor.drive(async { timeout(RELEASE_WAIT, drain).await }).await;
    }
}

pub(crate) fn web_url(parsed: Result<Url, url::ParseError>) -> Result<Url, NetError> {
    match parsed {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(NetError::Connect("the URL must begin with http:// or https://".into())),
        Err(error) => Err(NetError::Connect(format!("the URL is not valid: {error}"))),
    }
}

fn endpoint(url: &Url) -> Result<Endpoint, NetError> {
    match (Host::parse(url.host_str().unwrap_or_default()), url.port_or_known_default()) {
        (Ok(host), Some(port @ 1..)) => Ok(Endpoint { host, port }),
        _ => Err(NetError::Connect("the URL's host or port is not valid".into())),
    }
}
