//! Passing one plain HTTP request on, and its response back, both as streams.

use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use hyper::{HeaderMap, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

use crate::gate::Link;
use crate::{Endpoint, Gate, NetError};

/// Headers meant for one hop. hyper itself answers `Expect` and keeps `Transfer-Encoding` true.
const ONE_HOP: [&str; 8] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

/// The response, and the task that must live while its body is read.
pub(super) async fn forward(
    gate: &Gate,
    mut request: Request<Incoming>,
    to: &Endpoint,
    link: Link,
) -> Result<(Response<Incoming>, JoinSet<()>), NetError> {
    let broken = |error: &dyn std::error::Error| NetError::broken(&to.to_string(), error);
    readdress(&mut request, to, link.forwarded).map_err(|error| broken(&error))?;
    if let Some(credential) = gate.forwarding_credential(to) {
        request.headers_mut().insert(PROXY_AUTHORIZATION, credential);
    }
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(link.stream))
        .await
        .map_err(|error| broken(&error))?;
    let mut onward = JoinSet::new();
    onward.spawn(async { drop(connection.await) });
    let mut response = sender.send_request(request).await.map_err(|error| broken(&error))?;
    // The command would take either for our own answer.
    if let status @ (StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::SWITCHING_PROTOCOLS) =
        response.status()
    {
        return Err(NetError::Broken(format!("the request to {to} was answered with {status}")));
    }
    strip(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok((response, onward))
}

/// Names the host that was checked, in its normal form, whatever the command's `Host` said.
fn readdress(
    request: &mut Request<Incoming>,
    to: &Endpoint,
    forwarded: bool,
) -> hyper::http::Result<()> {
    let host = if to.port == 80 { to.host.to_string() } else { to.to_string() };
    let origin = if forwarded { format!("http://{host}") } else { String::new() };
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    *request.uri_mut() = format!("{origin}{}{query}", request.uri().path()).parse()?;
    *request.version_mut() = Version::HTTP_11;
    strip(request.headers_mut());
    request.headers_mut().insert(HOST, host.try_into()?);
    Ok(())
}

fn strip(headers: &mut HeaderMap) {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let lists: Vec<_> = headers.get_all(CONNECTION).iter().cloned().collect();
    let named = lists.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
    for name in named.map(str::trim).chain(ONE_HOP) {
        headers.remove(name);
    }
}
