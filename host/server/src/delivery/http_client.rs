//! The client for the URLs that an operator names. It follows no redirect, and uses no proxy.

use std::time::Duration;

use anyhow::ensure;
use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use thumbup_redis::pem;

pub(crate) const USER_AGENT: &str = concat!("thumbup/", env!("CARGO_PKG_VERSION"));

pub(crate) type Client<B> = legacy::Client<HttpsConnector<HttpConnector>, B>;

/// A connection is used again for up to `max_idle`, and with zero never.
pub(crate) fn new<B: Body<Data: Send> + Send>(
    needs_tls: bool,
    max_idle: Duration,
) -> anyhow::Result<Client<B>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ensure!(
        !roots.is_empty() || !needs_tls,
        "there are no CA certificates to check https with; install them, or set SSL_CERT_FILE"
    );
    let tls = ClientConfig::builder_with_provider(pem::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    Ok(legacy::Client::builder(TokioExecutor::new())
        .pool_max_idle_per_host(usize::from(!max_idle.is_zero()))
        .pool_idle_timeout(max_idle)
        .pool_timer(TokioTimer::new())
        .build(connector.enable_http1().wrap_connector(tcp)))
}
