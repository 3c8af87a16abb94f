//! A network in which every address is a loopback server of the test's own.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{future, thread};

use flynn_net::{Gate, GateError, Hosts, Network, Pending, Timeouts};

pub const LONG: Duration = Duration::from_secs(20);
pub const TIMEOUTS: Timeouts = Timeouts { connect: LONG, idle: LONG };
pub const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi";

#[derive(Default)]
pub struct World {
    names: Mutex<BTreeMap<String, Vec<IpAddr>>>,
    servers: Mutex<BTreeMap<SocketAddr, SocketAddr>>,
    log: Mutex<Vec<String>>,
}

impl Network for World {
    fn resolve(&self, name: &str) -> Pending<Vec<IpAddr>> {
        self.log.lock().unwrap().push(format!("resolve {name}"));
        let found = self.names.lock().unwrap().get(name).cloned();
        Box::pin(future::ready(found.ok_or_else(|| io::Error::other("no such name"))))
    }

    /// An address with no server never answers.
    fn connect(&self, address: SocketAddr) -> Pending<TcpStream> {
        self.log.lock().unwrap().push(format!("dial {address}"));
        match self.servers.lock().unwrap().get(&address) {
            Some(real) => Box::pin(future::ready(TcpStream::connect(real))),
            None => Box::pin(future::pending()),
        }
    }
}

impl World {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn gate(self: &Arc<Self>, variables: &[(&str, &str)]) -> Gate {
        Gate::new(self.clone(), |name| Some(variables.iter().find(|it| it.0 == name)?.1.into()))
    }

    pub fn name(&self, name: &str, addresses: &[&str]) {
        let addresses = addresses.iter().map(|it| it.parse().unwrap()).collect();
        self.names.lock().unwrap().insert(name.into(), addresses);
    }

    pub fn serve(&self, address: &str, handle: impl Fn(TcpStream) + Clone + Send + 'static) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let real = listener.local_addr().unwrap();
        self.servers.lock().unwrap().insert(address.parse().unwrap(), real);
        thread::spawn(move || {
            for stream in listener.incoming() {
                let handle = handle.clone();
                thread::spawn(move || handle(stream.unwrap()));
            }
        });
    }

    /// Gives every request the same response, and reports its head.
    pub fn answer(&self, address: &str, response: &str) -> mpsc::Receiver<String> {
        let (heads, received) = mpsc::channel();
        let response = response.to_owned();
        self.serve(address, move |mut stream| {
            let _ = heads.send(head(&mut stream));
            stream.write_all(response.as_bytes()).unwrap();
        });
        received
    }

    pub fn log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

pub fn hosts(allow: &[&str], deny: &[&str]) -> Hosts {
    let rules = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect();
    Hosts { allow: rules(allow), deny: rules(deny) }
}

pub fn until(stream: &mut impl Read, end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        text.extend(byte);
    }
    String::from_utf8(text).unwrap()
}

pub fn head(stream: &mut impl Read) -> String {
    until(stream, "\r\n\r\n")
}

pub fn get(gate: &Gate, url: &str, hosts: &Hosts) -> Result<String, GateError> {
    let headers = [("x-key", "secret".into()), ("accept", "text/html".into())];
    smol::block_on(async {
        let mut reply = gate.get(url, &headers, hosts, TIMEOUTS).await?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            body.extend(chunk);
        }
        Ok(String::from_utf8(body).unwrap())
    })
}
