//! The provider on a loopback port, with a thread for each connection.

#![expect(clippy::disallowed_methods, reason = "a test server listens, and times what arrives")]

mod http;

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::Turn;
use crate::wire::{self, Answer, End, Meter, Protocol, Request, Tokens};

/// A request that the fake accepted. It dereferences to the parsed [`Request`].
#[derive(Clone, Debug)]
pub struct Seen {
    /// What it asked.
    pub request: Request,
    /// The path and the query.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body as it came.
    pub body: Vec<u8>,
    /// When its last byte arrived.
    pub arrived: Instant,
}

impl Seen {
    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        http::header(&self.headers, name)
    }
}

impl Deref for Seen {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

/// A provider that serves both protocols on 127.0.0.1 until it is dropped.
pub struct Fake {
    address: SocketAddr,
    shared: Arc<Shared>,
}

type Respond = Box<dyn FnMut(&Seen) -> Turn + Send>;

struct Shared {
    respond: Mutex<Respond>,
    books: Mutex<Books>,
    request_recorded: Condvar,
}

#[derive(Default)]
struct Books {
    meter: Meter,
    requests: Vec<Seen>,
    violations: Vec<String>,
    billed: Tokens,
    connections: usize,
    open: BTreeMap<usize, Arc<TcpStream>>,
    stopped: bool,
}

impl Fake {
    /// Answers accepted requests with these turns in order, and with a 400 after the last.
    pub fn script(turns: impl IntoIterator<Item = Turn>) -> Self {
        let mut turns = Vec::from_iter(turns).into_iter();
        let spent = || Turn::error(400, "invalid_request_error", "the script has no turns left");
        Self::with(move |_| turns.next().unwrap_or_else(spent))
    }

    /// Asks `respond` what to do with each accepted request, one at a time.
    #[expect(clippy::expect_used, reason = "a test cannot go on without its server")]
    pub fn with(respond: impl FnMut(&Seen) -> Turn + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().expect("the listener's address");
        let shared = Arc::new(Shared {
            respond: Mutex::new(Box::new(respond)),
            books: Mutex::default(),
            request_recorded: Condvar::new(),
        });
        let accepting = shared.clone();
        thread::spawn(move || accepting.accept(&listener));
        Self { address, shared }
    }

    /// Bills a token for this many bytes of content, in place of four.
    pub fn bytes_per_token(self, bytes: usize) -> Self {
        lock(&self.shared.books).meter.bytes_per_token = bytes;
        self
    }

    /// The base URL, as that protocol's SDK takes it.
    pub fn base_url(&self, protocol: Protocol) -> String {
        match protocol {
            Protocol::Messages => format!("http://{}", self.address),
            Protocol::Chat => format!("http://{}/v1", self.address),
        }
    }

    /// The requests that it accepted. Each is here, and billed, before its answer is sent.
    pub fn requests(&self) -> Vec<Seen> {
        lock(&self.shared.books).requests.clone()
    }

    /// Waits until it has accepted `count` requests in all, and says whether it has.
    #[must_use]
    pub fn wait_for_requests(&self, count: usize, timeout: Duration) -> bool {
        let too_few = |books: &mut Books| books.requests.len() < count;
        let books = lock(&self.shared.books);
        let waited = self.shared.request_recorded.wait_timeout_while(books, timeout, too_few);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }

    /// Returns once it has read to the end of every connection made so far. Their clients must be gone.
    pub fn wait_until_idle(&self) {
        // Connections are accepted in order, so once this one has been served, all before it are known.
        if let Ok(mut last) = TcpStream::connect(self.address) {
            let _ =
                last.shutdown(Shutdown::Write).and_then(|()| io::copy(&mut last, &mut io::sink()));
        }
        while !lock(&self.shared.books).open.is_empty() {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// The total in its own books.
    pub fn billed(&self) -> Tokens {
        lock(&self.shared.books).billed
    }

    /// Why it refused the requests that a real provider would. They use no turn and cost nothing.
    pub fn violations(&self) -> Vec<String> {
        lock(&self.shared.books).violations.clone()
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        lock(&self.shared.books).connections
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        let mut books = lock(&self.shared.books);
        books.stopped = true;
        for stream in books.open.values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        // Wakes the thread that waits in `accept`. The lock keeps the port ours until then.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming().flatten().map(Arc::new) {
            let mut books = lock(&self.books);
            if books.stopped {
                return;
            }
            books.connections += 1;
            let number = books.connections;
            books.open.insert(number, stream.clone());
            let shared = self.clone();
            thread::spawn(move || {
                // A script that panics must close its connection, or the test would hang.
                let serve = std::panic::AssertUnwindSafe(|| shared.serve(&stream));
                let panicked = std::panic::catch_unwind(serve).is_err();
                let mut books = lock(&shared.books);
                books.violations.extend(panicked.then(|| "the script panicked".into()));
                books.open.remove(&number);
            });
        }
    }

    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(incoming) = http::read_request(&mut reader) {
            let answer = self.answer(incoming);
            thread::sleep(answer.delay);
            http::write_answer(stream, &answer)?;
            match answer.end {
                End::Orderly => {}
                End::Cut => break,
                End::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
            }
        }
        Ok(())
    }

    fn answer(&self, incoming: http::Incoming) -> Answer {
        let seen = match admit(incoming) {
            Ok(seen) => seen,
            Err((status, violation)) => {
                let answer = Answer { status, ..wire::refusal(&violation) };
                lock(&self.books).violations.push(violation);
                return answer;
            }
        };
        let turn = lock(&self.respond)(&seen);
        let mut books = lock(&self.books);
        let answer = wire::render(&seen, &turn, books.requests.len() as u64, books.meter);
        books.billed += answer.billed;
        books.requests.push(seen);
        self.request_recorded.notify_all();
        answer
    }
}

fn admit(incoming: http::Incoming) -> Result<Seen, (u16, String)> {
    let arrived = Instant::now();
    let http::Incoming { method, target, headers, body } = incoming;
    let path = target.split('?').next().unwrap_or_default();
    let protocol = Protocol::ALL.into_iter().find(|p| method == "POST" && p.path() == path);
    let protocol = protocol.ok_or_else(|| (404, format!("no route for {method} {path}")))?;
    if protocol == Protocol::Messages && http::header(&headers, "anthropic-version").is_none() {
        return Err((400, "the anthropic-version header is missing".into()));
    }
    let request = wire::parse(protocol, &body).map_err(|violation| (400, violation))?;
    Ok(Seen { request, target, headers, body, arrived })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
