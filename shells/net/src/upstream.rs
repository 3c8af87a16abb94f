//! The user's own proxy, as the environment names it.

use std::io;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;

use crate::gate::Stream;
use crate::{Endpoint, NetError};

/// A setting that cannot be read is an error, since ignoring it would go around the proxy.
pub(crate) struct Upstreams(Option<Matcher>);

pub(crate) struct Upstream {
    pub endpoint: Endpoint,
    pub tls: bool,
    pub credential: Option<HeaderValue>,
}

impl Upstreams {
    pub(crate) fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY.
        let is_cgi = set("REQUEST_METHOD").is_some();
        let either_case = |name: &str| {
            let upper = set(name).filter(|_| !(is_cgi && name == "HTTP_PROXY"));
            upper.or_else(|| set(&name.to_ascii_lowercase())).unwrap_or_default()
        };
        let matcher = Matcher::builder()
            .all(either_case("ALL_PROXY"))
            .http(either_case("HTTP_PROXY"))
            .https(either_case("HTTPS_PROXY"))
            .no(either_case("NO_PROXY"));
        Self(matcher.build_strict().ok())
    }

    pub(crate) fn choose(&self, to: &Endpoint, https: bool) -> Result<Option<Upstream>, NetError> {
        if to.host.is_this_machine() {
            return Ok(None);
        }
        let unusable = || {
            let variables = if https { "HTTPS_PROXY" } else { "HTTP_PROXY" };
            NetError::Connect(format!(
                "cannot use the proxy settings: {variables} and the like must be http:// or https:// URLs"
            ))
        };
        let scheme = if https { "https" } else { "http" };
        let uri: Uri = format!("{scheme}://{to}").parse().map_err(|_| unusable())?;
        let Some(proxy) = self.0.as_ref().ok_or_else(unusable)?.intercept(&uri) else {
            return Ok(None);
        };
        Ok(Some(Upstream {
            endpoint: Endpoint::of(proxy.uri()).map_err(|_| unusable())?,
            tls: proxy.uri().scheme_str() == Some("https"),
            credential: proxy.basic_auth().cloned(),
        }))
    }
}

impl Upstream {
    /// Asks the proxy at the far end of `stream` to join it to `to`.
    pub(crate) async fn tunnel(&self, stream: Stream, to: &Endpoint) -> io::Result<Stream> {
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(credential) = &self.credential {
            request = request.header(PROXY_AUTHORIZATION, credential);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        let ask = async move {
            let response = sender.send_request(request).await.map_err(io::Error::other)?;
            if !response.status().is_success() {
                return Err(io::Error::other(format!("it answered {}", response.status())));
            }
            hyper::upgrade::on(response).await.map_err(io::Error::other)
        };
        // If the connection fails, `ask` hears why.
        let drive = async { Ok(connection.with_upgrades().await) };
        let (tunnel, _) = tokio::try_join!(ask, drive)?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }
}
