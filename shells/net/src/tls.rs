//! TLS for flynn's own connections.

use std::io;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::TlsConnector;

use crate::gate::Stream;
use crate::host::Host;

pub(crate) async fn secure(stream: Stream, host: &Host) -> io::Result<Stream> {
    let name = match host {
        Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
        Host::Address(address) => ServerName::from(*address),
    };
    Ok(Box::new(TlsConnector::from(config()?).connect(name, stream).await?))
}

/// Made on first use: reading the trust store takes milliseconds, and a container may have none.
pub(crate) fn config() -> io::Result<Arc<ClientConfig>> {
    static CONFIG: OnceLock<Arc<ClientConfig>> = OnceLock::new();
    if let Some(config) = CONFIG.get() {
        return Ok(config.clone());
    }
    let config = load().map_err(|error| io::Error::other(format!("cannot set up TLS: {error}")))?;
    Ok(CONFIG.get_or_init(|| Arc::new(config)).clone())
}

/// Names ring here, and not as the process's default, which belongs to the program that embeds us.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
fn load() -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !is_set("SSL_CERT_FILE") && !is_set("SSL_CERT_DIR") {
        return Ok(builder.with_platform_verifier()?.with_no_client_auth());
    }
    // The platform's verifier would heed these on Linux only.
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err("SSL_CERT_FILE and SSL_CERT_DIR hold no certificate".into());
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
