//! The gate, the proxy and listeners, against fakes and loopback servers that the tests start.

#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "the tests dial their own servers, and re-run")]

mod gate;
mod listener;
mod proxy;
mod rules;
mod tls;
mod world;
