//! The rules, as pure functions.

use flynn_net::AddressKind::{self, *};
use flynn_net::Why::*;
use flynn_net::{HostRule, RuleError};

use crate::world::hosts;

#[test]
fn addresses_have_kinds() {
    for (kind, addresses) in [
        (Public, "1.2.3.4 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255"),
        (Public, "2600::1 2001:200::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4 2002:102:304::1"),
        (Loopback, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"),
        (Private, "10.0.0.1 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.127.255.255"),
        (Private, "fc00::1 fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:1::1"),
        (LinkLocal, "169.254.0.1 fe80::1 febf::1 ::ffff:169.254.0.1"),
        (Metadata, "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192"),
        (Metadata, "fd00:ec2::254 fd20:ce::254 64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe"),
        (Special, "0.0.0.0 0.1.2.3 192.0.2.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255"),
        (Special, ":: ::127.0.0.1 ::ffff:0:7f00:1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::102:304"),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(AddressKind::of(address.parse().unwrap()), kind, "{address}");
        }
    }
}

#[test]
fn a_rule_has_one_spelling() {
    for (normal, spellings) in [
        ("example.com", "EXAMPLE.com. example。com ex%61mple.com https://example.com/"),
        ("example.com:8443", "example.com.:08443 HTTPS://example.com:8443"),
        ("*.xn--bcher-kva.example", "*.Bücher.example https://*.bücher.example"),
        ("127.0.0.1", "2130706433 0x7f.1 0177.0.0.1 127.1 127.0.0.1. ::ffff:127.0.0.1"),
        ("[::1]", "::1 [0:0::1]"),
        ("[::1]:80", "http://[::1]"),
        ("localhost:80", "http://localhost"),
    ] {
        for text in spellings.split(' ').chain([normal]) {
            assert_eq!(text.parse::<HostRule>().unwrap().to_string(), normal, "{text}");
        }
    }
}

#[test]
fn a_bad_rule_says_what_is_wrong() {
    for (error, texts) in [
        (RuleError::Host, " . a..b .a a,b 1.2.3.4.5 [::1 :80 fe80::1%eth0"),
        (RuleError::Port, "a: a:0 a:65536 a:+1 a:http"),
        (RuleError::Wildcard, "* *a.com a.*.com *.*.com *.1.2.3.4"),
        (RuleError::Scheme, "ssh://a"),
        (RuleError::NotAnOrigin, "https://a/b https://u:p@a a?b 10.0.0.0/8"),
    ] {
        for text in texts.split(' ') {
            assert_eq!(text.parse::<HostRule>(), Err(error), "{text}");
        }
    }
}

#[test]
fn a_denial_names_the_grant_that_cures_it() {
    const METADATA: &str = "169.254.169.254";
    for (allow, to, address, denial) in [
        ("a.test", "a.test:443", "1.2.3.4", None),
        ("a.test", "A.test.:80", "1.2.3.4", None),
        ("a.test", "a.test:22", "1.2.3.4", Some((NotGranted, "a.test:22"))),
        ("a.test", "b.a.test:443", "1.2.3.4", Some((NotGranted, "b.a.test"))),
        ("a.test", "1.2.3.4:443", "1.2.3.4", Some((NotGranted, "1.2.3.4:443"))),
        ("a.test", "a.test:443", "10.0.0.1", Some((PrivateAddress, "a.test:443"))),
        ("a.test", "a.test:443", "0.0.0.0", Some((PrivateAddress, "a.test:443"))),
        ("a.test:443", "a.test:443", "127.0.0.1", None),
        ("a.test:80", "a.test:80", METADATA, Some((PrivateAddress, "169.254.169.254:80"))),
        ("a.test:80", "a.test:80", "fe80::1", Some((PrivateAddress, "[fe80::1]:80"))),
        ("*.a.test", "c.b.a.test:443", "1.2.3.4", None),
        ("*.a.test", "a.test:443", "1.2.3.4", Some((NotGranted, "a.test"))),
        ("*.a.test", "ba.test:443", "1.2.3.4", Some((NotGranted, "ba.test"))),
        ("*.a.test:81", "b.a.test:81", "10.0.0.1", Some((PrivateAddress, "b.a.test:81"))),
        ("1.2.3.4", "a.test:443", "1.2.3.4", Some((NotGranted, "a.test"))),
        ("10.0.0.1", "10.0.0.1:80", "10.0.0.1", None),
        (METADATA, "0xa9fea9fe:80", METADATA, None),
        ("localhost:81", "localhost:81", "::1", None),
        ("localhost:81", "localhost:80", "::1", Some((NotGranted, "localhost:80"))),
    ] {
        let (mut hosts, to) = (hosts(&[allow], &[]), to.parse().unwrap());
        let address = address.parse().unwrap();
        let denied = hosts.check_address(&to, address).err();
        let expected = denial.map(|(why, rule)| (why, rule.to_owned()));
        assert_eq!(denied.as_ref().map(|it| (it.why, it.rule.to_string())), expected, "{to}");
        hosts.allow.extend(denied.map(|it| it.rule));
        assert_eq!(hosts.check_address(&to, address), Ok(()), "{to}");
    }
}

#[test]
fn a_deny_rule_wins_on_every_port_and_behind_any_name() {
    let check = |deny| {
        let (to, address) = ("b.a.test:22".parse().unwrap(), "64:ff9b::1.2.3.4".parse().unwrap());
        hosts(&["b.a.test:22"], &[deny]).check_address(&to, address).map_err(|it| it.why)
    };
    for deny in ["b.a.test", "*.a.test", "b.a.test:22", "1.2.3.4"] {
        assert_eq!(check(deny), Err(DenyRule), "{deny}");
    }
    for deny in ["a.test", "b.a.test:23", "1.2.3.5"] {
        assert_eq!(check(deny), Ok(()), "{deny}");
    }
}
