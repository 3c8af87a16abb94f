//! One connection from a command: its requests, each checked, and perhaps a tunnel at the end.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_TYPE, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use subtle::ConstantTimeEq;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::forward::forward;
use super::idle::{Watched, watch};
use super::{Shared, lock};
use crate::gate::{Link, Stream, Traffic};
use crate::{Denied, Endpoint, GateError};

type Answer = Response<Either<Incoming, Full<Bytes>>>;

struct Connection {
    shared: Arc<Shared>,
    /// Where the latest request went.
    reached: Mutex<Option<(Endpoint, Option<IpAddr>)>>,
    /// Drives the latest plain request's connection onwards, and ends it when dropped.
    onward: Mutex<JoinSet<()>>,
    tunnel: Mutex<Option<(OnUpgrade, Stream)>>,
}

pub(super) async fn serve(stream: TcpStream, shared: Arc<Shared>) {
    let _ = stream.set_nodelay(true);
    let (stream, silence) = watch(stream, shared.limits.idle);
    let connection = Connection {
        shared,
        reached: Mutex::default(),
        onward: Mutex::default(),
        tunnel: Mutex::default(),
    };
    tokio::select! {
        biased;
        () = connection.revoked() => {}
        () = silence => {}
        () = connection.run(stream) => {}
    }
}

impl Connection {
    /// A failure here is the command's to notice: its connection closes.
    async fn run(&self, stream: Watched) {
        let answer = |request| async { Ok::<_, Infallible>(self.answer(request).await) };
        let _ = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.shared.limits.head)
            .max_header_size(self.shared.limits.head_bytes)
            .half_close(true)
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service_fn(answer))
            .with_upgrades()
            .await;
        let tunnel = lock(&self.tunnel).take();
        if let Some((upgrade, mut far)) = tunnel
            && let Ok(near) = upgrade.await
        {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await;
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Answer {
        *lock(&self.reached) = None;
        if !self.has_credential(&request) {
            let why = "flynn's proxy needs the credential in $http_proxy";
            let mut answer = refusal(StatusCode::PROXY_AUTHENTICATION_REQUIRED, why);
            let challenge = HeaderValue::from_static("Basic realm=\"flynn\"");
            answer.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
            return answer;
        }
        let Some((to, traffic)) = destination(&request) else {
            let why = "flynn's proxy takes CONNECT host:port, or a whole http:// URL";
            return refusal(StatusCode::BAD_REQUEST, why);
        };
        match self.pass(request, &to, traffic).await {
            Ok(answer) => answer,
            Err(GateError::Net(error)) => {
                refusal(StatusCode::BAD_GATEWAY, &format!("flynn: {error}"))
            }
            Err(GateError::Denied(denied)) => {
                self.shared.note(&denied);
                refusal(StatusCode::FORBIDDEN, &format!("flynn denied {to}: {denied}"))
            }
        }
    }

    fn has_credential(&self, request: &Request<Incoming>) -> bool {
        let header = request.headers().get(PROXY_AUTHORIZATION);
        let parts = header.and_then(|value| value.to_str().ok()?.split_once(' '));
        parts.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("basic")
                && token.trim().as_bytes().ct_eq(self.shared.token.as_bytes()).into()
        })
    }

    async fn pass(
        &self,
        request: Request<Incoming>,
        to: &Endpoint,
        traffic: Traffic,
    ) -> Result<Answer, GateError> {
        let link = self.open(to, traffic).await?;
        if traffic == Traffic::Tunnel {
            *lock(&self.tunnel) = Some((hyper::upgrade::on(request), link.stream));
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let (response, onward) = forward(&self.shared.gate, request, to, link).await?;
        *lock(&self.onward) = onward;
        Ok(response.map(Either::Left))
    }

    async fn open(&self, to: &Endpoint, traffic: Traffic) -> Result<Link, GateError> {
        let Shared { gate, limits, .. } = &*self.shared;
        let link = gate.open(&self.shared.hosts(), to, traffic, limits.connect).await?;
        *lock(&self.reached) = Some((to.clone(), link.address));
        // The rules may have changed while it dialled.
        self.still_allowed().map_err(GateError::Denied)?;
        Ok(link)
    }

    fn still_allowed(&self) -> Result<(), Denied> {
        match &*lock(&self.reached) {
            Some((to, Some(address))) => self.shared.hosts().check_address(to, *address),
            Some((to, None)) => self.shared.hosts().check(to),
            None => Ok(()),
        }
    }

    async fn revoked(&self) {
        let mut hosts = self.shared.hosts.subscribe();
        while hosts.changed().await.is_ok() && self.still_allowed().is_ok() {}
    }
}

fn destination(request: &Request<Incoming>) -> Option<(Endpoint, Traffic)> {
    let traffic = match (request.method() == Method::CONNECT, request.uri().scheme_str()) {
        (true, None) => Traffic::Tunnel,
        (false, Some("http")) => Traffic::Http,
        _ => return None,
    };
    Some((Endpoint::of(request.uri()).ok()?, traffic))
}

/// Says why in the status line too, since few tools show the body of a failed CONNECT.
fn refusal(status: StatusCode, why: &str) -> Answer {
    let mut answer = Response::new(Either::Right(Full::from(format!("{why}\n"))));
    *answer.status_mut() = status;
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if let Ok(reason) = ReasonPhrase::try_from(why.as_bytes()) {
        answer.extensions_mut().insert(reason);
    }
    answer
}
