//! The proxy, as a command meets it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_net::{Proxy, ProxyLimits};

use crate::world::{LONG, OK, World, head, hosts, until};

const SHORT: Duration = Duration::from_millis(200);

struct Setup {
    world: Arc<World>,
    proxy: Proxy,
    address: SocketAddr,
}

fn setup() -> Setup {
    setup_with(ProxyLimits::default(), &[])
}

/// a.test and b.test are granted, and echo on port 443 with a last word after the end of input.
fn setup_with(limits: ProxyLimits, variables: &[(&str, &str)]) -> Setup {
    let world = World::new();
    world.name("a.test", &["1.2.3.4"]);
    world.name("b.test", &["1.2.3.4"]);
    world.serve("1.2.3.4:443", echo);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let hosts = hosts(&["a.test", "b.test"], &[]);
    let proxy = Proxy::serve_through(world.gate(variables), limits, listener, hosts).unwrap();
    Setup { world, proxy, address }
}

fn echo(stream: TcpStream) {
    let _ = std::io::copy(&mut &stream, &mut &stream);
    let _ = (&stream).write_all(b"bye");
}

impl Setup {
    fn dial(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();
        stream
    }

    fn write(&self, stream: &mut TcpStream, line: &str, rest: &str) {
        let token = BASE64_STANDARD.encode(format!("flynn:{}", self.proxy.credential()));
        let request = format!("{line} HTTP/1.1\r\nProxy-Authorization: Basic {token}\r\n{rest}");
        stream.write_all(request.as_bytes()).unwrap();
    }

    fn send(&self, line: &str, rest: &str) -> TcpStream {
        let mut stream = self.dial();
        self.write(&mut stream, line, rest);
        stream
    }

    fn ask(&self, line: &str) -> String {
        head(&mut self.send(line, "\r\n"))
    }

    fn tunnel(&self, to: &str) -> TcpStream {
        let mut stream = self.send(&format!("CONNECT {to}"), "\r\n");
        assert_eq!(head(&mut stream), "HTTP/1.1 200 OK\r\n\r\n");
        stream
    }

    fn denied(&self) -> Vec<String> {
        self.proxy.take_denied().iter().map(ToString::to_string).collect()
    }
}

fn is_closed(stream: &mut TcpStream) -> bool {
    let end = stream.read_to_end(&mut Vec::new());
    end.map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |_| true)
}

#[test]
fn a_tunnel_carries_early_bytes_and_outlives_a_half_close() {
    let setup = setup();
    let mut stream = setup.send("CONNECT a.test:443", "\r\nearly ");
    stream.shutdown(Shutdown::Write).unwrap();
    let all = std::io::read_to_string(&mut stream).unwrap();
    assert_eq!(all, "HTTP/1.1 200 OK\r\n\r\nearly bye");
}

#[test]
fn nothing_passes_without_the_credential() {
    let setup = setup();
    for header in ["", "Proxy-Authorization: Basic Zmx5bm46\r\n"] {
        let mut stream = setup.dial();
        write!(stream, "CONNECT a.test:443 HTTP/1.1\r\n{header}\r\n").unwrap();
        let head = head(&mut stream);
        assert!(head.starts_with("HTTP/1.1 407 ") && head.contains("Basic realm"), "{head}");
    }
    assert!(setup.world.log().is_empty() && setup.denied().is_empty());
    assert!(!format!("{:?}", setup.proxy).contains(setup.proxy.credential()));
}

#[test]
fn each_request_on_a_connection_is_checked_and_a_denied_name_is_not_looked_up() {
    let setup = setup();
    let heads = setup.world.answer("1.2.3.4:80", OK);
    let rest = "Host: other.test\r\nConnection: x-hop\r\nX-Hop: 1\r\nX-Kept: 1\r\n\r\n";
    let mut stream = setup.send("GET http://a.test?q", rest);
    until(&mut stream, "\r\n\r\nhi");
    let sent = heads.recv().unwrap();
    let mut lines: Vec<_> = sent.trim().lines().collect();
    lines.sort();
    assert_eq!(lines, ["GET /?q HTTP/1.1", "Host: a.test", "X-Kept: 1"]);
    setup.write(&mut stream, "GET http://c.test/", "Host: a.test\r\n\r\n");
    let why = "flynn denied c.test:80: c.test is not granted";
    assert!(head(&mut stream).starts_with(&format!("HTTP/1.1 403 {why}\r\n")));
    assert_eq!(until(&mut stream, "\n").trim(), why);
    assert_eq!(setup.world.log(), ["resolve a.test", "dial 1.2.3.4:80"]);
}

#[test]
fn denials_are_reported_once_and_bounded() {
    let setup = setup();
    setup.world.name("b.test", &["10.0.0.1"]);
    for to in ["c.test:443", "C.test.:80", "b.test:443", "0xa9fea9fe:80"] {
        assert!(setup.ask(&format!("CONNECT {to}")).starts_with("HTTP/1.1 403 "));
    }
    let expected = [
        "c.test is not granted",
        "b.test:443 is not public, and needs a grant of its own",
        "169.254.169.254:80 (a cloud metadata address) is not granted",
    ];
    assert_eq!(setup.denied(), expected);
    (0..40).for_each(|n| drop(setup.ask(&format!("CONNECT n{n}.test:443"))));
    assert_eq!((setup.denied().len(), setup.denied().len()), (32, 0));
    assert_eq!(setup.world.log(), ["resolve b.test"]);
}

