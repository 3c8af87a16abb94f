//! The gate, in the shape that hyper's connection pool calls.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;

use crate::gate::{Stream, Traffic};
use crate::{Endpoint, Gate, GateError, Hosts};

#[derive(Clone)]
pub(crate) struct Connector {
    pub gate: Gate,
    pub hosts: Arc<Hosts>,
    pub timeout: Duration,
}

impl tower_service::Service<Uri> for Connector {
    type Response = Pooled;
    type Error = GateError;
    type Future = Pin<Box<dyn Future<Output = Result<Pooled, GateError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), GateError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { gate, hosts, timeout } = self.clone();
        Box::pin(async move {
            let to = Endpoint::of(&uri).map_err(GateError::connect)?;
            let traffic =
                if uri.scheme_str() == Some("http") { Traffic::Http } else { Traffic::Https };
            let link = gate.open(&hosts, &to, traffic, timeout).await?;
            Ok(Pooled { io: TokioIo::new(link.stream), forwarded: link.forwarded })
        })
    }
}

pub(crate) struct Pooled {
    io: TokioIo<Stream>,
    forwarded: bool,
}

impl Connection for Pooled {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.forwarded)
    }
}

impl Read for Pooled {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for Pooled {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
