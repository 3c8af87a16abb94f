//! The tokio thread that drives every socket and timer of this crate.
//!
//! It is always ours. A host's own runtime may have its I/O switched off, or be blocked in a call to us.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::NetError;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reactor(&'static Runtime);

impl Reactor {
    /// Starts the thread on first use.
    pub(crate) fn shared() -> Result<Self, NetError> {
        static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
        let start = || {
            Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("flynn-net")
                .enable_all()
                .build()
        };
        let runtime = RUNTIME.get_or_init(start).as_ref();
        runtime
            .map(Self)
            .map_err(|error| NetError::Connect(format!("cannot start the network thread: {error}")))
    }

    pub(crate) fn handle(self) -> &'static Handle {
        self.0.handle()
    }

    /// Polls `work` on the caller's thread, with its sockets, timers and tasks on ours.
    pub(crate) async fn drive<T>(self, work: impl Future<Output = T>) -> T {
        // Unconstrained, or tokio would yield to a host's scheduler that may be blocked.
        let mut work = pin!(tokio::task::unconstrained(work));
        poll_fn(|context| {
            let _entered = self.0.enter();
            work.as_mut().poll(context)
        })
        .await
    }
}
