//! Listeners and their leases.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use flynn_net::{Exposure, Listed, Listener, listeners};

fn bind(registry: &Path) -> Listener {
    let address = "127.0.0.1:0".parse().unwrap();
    Listener::bind(address, Exposure::Loopback, "a test", Some(registry)).unwrap()
}

#[test]
fn a_listener_is_listed_while_its_lease_is_held() {
    let folder = tempfile::tempdir().unwrap();
    let registry = folder.path().join("listeners");
    assert_eq!(listeners(&registry).unwrap(), []);
    let (socket, lease) = bind(&registry).split();
    let listed = Listed { address: socket.local_addr().unwrap(), purpose: "a test".into() };
    assert_eq!(listeners(&registry).unwrap(), [listed]);
    drop(lease);
    assert_eq!(listeners(&registry).unwrap(), []);
}

#[test]
fn a_lease_dies_with_its_holder() {
    if let Some(registry) = std::env::var_os("FLYNN_NET_REGISTRY") {
        let _listener = bind(registry.as_ref());
        eprintln!("bound");
        return drop(std::io::stdin().read(&mut [0]));
    }
    let registry = tempfile::tempdir().unwrap();
    let mut holder = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "listener::a_lease_dies_with_its_holder", "--nocapture"])
        .env_clear()
        .env("FLYNN_NET_REGISTRY", registry.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(holder.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(listeners(registry.path()).unwrap().len(), 1);
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert_eq!(listeners(registry.path()).unwrap(), []);
    let left: Vec<_> =
        registry.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(left, ["lock"]);
}
