//! Any text as host rules and an endpoint, and any address as what the endpoint resolved to.
//!
//! The input is an address of 16 bytes, then lines: the endpoint, and rules (`!` marks a deny).

#![no_main]

use std::net::{IpAddr, Ipv6Addr};

use flynn_net::{AddressKind, Endpoint, HostRule, Hosts, Why};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((octets, text)) = input.split_first_chunk::<16>() else { return };
    let text = String::from_utf8_lossy(text);
    let mut lines = text.lines();
    let endpoint = lines.next().and_then(|line| line.parse::<Endpoint>().ok());
    let mut hosts = Hosts::default();
    for line in lines {
        let Ok(rule) = line.trim_start_matches('!').parse::<HostRule>() else { continue };
        assert_eq!(rule.to_string().parse(), Ok(rule.clone()), "the normal form reads back");
        if line.starts_with('!') { hosts.deny.push(rule) } else { hosts.allow.push(rule) }
    }
    let Some(endpoint) = endpoint else { return };
    assert_eq!(endpoint.to_string().parse(), Ok(endpoint.clone()));
    let [a, b, c, d, ..] = *octets;
    for address in [Ipv6Addr::from(*octets).to_canonical(), IpAddr::from([a, b, c, d])] {
        judge(hosts.clone(), &endpoint, address);
    }
});

fn judge(mut hosts: Hosts, endpoint: &Endpoint, address: IpAddr) {
    assert!(Hosts::default().check_address(endpoint, address).is_err());
    let kind = AddressKind::of(address);
    if kind != AddressKind::Public && hosts.check_address(endpoint, address).is_ok() {
        let literal = address.to_string().parse::<HostRule>().unwrap().to_string();
        let by_name = !matches!(kind, AddressKind::LinkLocal | AddressKind::Metadata);
        let named = hosts.allow.iter().map(HostRule::to_string).any(|rule| {
            rule == literal
                || rule.starts_with(&format!("{literal}:"))
                || (by_name && rule == endpoint.to_string())
        });
        assert!(named, "{address} was reached though no rule names it");
    }
    // One grant for the name and one for where it leads are always enough.
    for _ in 0..2 {
        if let Err(denied) = hosts.check_address(endpoint, address) {
            assert_eq!(denied.rule.to_string().parse(), Ok(denied.rule.clone()));
            hosts.allow.push(denied.rule);
        }
    }
    let last = hosts.check_address(endpoint, address).map_err(|denied| denied.why);
    assert!(matches!(last, Ok(()) | Err(Why::DenyRule)), "{last:?}");
}
