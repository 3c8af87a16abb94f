//! The client against loopback servers.

#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "the tests listen, and re-run in a clean environment"
)]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use flynn_net::{Client, NetError, Reply, Timeouts};
use smol::{Timer, block_on, future};

const LONG: Duration = Duration::from_secs(20);
const SHORT: Duration = Duration::from_millis(100);
const EMPTY: &str = "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
const STARTED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n";

/// Serves one connection; any other is refused.
fn serve<T: Send + 'static>(
    handle: impl FnOnce(&mut TcpStream) -> T + Send + 'static,
) -> (String, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/path?token=secret", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        drop(listener);
        stream.set_read_timeout(Some(LONG)).unwrap();
        handle(&mut stream)
    });
    (url, server)
}

/// Reads a request that `post` sent, and writes `response`.
fn answer(stream: &mut TcpStream, response: &str) -> String {
    let mut request = Vec::new();
    while !request.ends_with(b"one two") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        request.extend(byte);
    }
    stream.write_all(response.as_bytes()).unwrap();
    String::from_utf8(request).unwrap()
}

/// Answers, then stays silent; the result is whether the client closed the connection.
fn serve_and_wait(response: &'static str) -> (String, JoinHandle<bool>) {
    serve(|stream| {
        answer(stream, response);
        matches!(stream.read(&mut [0]), Ok(0))
    })
}

fn client(url: &str, idle: Duration) -> Client {
    Client::new(url, Timeouts { connect: LONG, idle }).unwrap()
}

fn post(client: &Client, url: &str) -> impl Future<Output = Result<Reply, NetError>> + Send {
    let body = ["one", "", " two"].map(Bytes::from).into();
    async move { client.post(url, &[("x-key", "secret".into())], body).await }
}

fn fetch(url: &str, idle: Duration) -> Result<Vec<u8>, NetError> {
    block_on(async {
        let mut reply = post(&client(url, idle), url).await?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            body.extend(chunk);
        }
        Ok(body)
    })
}

#[test]
fn a_body_has_a_length_and_a_released_connection_is_reused() {
    let (url, server) = serve(|stream| {
        [STARTED.to_owned() + "0\r\n\r\n", EMPTY.into()].map(|r| answer(stream, &r))
    });
    let client = client(&url, LONG);
    block_on(async {
        let mut reply = post(&client, &url).await.unwrap();
        assert_eq!(reply.header("Transfer-Encoding").unwrap(), "chunked");
        assert_eq!(reply.chunk().await.unwrap().unwrap(), "hi");
        reply.release().await;
        // The connection returns to the pool on another thread.
        Timer::after(SHORT).await;
        assert_eq!(post(&client, &url).await.unwrap().status(), 200);
    });
    for request in server.join().unwrap() {
        assert!(request.starts_with("POST /path?token=secret HTTP/1.1\r\n"), "{request}");
        assert!(request.contains("content-length: 7\r\n") && request.contains("x-key: secret\r\n"));
    }
}

#[test]
fn silence_times_out_before_the_head_and_after_it() {
    for response in ["", STARTED] {
        let (url, _server) = serve_and_wait(response);
        assert_eq!(fetch(&url, SHORT), Err(NetError::Idle));
    }
}

#[test]
fn a_slow_stream_outlasts_the_idle_timeout() {
    let (url, _server) = serve(|stream| {
        answer(stream, "HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n");
        for _ in 0..12 {
            thread::sleep(SHORT);
            stream.write_all(b".").unwrap();
        }
    });
    assert_eq!(fetch(&url, SHORT * 10).unwrap().len(), 12);
}

#[test]
fn a_dropped_connection_is_broken_and_not_retried() {
    for response in ["", "not HTTP\r\n\r\n", STARTED] {
        let (url, _server) = serve(|stream| answer(stream, response));
        let Err(NetError::Broken(why)) = fetch(&url, LONG) else { panic!("{response}") };
        assert!(!why.contains("secret"), "{why}");
    }
}

#[test]
fn a_failed_handshake_means_that_nothing_was_sent() {
    let (url, _server) = serve(|stream| stream.read_to_end(&mut Vec::new()));
    let url = url.replace("http:", "https:");
    let client = Client::new(&url, Timeouts { connect: SHORT, idle: LONG }).unwrap();
    let Err(NetError::Connect(why)) = block_on(post(&client, &url)) else { panic!() };
    assert!(why.ends_with("timed out") && !why.contains("secret"), "{why}");
}

#[test]
fn a_refused_connection_names_its_cause() {
    // The local end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}/?token=secret", holder.local_addr().unwrap());
    let Err(NetError::Connect(why)) = fetch(&url, LONG) else { panic!() };
    assert!(why.contains("refused") && !why.contains("secret"), "{why}");
}

#[test]
fn a_redirect_is_not_followed() {
    let (url, _server) = serve_and_wait("HTTP/1.1 307 Moved\r\nlocation: /other\r\n\r\n");
    assert_eq!(block_on(post(&client(&url, LONG), &url)).unwrap().status(), 307);
}

#[test]
fn dropping_a_reply_closes_its_connection() {
    let (url, server) = serve_and_wait(STARTED);
    let client = client(&url, LONG * 2);
    drop(block_on(post(&client, &url)).unwrap());
    assert!(server.join().unwrap());
}

#[test]
fn dropping_a_request_closes_its_connection() {
    let (arrived, wait) = smol::channel::bounded(1);
    let (url, server) = serve(move |stream| {
        arrived.send_blocking(answer(stream, "")).unwrap();
        stream.read(&mut [0]).ok()
    });
    let client = client(&url, LONG * 2);
    let answered = async { post(&client, &url).await.is_ok() };
    assert!(!block_on(future::or(answered, async { wait.recv().await.is_err() })));
    assert_eq!(server.join().unwrap(), Some(0));
}

#[test]
fn bad_urls_and_headers_are_errors() {
    let timeouts = Timeouts { connect: LONG, idle: Duration::MAX };
    assert!(["", "ftp://localhost"].iter().all(|url| Client::new(url, timeouts).is_err()));
    let (url, _server) = serve_and_wait(EMPTY);
    let client = Client::new(&url, timeouts).unwrap();
    let bad_header = block_on(client.post(&url, &[("x-key", "secret\n".into())], Vec::new()));
    assert!(matches!(bad_header, Err(NetError::Connect(why)) if !why.contains("secret")));
    let other_server = block_on(post(&client, &url.replace("127.0.0.1", "localhost")));
    assert!(matches!(other_server, Err(NetError::Connect(_))));
    assert_eq!(block_on(post(&client, &url)).unwrap().status(), 200);
}

/// The proxy is chosen from the environment, so this runs itself again with its own.
#[test]
fn the_proxy_serves_every_host_but_this_one() {
    const INNER: &str = "FLYNN_NET_PROXY_TEST";
    if std::env::var_os(INNER).is_some() {
        let (direct, _server) = serve_and_wait(EMPTY);
        assert_eq!(fetch(&direct, LONG), Ok(Vec::new()));
        assert_eq!(fetch("http://models.invalid/v1", LONG), Ok(Vec::new()));
        return;
    }
    let (url, proxy) = serve(|stream| answer(stream, EMPTY));
    let inner = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "the_proxy_serves_every_host_but_this_one"])
        .env_clear()
        .envs([(INNER, "1"), ("HTTP_PROXY", url.split("/path").next().unwrap())])
        .output()
        .unwrap();
    assert!(inner.status.success(), "{}", String::from_utf8_lossy(&inner.stdout));
    assert!(proxy.join().unwrap().starts_with("POST http://models.invalid/v1 "));
}
