//! The HTTP proxy through which sandboxed commands reach the hosts that they were granted.

mod connection;
mod forward;
mod idle;
mod opener;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::reactor::Reactor;
use crate::{Denied, Gate, Hosts, NetError};

const USER: &str = "flynn";
const MAX_DENIED: usize = 32;
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1";
/// The pause after `accept` fails, as it does while the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What commands may take of the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProxyLimits {
    /// Connections served at once. Others wait for their turn.
    pub connections: usize,
    /// The size of a request's head.
    pub head_bytes: usize,
    /// For a request's head to arrive, and between requests.
    pub head: Duration,
    /// For the name look-up and the connection onwards.
    pub connect: Duration,
    /// A connection that is silent for this long is closed, before twice as long has passed.
    pub idle: Duration,
}

impl Default for ProxyLimits {
    fn default() -> Self {
        Self {
            connections: 256,
            head_bytes: 64 * 1024,
            head: Duration::from_secs(30),
            connect: Duration::from_secs(30),
            idle: Duration::from_secs(600),
        }
    }
}

/// A running proxy. Dropping it ends it and its connections.
pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    credential: String,
    task: JoinHandle<()>,
}

struct Shared {
    gate: Gate,
    limits: ProxyLimits,
    /// The user and credential, as Basic authentication spells them.
    token: String,
    hosts: watch::Sender<Arc<Hosts>>,
    denied: Mutex<Vec<Denied>>,
    is_full: AtomicBool,
}

impl Proxy {
    /// Serves `listener`, which may belong to another network namespace.
    pub fn serve(listener: std::net::TcpListener, hosts: Hosts) -> Result<Self, NetError> {
        Self::serve_through(Gate::system(), ProxyLimits::default(), listener, hosts)
    }

    /// As [`Proxy::serve`], with another gate and other limits.
    pub fn serve_through(
        gate: Gate,
        limits: ProxyLimits,
        listener: std::net::TcpListener,
        hosts: Hosts,
    ) -> Result<Self, NetError> {
        let fail = |error| NetError::Connect(format!("cannot start the proxy: {error}"));
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| fail(io::Error::other(error.to_string())))?;
        let credential = hex::encode(random);
        let shared = Arc::new(Shared {
            gate,
            limits,
            token: BASE64_STANDARD.encode(format!("{USER}:{credential}")),
            hosts: watch::Sender::new(Arc::new(hosts)),
            denied: Mutex::default(),
            is_full: AtomicBool::new(false),
        });
        let address = listener.local_addr().map_err(fail)?;
        listener.set_nonblocking(true).map_err(fail)?;
        let _entered = Reactor::shared()?.handle().enter();
        let listener = TcpListener::from_std(listener).map_err(fail)?;
        let task = tokio::spawn(accept(listener, shared.clone()));
        Ok(Self { shared, address, credential, task })
    }

    /// The environment that makes a command use the proxy for all but its own loopback.
    pub fn variables(&self) -> Vec<(String, String)> {
        let url = format!("http://{USER}:{}@{}", self.credential, self.address);
        let url = url.as_str();
        [
            ("http_proxy", url),
            ("HTTP_PROXY", url),
            ("https_proxy", url),
            ("HTTPS_PROXY", url),
            ("no_proxy", OWN_LOOPBACK),
            ("NO_PROXY", OWN_LOOPBACK),
            // These outrank a proxy in the tool's own config, which a command could not reach.
            ("npm_config_proxy", url),
            ("npm_config_https_proxy", url),
            ("npm_config_noproxy", OWN_LOOPBACK),
            ("CARGO_HTTP_PROXY", url),
            // Or git would first ask without the credential.
            ("GIT_HTTP_PROXY_AUTHMETHOD", "basic"),
            ("NODE_USE_ENV_PROXY", "1"),
        ]
        .map(|(name, value)| (name.into(), value.into()))
        .into()
    }

    /// The password in the proxy's URL.
    pub fn credential(&self) -> &str {
        &self.credential
    }

    /// Replaces the rules, and closes the connections that they no longer allow.
    pub fn set_hosts(&self, hosts: Hosts) {
        self.shared.hosts.send_replace(Arc::new(hosts));
    }

    /// The first 32 distinct denials since the last call.
    pub fn take_denied(&self) -> Vec<Denied> {
        std::mem::take(&mut lock(&self.shared.denied))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The task ends a moment later; nothing may pass meanwhile.
        self.set_hosts(Hosts::default());
        self.task.abort();
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Shared {
    fn hosts(&self) -> Arc<Hosts> {
        self.hosts.borrow().clone()
    }

    fn note(&self, denial: &Denied) {
        let mut denied = lock(&self.denied);
        if denied.len() < MAX_DENIED && !denied.contains(denial) {
            denied.push(denial.clone());
        }
    }
}

/// Owns every connection's task, so that they end with it.
async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let has_room = connections.len() < shared.limits.connections.max(1);
        shared.is_full.store(!has_room, Ordering::Relaxed);
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if has_room => match accepted {
                Ok((stream, _)) => drop(connections.spawn(connection::serve(stream, shared.clone()))),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
