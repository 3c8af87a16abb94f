//! Deciding whether an endpoint may be reached. Nothing here touches the network.

use std::fmt;
use std::net::IpAddr;

use crate::host::Host;
use crate::{AddressKind, Endpoint, HostRule};

/// Where connections may go. The default is nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts {
    /// A rule without a port allows 80 and 443.
    pub allow: Vec<HostRule>,
    /// These win. A rule without a port denies every port.
    pub deny: Vec<HostRule>,
}

/// A connection that was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denied {
    /// The narrowest rule that would allow it, were no deny rule in the way.
    pub rule: HostRule,
    /// What stood in the way.
    pub why: Why,
}

/// Why a connection was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// No allow rule covers it.
    NotGranted,
    /// A deny rule covers it, so no grant would help.
    DenyRule,
    /// The name is granted, but leads to an address that is not public.
    PrivateAddress,
}

impl Hosts {
    /// For an endpoint that the user named, such as a model's server.
    pub(crate) fn only(endpoint: &Endpoint) -> Self {
        Self { allow: vec![HostRule::exactly(endpoint)], deny: Vec::new() }
    }

    /// The check that comes before any look-up, since a DNS query can itself carry data out.
    pub fn check(&self, endpoint: &Endpoint) -> Result<(), Denied> {
        let why = if self.denies(endpoint) {
            Why::DenyRule
        } else if self.allows(endpoint) {
            return Ok(());
        } else {
            Why::NotGranted
        };
        Err(Denied { rule: HostRule::narrowest(endpoint), why })
    }

    /// The whole check, for one address that `endpoint` resolved to.
    pub fn check_address(&self, endpoint: &Endpoint, address: IpAddr) -> Result<(), Denied> {
        self.check(endpoint)?;
        let literal = Endpoint { host: Host::Address(address.to_canonical()), port: endpoint.port };
        if self.denies(&literal) {
            return Err(Denied { rule: HostRule::narrowest(endpoint), why: Why::DenyRule });
        }
        let kind = AddressKind::of(address);
        let named = self.allow.iter().any(|rule| rule.allows(endpoint) && rule.names_an_endpoint());
        if kind == AddressKind::Public || self.allows(&literal) || (named && !kind.needs_literal())
        {
            return Ok(());
        }
        let rule = HostRule::exactly(if kind.needs_literal() { &literal } else { endpoint });
        Err(Denied { rule, why: Why::PrivateAddress })
    }

    /// Those of `addresses` that may be dialled. A name on a LAN often has a link-local address
    /// beside a usable one, so only a deny rule on one address refuses the rest.
    pub(crate) fn usable(
        &self,
        endpoint: &Endpoint,
        addresses: Vec<IpAddr>,
    ) -> Result<Vec<IpAddr>, Denied> {
        let (mut usable, mut refusals) = (Vec::new(), Vec::new());
        for address in addresses {
            match self.check_address(endpoint, address) {
                Ok(()) => usable.push(address),
                Err(denied) if denied.why == Why::DenyRule => return Err(denied),
                Err(denied) => refusals.push(denied),
            }
        }
        // Suggest a name before a link-local address.
        match refusals.into_iter().min_by_key(|denied| denied.rule.address().is_some()) {
            Some(denied) if usable.is_empty() => Err(denied),
            _ => Ok(usable),
        }
    }

    fn allows(&self, endpoint: &Endpoint) -> bool {
        self.allow.iter().any(|rule| rule.allows(endpoint))
    }

    fn denies(&self, endpoint: &Endpoint) -> bool {
        self.deny.iter().any(|rule| rule.denies(endpoint))
    }
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Whoever is asked for this grant should know what the number stands for.
        match self.rule.address().map(AddressKind::of) {
            None | Some(AddressKind::Public) => write!(f, "{} {}", self.rule, self.why),
            Some(kind) => write!(f, "{} (a {kind} address) {}", self.rule, self.why),
        }
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotGranted => "is not granted",
            Self::DenyRule => "is blocked by a deny rule",
            Self::PrivateAddress => "is not public, and needs a grant of its own",
        })
    }
}

impl std::error::Error for Denied {}
