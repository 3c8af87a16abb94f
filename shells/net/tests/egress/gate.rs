//! What the gate looks up and dials.

use flynn_net::{Client, GateError, NetError, Why};

use crate::world::{OK, TIMEOUTS, World, get, hosts};

fn why(outcome: Result<String, GateError>) -> Why {
    let Err(GateError::Denied(denied)) = outcome else { panic!("{outcome:?}") };
    denied.why
}

fn redirect(to: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nlocation: {to}\r\ncontent-length: 0\r\n\r\n")
}

#[test]
fn a_name_is_resolved_once_and_only_checked_addresses_are_dialled() {
    let world = World::new();
    world.name("a.test", &["10.0.0.1", "2600::1", "2600::2", "1.2.3.4"]);
    world.answer("1.2.3.4:80", OK);
    let gate = world.gate(&[]);
    assert_eq!(get(&gate, "http://A.test./", &hosts(&["a.test"], &[])).unwrap(), "hi");
    assert_eq!(world.log()[..3], ["resolve a.test", "dial [2600::1]:80", "dial 1.2.3.4:80"]);
    let denied = get(&gate, "http://a.test/", &hosts(&["a.test"], &["2600::2"]));
    assert_eq!((why(denied), world.log()), (Why::DenyRule, vec!["resolve a.test".into()]));
}

#[test]
fn a_model_server_may_be_private_but_not_link_local() {
    let world = World::new();
    let heads = world.answer("10.0.0.1:80", OK);
    let post = |address| {
        world.name("model.test", &[address]);
        let url = "http://me:p%40ss@model.test/v1";
        let client = Client::through(&world.gate(&[]), url, TIMEOUTS).unwrap();
        smol::block_on(client.post(url, &[], Vec::new())).map(|reply| reply.status())
    };
    assert!(matches!(post("169.254.169.254"), Err(NetError::Connect(why)) if why.contains("169.")));
    assert_eq!(world.log(), ["resolve model.test"]);
    assert_eq!(post("10.0.0.1"), Ok(200));
    let head = heads.recv().unwrap();
    assert!(head.contains("host: model.test\r\n") && head.contains("Basic bWU6cEBzcw=="), "{head}");
}

#[test]
fn each_redirect_is_checked_and_leaves_credentials_behind() {
    let world = World::new();
    world.name("a.test", &["1.2.3.4"]);
    world.name("b.test", &["1.2.3.5"]);
    let first = world.answer("1.2.3.4:80", &redirect("//b.test/next"));
    let second = world.answer("1.2.3.5:80", OK);
    let (gate, url) = (world.gate(&[]), "http://me:pass@a.test/");
    assert_eq!(why(get(&gate, url, &hosts(&["a.test"], &[]))), Why::NotGranted);
    assert_eq!(world.log(), ["resolve a.test", "dial 1.2.3.4:80"]);
    assert_eq!(get(&gate, url, &hosts(&["*.test"], &[])).unwrap(), "hi");
    let (first, second) = (first.recv().unwrap(), second.recv().unwrap());
    assert!(first.contains("secret") && first.contains("authorization"));
    assert!(!second.contains("secret") && !second.contains("authorization"), "{second}");
    assert!(second.starts_with("GET /next ") && second.contains("text/html"));
    world.name("b.test", &["127.0.0.1"]);
    assert_eq!(why(get(&gate, url, &hosts(&["*.test"], &[]))), Why::PrivateAddress);
}

#[test]
fn a_loop_of_redirects_ends() {
    let world = World::new();
    let heads = world.answer("1.2.3.4:80", &redirect("/"));
    assert!(get(&world.gate(&[]), "http://1.2.3.4/", &hosts(&["1.2.3.4"], &[])).is_err());
    assert_eq!(heads.try_iter().filter(|head| head.contains("secret")).count(), 11);
}

#[test]
fn the_users_proxy_gets_granted_names_and_its_own_credential() {
    let world = World::new();
    world.name("proxy.test", &["10.0.0.1"]);
    world.name("near.test", &["1.2.3.4"]);
    let (proxied, direct) = (world.answer("10.0.0.1:3128", OK), world.answer("1.2.3.4:80", OK));
    let proxy = ("all_proxy", "me:p%40ss@proxy.test:3128");
    let gate = world.gate(&[("ALL_PROXY", ""), proxy, ("NO_PROXY", "near.test")]);
    let hosts = hosts(&["*.test"], &[]);
    assert_eq!(why(get(&gate, "http://a.example/", &hosts)), Why::NotGranted);
    assert_eq!(get(&gate, "http://a.test/", &hosts).unwrap(), "hi");
    assert_eq!(world.log(), ["resolve proxy.test", "dial 10.0.0.1:3128"]);
    let head = proxied.recv().unwrap();
    assert!(head.starts_with("GET http://a.test/ ") && head.contains("bWU6cEBzcw=="), "{head}");
    assert_eq!(get(&gate, "http://near.test/", &hosts).unwrap(), "hi");
    assert!(!direct.recv().unwrap().contains("proxy-"));
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_gone_around() {
    let world = World::new();
    for proxy in ["socks5://me:secret@proxy.test:1080", "http://me:secret @proxy.test"] {
        let gate = world.gate(&[("http_proxy", proxy)]);
        let error = get(&gate, "http://a.test/", &hosts(&["a.test"], &[])).unwrap_err().to_string();
        assert!(error.contains("HTTP_PROXY") && !error.contains("secret"), "{error}");
    }
    assert!(world.log().is_empty());
}
