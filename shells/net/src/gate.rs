//! The one way out: check the name, resolve it once, check its addresses, and dial one of those.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use hyper::header::HeaderValue;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::error::root_cause;
use crate::host::Host;
use crate::network::System;
use crate::upstream::{Upstream, Upstreams};
use crate::{Endpoint, GateError, Hosts, NetError, Network, tls};

/// How long one address is tried alone before the next joins the race.
const HEAD_START: Duration = Duration::from_millis(250);

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
pub(crate) type Stream = Box<dyn Io>;

/// What a connection will carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Traffic {
    Http,
    /// HTTP inside TLS that the gate sets up.
    Https,
    /// A command's own bytes.
    Tunnel,
}

/// A connection that the rules allow.
pub(crate) struct Link {
    pub stream: Stream,
    /// Unknown behind the user's proxy.
    pub address: Option<IpAddr>,
    /// It ends at the user's proxy, which wants each request to carry a whole URL.
    pub forwarded: bool,
}

/// Dials what the rules allow, directly or through the user's proxy.
#[derive(Clone)]
pub struct Gate {
    network: Arc<dyn Network>,
    upstreams: Arc<Upstreams>,
}

impl Gate {
    /// The real network, and the proxy that this process's environment names.
    pub fn system() -> Self {
        Self::new(Arc::new(System), |name| std::env::var(name).ok())
    }

    /// Another network, and another source for `HTTPS_PROXY` and its kin.
    pub fn new(network: Arc<dyn Network>, variable: impl Fn(&str) -> Option<String>) -> Self {
        Self { network, upstreams: Arc::new(Upstreams::read(variable)) }
    }

    /// The `Proxy-Authorization` that a plain HTTP request to `to` must carry.
    pub(crate) fn forwarding_credential(&self, to: &Endpoint) -> Option<HeaderValue> {
        self.upstreams.choose(to, false).ok()??.credential
    }

    pub(crate) async fn open(
        &self,
        hosts: &Hosts,
        to: &Endpoint,
        traffic: Traffic,
        timeout: Duration,
    ) -> Result<Link, GateError> {
        hosts.check(to).map_err(GateError::Denied)?;
        let https = traffic == Traffic::Https || (traffic == Traffic::Tunnel && to.port != 80);
        let upstream = self.upstreams.choose(to, https)?;
        let open = async {
            let mut link = match &upstream {
                None => self.direct(hosts, to).await?,
                // No grant would cure what goes wrong with the user's proxy.
                Some(upstream) => {
                    self.by(upstream, to, traffic).await.map_err(GateError::connect)?
                }
            };
            if traffic == Traffic::Https {
                link.stream = tls::secure(link.stream, &to.host).await.map_err(failed)?;
            }
            Ok(link)
        };
        let cause = match tokio::time::timeout(timeout, open).await {
            Ok(Err(GateError::Net(cause))) => cause.to_string(),
            Ok(outcome) => return outcome,
            Err(_) => "timed out".into(),
        };
        let route = if upstream.is_some() { " through the proxy" } else { "" };
        Err(NetError::Connect(format!("cannot connect to {to}{route}: {cause}")).into())
    }

    async fn direct(&self, hosts: &Hosts, to: &Endpoint) -> Result<Link, GateError> {
        let addresses = match &to.host {
            Host::Address(address) => vec![*address],
            host if host.is_localhost() => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            Host::Name(name) => self.network.resolve(name).await.map_err(failed)?,
        };
        let addresses = hosts.usable(to, addresses).map_err(GateError::Denied)?;
        let (address, stream) = self.race(addresses, to.port).await.map_err(failed)?;
        Ok(Link { stream: Box::new(stream), address: Some(address), forwarded: false })
    }

    /// The proxy resolves the name: such networks often have no DNS for the outside, and an answer
    /// of ours would not bind the proxy anyway.
    async fn by(
        &self,
        proxy: &Upstream,
        to: &Endpoint,
        traffic: Traffic,
    ) -> Result<Link, GateError> {
        let mut stream = self.direct(&Hosts::only(&proxy.endpoint), &proxy.endpoint).await?.stream;
        if proxy.tls {
            stream = tls::secure(stream, &proxy.endpoint.host).await.map_err(failed)?;
        }
        let forwarded = traffic == Traffic::Http;
        if !forwarded {
            stream = proxy.tunnel(stream, to).await.map_err(failed)?;
        }
        Ok(Link { stream, address: None, forwarded })
    }

    /// The first address to answer, so that a broken IPv6 route costs only a moment.
    async fn race(&self, addresses: Vec<IpAddr>, port: u16) -> io::Result<(IpAddr, TcpStream)> {
        let attempt = |address| {
            let connecting = self.network.connect(SocketAddr::new(address, port));
            async move {
                let stream = connecting.await?;
                stream.set_nonblocking(true)?;
                let _ = stream.set_nodelay(true);
                Ok((address, TcpStream::from_std(stream)?))
            }
        };
        if let [only] = addresses[..] {
            return attempt(only).await;
        }
        let mut waiting = alternate_families(addresses).into_iter();
        let mut running = JoinSet::new();
        let mut first_error = None;
        loop {
            running.extend(waiting.next().map(attempt));
            match tokio::time::timeout(HEAD_START, running.join_next()).await {
                Ok(Some(finished)) => match finished? {
                    Ok(connected) => return Ok(connected),
                    Err(error) => first_error = first_error.or(Some(error)),
                },
                Ok(None) => {
                    return Err(
                        first_error.unwrap_or_else(|| io::Error::other("it has no address"))
                    );
                }
                Err(_) => {}
            }
        }
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").finish_non_exhaustive()
    }
}

fn alternate_families(mut addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    for next in 1..addresses.len() {
        let last_was_v4 = addresses[next - 1].is_ipv4();
        if let Some(other) = addresses[next..].iter().position(|it| it.is_ipv4() != last_was_v4) {
            addresses[next..=next + other].rotate_right(1);
        }
    }
    addresses
}

fn failed(error: io::Error) -> GateError {
    GateError::connect(root_cause(&error))
}
