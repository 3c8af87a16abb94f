//! What kind of place an IP address is.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The ranges that the gate tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressKind {
    /// On the internet.
    Public,
    /// This machine.
    Loopback,
    /// A private network, carrier-grade NAT or a unique local address.
    Private,
    /// The local link, where most clouds keep their instance services.
    LinkLocal,
    /// A cloud's metadata service, which hands out credentials.
    Metadata,
    /// Unspecified, multicast, or reserved for documentation, benchmarks or the future.
    Special,
}

impl AddressKind {
    /// An IPv6 address that carries an IPv4 address is judged by the one it carries.
    pub fn of(address: IpAddr) -> Self {
        match unwrapped(address) {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    /// Whether no name may lead there, whoever chose the name.
    pub(crate) fn needs_literal(self) -> bool {
        matches!(self, Self::LinkLocal | Self::Metadata)
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [169, 254, 169, 254] // most clouds
            | [169, 254, 170, 2 | 23] // ECS and EKS
            | [100, 100, 100, 200] // Alibaba
            | [168, 63, 129, 16] // Azure
            | [192, 0, 0, 192] => Self::Metadata, // Oracle
            [169, 254, ..] => Self::LinkLocal,
            [127, ..] => Self::Loopback,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Self::Private,
            [0 | 224.., ..]
            | [192, 0, 0 | 2, _]
            | [192, 88, 99, _]
            | [198, 18 | 19, ..]
            | [198, 51, 100, _]
            | [203, 0, 113, _] => Self::Special,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            [0xfd00, 0xec2, ..] // AWS
            | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] // Google
            | [0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe] // Oracle
            | [0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1] // Akamai
            | [0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42] => Self::Metadata, // Scaleway
            [0, 0, 0, 0, 0, 0, 0, 1] => Self::Loopback,
            [0xfe80..=0xfebf, ..] => Self::LinkLocal,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            // A site's own NAT64 may put the IPv4 address elsewhere, so it never counts as public.
            [0x64, 0xff9b, 1, .., high, low] => match Self::of_v4(join(high, low)) {
                Self::Public => Self::Special,
                kind => kind,
            },
            [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Self::Special,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Special,
        }
    }
}

impl fmt::Display for AddressKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Loopback => "loopback",
            Self::Private => "private",
            Self::LinkLocal => "link-local",
            Self::Metadata => "cloud metadata",
            Self::Special => "reserved",
        })
    }
}

/// The IPv4 address inside an IPv4-mapped, NAT64 or 6to4 address; any other as it is.
pub(crate) fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => join(high, low).into(),
        _ => address,
    }
}

fn join(high: u16, low: u16) -> Ipv4Addr {
    Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low))
}
