//! Tells a running call to end.

use smol::channel::{Receiver, Sender, bounded};

/// Fires when a call has timed out or its run is cancelled. The call must then return promptly,
/// with what it has; if it does not, the run gives up on it and fails.
#[derive(Clone, Debug)]
pub struct Stop(Receiver<()>);

/// Fires its [`Stop`] when dropped.
pub(crate) type Trigger = Sender<()>;

impl Stop {
    pub(crate) fn new() -> (Trigger, Self) {
        let (trigger, receiver) = bounded(1);
        (trigger, Self(receiver))
    }

    /// Resolves when the call should end.
    pub async fn fired(&self) {
        _ = self.0.recv().await;
    }

    /// The result of `work`, or `None` if it had to be dropped.
    pub async fn or<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stopped = async {
            self.fired().await;
            None
        };
        smol::future::or(stopped, async { Some(work.await) }).await
    }
}
