//! Hosts and endpoints, each with one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

/// Why some text is not a host rule or an endpoint. It never repeats the text, which may be a
/// pasted URL with a secret in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    /// Neither a name nor an address.
    #[error("expected a host such as example.com, *.example.com, localhost:8080 or [::1]:8080")]
    Host,
    /// A port is missing or out of range.
    #[error("the port must be a number from 1 to 65535")]
    Port,
    /// A star in the wrong place.
    #[error("a wildcard stands only before a domain name, as in *.example.com")]
    Wildcard,
    /// A URL that is not for the web.
    #[error("a URL must begin with http:// or https://; for another protocol write host:port")]
    Scheme,
    /// More than an origin.
    #[error("a rule covers a whole host: leave out any user, path, query or address range")]
    NotAnOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Host {
    /// In lower-case ASCII, with no final dot.
    Name(String),
    /// Never IPv4-mapped.
    Address(IpAddr),
}

impl Host {
    /// Reads a host as a browser does, so `0x7f.1` is an address and not a name.
    pub(crate) fn parse(text: &str) -> Result<Self, RuleError> {
        let name = match url::Host::parse(text).map_err(|_| RuleError::Host)? {
            url::Host::Ipv4(address) => return Ok(Self::Address(address.into())),
            url::Host::Ipv6(address) => return Ok(Self::Address(address.to_canonical())),
            url::Host::Domain(name) => name,
        };
        let name = name.strip_suffix('.').unwrap_or(&name);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if name.len() > 253 || !name.split('.').all(is_label) {
            return Err(RuleError::Host);
        }
        Ok(Self::Name(name.into()))
    }

    pub(crate) fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name.rsplit('.').next() == Some("localhost"))
    }

    pub(crate) fn is_this_machine(&self) -> bool {
        match self {
            Self::Address(address) => address.is_loopback() || address.is_unspecified(),
            Self::Name(_) => self.is_localhost(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// Reads `host` or `host:port`. An IPv6 address needs brackets only before a port.
pub(crate) fn host_and_port(text: &str) -> Result<(Host, Option<u16>), RuleError> {
    if let Ok(address) = text.parse::<Ipv6Addr>() {
        return Ok((Host::Address(address.to_canonical()), None));
    }
    let Some((host, port)) = text.rsplit_once(':').filter(|_| !text.ends_with(']')) else {
        return Ok((Host::parse(text)?, None));
    };
    let host = Host::parse(host)?;
    match port.parse() {
        Ok(number @ 1..) if !port.starts_with('+') => Ok((host, Some(number))),
        _ => Err(RuleError::Port),
    }
}

/// A host and port that someone wants to reach, written `host:port`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Endpoint {
    /// Where an `http` or `https` URI leads, or the `host:port` of a CONNECT.
    pub(crate) fn of(uri: &hyper::Uri) -> Result<Self, RuleError> {
        let usual_port = match uri.scheme_str() {
            Some("http") => Some(80),
            Some("https") => Some(443),
            Some(_) => return Err(RuleError::Scheme),
            None => None,
        };
        let (host, port) = host_and_port(uri.authority().ok_or(RuleError::Host)?.as_str())?;
        Ok(Self { host, port: port.or(usual_port).ok_or(RuleError::Port)? })
    }

    pub(crate) fn has_web_port(&self) -> bool {
        matches!(self.port, 80 | 443)
    }
}

impl FromStr for Endpoint {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let (host, port) = host_and_port(text)?;
        Ok(Self { host, port: port.ok_or(RuleError::Port)? })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
