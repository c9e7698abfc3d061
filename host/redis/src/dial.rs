//! Bare connections to a node, which have sent nothing and have no login.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::connect::Endpoint;
use crate::url::Address;

const KEEPALIVE: Duration = Duration::from_secs(60);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Dialer {
    tls: Option<TlsConnector>,
    /// See [`Endpoint::names`].
    names: Vec<String>,
}

impl Dialer {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let tls = endpoint.url.tls.then(|| connector(endpoint.ca_pem.as_deref())).transpose()?;
        Ok(Self { tls, names: endpoint.names().into_iter().map(Into::into).collect() })
    }

    /// It has no deadline.
    pub async fn dial(&self, (host, port): &Address) -> io::Result<Box<dyn Stream>> {
        #[cfg(unix)]
        if host.starts_with('/') {
            return Ok(Box::new(tokio::net::UnixStream::connect(host).await?));
        }
        let connect = async || {
            let socket = TcpStream::connect((host.as_str(), *port)).await?;
            tune(&socket).map(|()| socket)
        };
        let Some(tls) = &self.tls else { return Ok(Box::new(connect().await?)) };
        let secure = async |name: &String| {
            let name = ServerName::try_from(name.clone()).map_err(io::Error::other)?;
            io::Result::Ok(Box::new(tls.connect(name, connect().await?).await?))
        };
        for name in self.names.iter().filter(|_| host.parse::<IpAddr>().is_ok()) {
            match secure(name).await {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
                outcome => return Ok(outcome?),
            }
        }
        Ok(secure(host).await?)
    }
}

/// Sends small writes at once, and notices a peer that has vanished.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
}

fn connector(ca_pem: Option<&[u8]>) -> anyhow::Result<TlsConnector> {
    let trusted = match ca_pem {
        Some(pem) => {
            Result::from_iter(CertificateDer::pem_slice_iter(pem)).context("--redis-ca")?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    ensure!(!roots.is_empty(), "no certificate is trusted; name a PEM file in --redis-ca");
    #[expect(deprecated, reason = "ring has nothing post-quantum, but needs no CMake to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions()?;
    let config = builder.with_root_certificates(roots).with_no_client_auth();
    Ok(Arc::new(config).into())
}
