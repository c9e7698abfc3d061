//! Where clients connect: TCP, with or without TLS, or a Unix socket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use socket2::SockRef;
use thumbup_redis::{Stream, pem};
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::settings::Settings;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(UnixListener),
}

pub(crate) enum Accepted {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

pub(crate) struct Client {
    pub(crate) socket: Box<dyn Stream>,
    pub(crate) peer: SocketAddr,
    pub(crate) local: SocketAddr,
}

impl Listener {
    pub(crate) async fn accept(&self) -> io::Result<Accepted> {
        match self {
            Self::Tcp(listener) => Ok(Accepted::Tcp(listener.accept().await?.0)),
            #[cfg(unix)]
            Self::Unix(listener) => Ok(Accepted::Unix(listener.accept().await?.0)),
        }
    }

    /// Asks the system itself, which may have one that Tokio has yet to hear of.
    pub(crate) fn accept_now(&self) -> io::Result<Accepted> {
        let accept = |listener: SockRef<'_>| {
            let (socket, _) = listener.accept()?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        match self {
            Self::Tcp(it) => TcpStream::from_std(accept(it.into())?.into()).map(Accepted::Tcp),
            #[cfg(unix)]
            Self::Unix(it) => UnixStream::from_std(accept(it.into())?.into()).map(Accepted::Unix),
        }
    }
}

impl Accepted {
    /// A Unix socket has no TLS, and counts as loopback.
    pub(crate) async fn open(self, tls: Option<Arc<ServerConfig>>) -> io::Result<Client> {
        match self {
            Self::Tcp(socket) => {
                thumbup_redis::tune(&socket)?;
                let (peer, local) = (socket.peer_addr()?, socket.local_addr()?);
                let Some(tls) = tls else {
                    return Ok(Client { socket: Box::new(socket), peer, local });
                };
                let socket =
                    timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(socket)).await??;
                Ok(Client { socket: Box::new(socket), peer, local })
            }
            #[cfg(unix)]
            Self::Unix(socket) => {
                let local = (Ipv4Addr::LOCALHOST, 0).into();
                Ok(Client { socket: Box::new(socket), peer: local, local })
            }
        }
    }

    /// Closes it. Without TLS the client is told why.
    pub(crate) fn refuse(self, error: &str, has_tls: bool) {
        match self {
            Self::Tcp(_) if has_tls => {}
            Self::Tcp(socket) => _ = SockRef::from(&socket).send(error.as_bytes()),
            #[cfg(unix)]
            Self::Unix(socket) => _ = SockRef::from(&socket).send(error.as_bytes()),
        }
    }
}

/// Reads the files of `--tls-cert`, `--tls-key` and `--tls-ca`.
pub(crate) fn tls(settings: &Settings) -> anyhow::Result<Option<Arc<ServerConfig>>> {
    let (chain, key) = match (&settings.tls_cert, &settings.tls_key, &settings.tls_ca) {
        (Some(chain), Some(key), _) => (pem::read(chain)?, pem::read(key)?),
        (None, None, None) => return Ok(None),
        _ => bail!("TLS for clients needs both --tls-cert and --tls-key"),
    };
    let verifier = |file: &Path| {
        let roots = pem::roots(pem::certificates(&pem::read(file)?)?)?.into();
        anyhow::Ok(WebPkiClientVerifier::builder_with_provider(roots, pem::provider()).build()?)
    };
    let verifier = settings.tls_ca.as_deref().map(verifier).transpose().context("--tls-ca")?;
    let builder = ServerConfig::builder_with_provider(pem::provider());
    let builder = builder.with_safe_default_protocol_versions()?;
    let builder = builder
        .with_client_cert_verifier(verifier.unwrap_or_else(WebPkiClientVerifier::no_client_auth));
    let (chain, key) =
        (pem::certificates(&chain).context("--tls-cert")?, pem::key(&key).context("--tls-key")?);
    Ok(Some(
        builder.with_single_cert(chain, key).context("--tls-key is not that of --tls-cert")?.into(),
    ))
}
