//! What commands can reach: each other's servers, and the proxy.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};

use flynn_sandbox::{Exit, JobId, Shell, Tier};
use rustix::net::{self, AddressFamily, SocketType};

use crate::fixture::{NO_EXTRAS, World, block_on, eventually, run, skip, text, tier};

fn with_sockets(test: impl FnOnce(&Shell)) {
    let world = World::with_probe();
    let shell = world.shell();
    if shell.has_sockets() { test(&shell) } else { skip("sockets, as the broker cannot run") }
}

/// Returns the job, its port and its interface.
fn serve(shell: &Shell, how: &str) -> (JobId, String, String) {
    let job = block_on(shell.start_job(&format!("./probe {how}"), &NO_EXTRAS)).unwrap();
    let mut said = String::new();
    eventually("the server starts", || {
        said += &shell.read_job(job).unwrap().1.text;
        said.ends_with('\n')
    });
    assert!(!said.starts_with("probe"), "{how}: {said}");
    let (port, interface) = said.split_once(' ').unwrap();
    (job, port.into(), interface.trim().into())
}

#[test]
fn a_server_is_reached_by_the_next_command() {
    with_sockets(|shell| {
        for how in ["serve-tcp 0", "serve-anywhere"] {
            let (job, port, interface) = serve(shell, how);
            assert!(interface == "lo" || tier() == Tier::Full, "other machines could reach it");
            text(shell, &format!("./probe tcp {port}"));
            block_on(shell.stop_job(job));
            assert_ne!(run(shell, &format!("./probe tcp {port}")).exit, Exit::Code(0));
        }
        let own_only = ["@name", "/tmp/socket"].into_iter().filter(|_| tier() == Tier::Full);
        for path in ["socket", "$PWD/other", "$TMPDIR/socket"].into_iter().chain(own_only) {
            serve(shell, &format!("serve-unix {path}"));
            text(shell, &format!("./probe unix {path}"));
        }
        text(shell, "./probe pair 1 && ./probe pair 5");
    });
}

#[test]
fn a_port_that_the_run_gave_up_is_closed_again() {
    with_sockets(|shell| {
        let (job, port, _) = serve(shell, "serve-tcp 0");
        block_on(shell.stop_job(job));
        if let Ok(_successor) = TcpListener::bind(format!("127.0.0.1:{port}")) {
            assert_eq!(run(shell, &format!("./probe tcp {port}")).exit, Exit::Code(1));
        }
    });
}

#[test]
fn changing_the_address_during_a_connect_gains_nothing() {
    with_sockets(|shell| {
        let host = TcpListener::bind("127.0.0.1:0").unwrap();
        let (_, own, _) = serve(shell, "serve-tcp 0");
        text(shell, &format!("./probe race {own} {}", host.local_addr().unwrap().port()));
        host.set_nonblocking(true).unwrap();
        assert!(host.accept().is_err());
    });
}

/// The listener that stands for the proxy, however this tier lets commands reach it.
pub fn proxy_listener(shell: &Shell) -> TcpListener {
    let own = shell.take_proxy_listener();
    assert_eq!(own.is_some(), shell.tier() == Tier::Full);
    let listener = own.unwrap_or_else(|| TcpListener::bind("127.0.0.1:0").unwrap());
    shell.allow_proxy(listener.local_addr().unwrap().port());
    listener
}

#[test]
fn the_proxy_is_reached() {
    with_sockets(|shell| {
        let listener = proxy_listener(shell);
        text(shell, &format!("./probe tcp {}", listener.local_addr().unwrap().port()));
        listener.accept().unwrap();
        assert!(shell.take_proxy_listener().is_none());
    });
}

#[test]
fn a_port_cannot_be_shared_with_a_server_of_the_hosts() {
    let world = World::with_probe();
    let host = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    net::sockopt::set_socket_reuseport(&host, true).unwrap();
    net::bind(&host, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0)).unwrap();
    net::listen(&host, 1).unwrap();
    let host = TcpListener::from(host);
    let command = format!("./probe share-port {}", host.local_addr().unwrap().port());
    assert!(world.succeeds_unconfined(&command));
    // In the full tier it is a port of another network.
    assert_eq!(run(&world.shell(), &command).exit == Exit::Code(0), tier() == Tier::Full);
}
