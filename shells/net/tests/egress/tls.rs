//! TLS under the user's own trust store, directly and through the user's proxy.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::world::{OK, World, get, head, hosts};

/// The trust store is chosen from the environment, so this runs itself again with its own.
#[test]
fn a_certificate_must_be_trusted_and_name_the_host() {
    let Some(store) = std::env::var_os("FLYNN_NET_TRUST_STORE") else {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path().join("store.pem");
        let inner = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "tls::a_certificate_must_be_trusted_and_name_the_host"])
            .env_clear()
            .envs([("FLYNN_NET_TRUST_STORE", &store), ("SSL_CERT_FILE", &store)])
            .output()
            .unwrap();
        assert!(inner.status.success(), "{}", String::from_utf8_lossy(&inner.stdout));
        return assert!(store.exists());
    };
    let (certificate, trusted) = server(&["a.test", "proxy.test"]);
    let (_, stranger) = server(&["c.test"]);
    std::fs::write(store, certificate).unwrap();
    let world = World::new();
    world.name("a.test", &["1.2.3.4"]);
    world.name("b.test", &["1.2.3.4"]);
    world.name("c.test", &["1.2.3.5"]);
    world.name("proxy.test", &["1.2.3.4"]);
    world.serve("1.2.3.4:443", trusted.clone());
    world.serve("1.2.3.5:443", stranger);
    world.serve("1.2.3.4:3128", move |mut stream| {
        assert!(head(&mut stream).starts_with("CONNECT a.test:443 "));
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        trusted(stream);
    });
    let get = |url, variables: &[_]| get(&world.gate(variables), url, &hosts(&["*.test"], &[]));
    assert_eq!(get("https://a.test/", &[]).unwrap(), "hi");
    assert_eq!(get("https://a.test/", &[("https_proxy", "proxy.test:3128")]).unwrap(), "hi");
    assert_eq!(get("http://far.test/", &[("http_proxy", "https://proxy.test")]).unwrap(), "hi");
    for url in ["https://b.test/", "https://c.test/"] {
        assert!(get(url, &[]).unwrap_err().to_string().contains("certificate"));
    }
}

#[expect(deprecated, reason = "ring is the provider that the crate builds")]
fn server(names: &[&str]) -> (String, impl Fn(TcpStream) + Clone + Send + 'static) {
    let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
    let made = rcgen::generate_simple_self_signed(names).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    (made.cert.pem(), move |stream| {
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        if stream.conn.complete_io(&mut stream.sock).is_ok() {
            assert!(!head(&mut stream).contains("proxy-"));
            stream.write_all(OK.as_bytes()).unwrap();
        }
    })
}
