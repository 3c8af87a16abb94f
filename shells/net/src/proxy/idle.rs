//! Noticing that a connection has gone silent in both directions.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub(super) struct Watched {
    stream: TcpStream,
    moved: Arc<AtomicBool>,
}

/// The stream, and a future that ends after a whole `period` in which nothing crossed it.
pub(super) fn watch(stream: TcpStream, period: Duration) -> (Watched, impl Future<Output = ()>) {
    let moved = Arc::new(AtomicBool::new(true));
    let watched = Watched { stream, moved: moved.clone() };
    let silence = async move {
        while moved.swap(false, Ordering::Relaxed) {
            tokio::time::sleep(period).await;
        }
    };
    (watched, silence)
}

impl Watched {
    fn note<T>(&self, poll: Poll<T>) -> Poll<T> {
        self.moved.fetch_or(poll.is_ready(), Ordering::Relaxed);
        poll
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.note(poll)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note(poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
