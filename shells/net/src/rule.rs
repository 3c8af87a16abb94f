//! One rule about hosts, as a user writes it.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::address::unwrapped;
use crate::host::{Host, host_and_port};
use crate::{Endpoint, RuleError};

/// `example.com`, `*.example.com` or an IP address, each with or without `:port`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostRule {
    pub(crate) host: Host,
    /// For the names below `host`, and not for `host` itself.
    wildcard: bool,
    port: Option<u16>,
}

impl HostRule {
    pub(crate) fn exactly(endpoint: &Endpoint) -> Self {
        Self { host: endpoint.host.clone(), wildcard: false, port: Some(endpoint.port) }
    }

    /// Leaves out a web port after a name, since a port would let the name lead somewhere private.
    pub(crate) fn narrowest(endpoint: &Endpoint) -> Self {
        let is_public_name =
            matches!(endpoint.host, Host::Name(_)) && !endpoint.host.is_localhost();
        let port = (!is_public_name || !endpoint.has_web_port()).then_some(endpoint.port);
        Self { port, ..Self::exactly(endpoint) }
    }

    pub(crate) fn allows(&self, endpoint: &Endpoint) -> bool {
        self.covers(&endpoint.host)
            && self.port.map_or(endpoint.has_web_port(), |port| port == endpoint.port)
    }

    pub(crate) fn denies(&self, endpoint: &Endpoint) -> bool {
        let covered = match (&self.host, &endpoint.host) {
            (Host::Address(ours), Host::Address(theirs)) => unwrapped(*ours) == unwrapped(*theirs),
            _ => self.covers(&endpoint.host),
        };
        covered && self.port.is_none_or(|port| port == endpoint.port)
    }

    pub(crate) fn names_an_endpoint(&self) -> bool {
        !self.wildcard && self.port.is_some()
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Address(address) => Some(address),
            Host::Name(_) => None,
        }
    }

    fn covers(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Name(domain), Host::Name(name)) if self.wildcard => {
                name.strip_suffix(domain.as_str()).is_some_and(|labels| labels.ends_with('.'))
            }
            _ => self.host == *host,
        }
    }
}

impl HostRule {
    /// Itself, or for a name of this machine, each of its names.
    pub fn with_aliases(self) -> Vec<Self> {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        let names = ["localhost", "127.0.0.1", "[::1]"].into_iter();
        let aliases = Vec::from_iter(names.filter_map(|name| format!("{name}{port}").parse().ok()));
        if aliases.contains(&self) { aliases } else { vec![self] }
    }

    /// Whether it names a link-local or metadata address, which nobody should be prompted to grant.
    pub fn is_perilous(&self) -> bool {
        self.address().is_some_and(|address| crate::AddressKind::of(address).needs_literal())
    }
}

impl FromStr for HostRule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let (origin, usual_port) = without_scheme(text.trim())?;
        if origin.contains(['/', '?', '#', '@']) {
            return Err(RuleError::NotAnOrigin);
        }
        let domain = origin.strip_prefix("*.");
        let (wildcard, rest) = (domain.is_some(), domain.unwrap_or(origin));
        if rest.contains('*') {
            return Err(RuleError::Wildcard);
        }
        match (host_and_port(rest)?, usual_port) {
            ((Host::Address(_), _), _) if wildcard => Err(RuleError::Wildcard),
            ((host, None), Some(port)) if !wildcard => {
                Ok(Self::narrowest(&Endpoint { host, port }))
            }
            ((host, port), _) => Ok(Self { host, wildcard, port }),
        }
    }
}

/// A pasted URL's host and port, and the port that its scheme implies.
fn without_scheme(text: &str) -> Result<(&str, Option<u16>), RuleError> {
    let Some((scheme, rest)) = text.split_once("://") else { return Ok((text, None)) };
    let port = match scheme.to_ascii_lowercase().as_str() {
        "http" => 80,
        "https" => 443,
        _ => return Err(RuleError::Scheme),
    };
    Ok((rest.strip_suffix('/').unwrap_or(rest), Some(port)))
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