#[test]
fn bodies_stream_both_ways() {
    let setup = setup();
    setup.world.serve("1.2.3.4:80", |mut stream| {
        until(&mut stream, "one");
        stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nfirst").unwrap();
        until(&mut stream, "two\r\n0\r\n\r\n");
        stream.write_all(b"second").unwrap();
    });
    let mut stream =
        setup.send("POST http://a.test/", "Transfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
    until(&mut stream, "first");
    stream.write_all(b"3\r\ntwo\r\n0\r\n\r\n").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    until(&mut stream, "second\r\n0\r\n\r\n");
}

#[test]
fn odd_requests_are_refused() {
    let setup = setup();
    for line in [
        "GET /",
        "GET a.test:80",
        "GET https://a.test/",
        "GET http://a.test@c.test/",
        "GET http://a.test:99999/",
        "CONNECT a.test",
        "CONNECT http://a.test:443",
    ] {
        assert!(setup.ask(line).starts_with("HTTP/1.1 400 "), "{line}");
    }
    assert!(setup.world.log().is_empty());
}

#[test]
fn new_rules_close_only_what_they_forbid_and_dropping_closes_the_rest() {
    let setup = setup();
    setup.world.serve("1.2.3.4:80", |mut stream| {
        head(&mut stream);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n").unwrap();
        is_closed(&mut stream);
    });
    let (mut a, mut b) = (setup.tunnel("a.test:443"), setup.tunnel("b.test:443"));
    let mut download = setup.send("GET http://a.test/", "\r\n");
    head(&mut download);
    setup.proxy.set_hosts(hosts(&["b.test"], &[]));
    assert!(is_closed(&mut a) && is_closed(&mut download));
    b.write_all(b"still").unwrap();
    until(&mut b, "still");
    let mut unused = setup.dial();
    drop(setup.proxy);
    assert!(is_closed(&mut b) && is_closed(&mut unused));
}

#[test]
fn size_and_time_are_limited() {
    let usual = ProxyLimits::default();
    let setup = setup_with(ProxyLimits { head_bytes: 200, connect: SHORT, ..usual }, &[]);
    assert!(setup.ask(&format!("GET http://a.test/{}", "x".repeat(200))).contains(" 431 "));
    let silent = setup.ask("GET http://a.test/");
    assert!(silent.starts_with("HTTP/1.1 502 ") && silent.contains("timed out"), "{silent}");
    let setup = setup_with(ProxyLimits { head: SHORT, ..usual }, &[]);
    assert!(is_closed(&mut setup.send("GET http://a.test/", "")));
    let setup = setup_with(ProxyLimits { idle: SHORT * 5, ..usual }, &[]);
    assert!(is_closed(&mut setup.tunnel("a.test:443")));
}

#[test]
fn a_connection_over_the_limit_waits_for_its_turn() {
    let setup = setup_with(ProxyLimits { connections: 1, ..ProxyLimits::default() }, &[]);
    let first = setup.tunnel("a.test:443");
    let mut second = setup.send("CONNECT a.test:443", "\r\n");
    second.set_read_timeout(Some(SHORT)).unwrap();
    assert!(second.read(&mut [0]).is_err());
    drop(first);
    second.set_read_timeout(Some(LONG)).unwrap();
    assert!(head(&mut second).contains(" 200 "));
}

#[test]
fn the_users_proxy_sees_its_own_credential_and_not_ours() {
    let setup = setup_with(ProxyLimits::default(), &[("ALL_PROXY", "http://me:pass@10.0.0.1:81")]);
    setup.world.serve("10.0.0.1:81", |mut stream| {
        let head = head(&mut stream);
        assert!(head.contains("bWU6cGFzcw==") && head.matches("Basic").count() == 1);
        let response = match head.split(" HTTP").next().unwrap() {
            "CONNECT a.test:443" => "HTTP/1.1 200 OK\r\n\r\nbanner",
            "GET http://a.test/" => OK,
            _ => "HTTP/1.1 407 Who\r\n\r\n",
        };
        stream.write_all(response.as_bytes()).unwrap();
        echo(stream);
    });
    let mut tunnel = setup.tunnel("a.test:443");
    tunnel.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(&mut tunnel).unwrap(), "bannerbye");
    assert!(setup.ask("GET http://a.test/").contains(" 200 "));
    for line in ["CONNECT b.test:443", "GET http://b.test/"] {
        let head = setup.ask(line);
        assert!(head.starts_with("HTTP/1.1 502 ") && head.contains("407"), "{head}");
    }
    assert!(setup.world.log().iter().all(|step| step == "dial 10.0.0.1:81"));
}
