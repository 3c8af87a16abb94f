//! flynn's way onto the network: the egress gate, the HTTP client and the proxy that dial through
//! it, and listeners. Its futures work on any executor, and a request is sent at most once.

mod address;
mod body;
mod client;
mod connector;
mod error;
mod gate;
mod get;
mod host;
mod hosts;
mod listener;
mod network;
mod proxy;
mod reactor;
mod rule;
mod tls;
mod upstream;

pub use address::AddressKind;
pub use client::{Client, Reply, Timeouts};
pub use error::{GateError, NetError};
pub use gate::Gate;
pub use host::{Endpoint, RuleError};
pub use hosts::{Denied, Hosts, Why};
pub use listener::{Exposure, Lease, Listed, Listener, listeners};
pub use network::{Network, Pending};
pub use proxy::{Proxy, ProxyLimits};
pub use rule::HostRule;
