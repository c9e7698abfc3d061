//! Bare connections to a node, which have sent nothing and have no login.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use redis::RedisError;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::connect::Endpoint;
use crate::url::Address;

const KEEPALIVE: Duration = Duration::from_secs(60);
const ALERT_TIMEOUT: Duration = Duration::from_millis(500);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Dialer {
    tls: Option<TlsConnector>,
    /// See [`Endpoint::names`].
    names: Vec<String>,
}

impl Dialer {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let tls = endpoint.url.tls.then(|| endpoint.pem.config()).transpose()?;
        let tls = tls.map(|config| Arc::new(config).into());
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

impl Endpoint {
    /// Redis refuses a client's certificate only after the handshake, so the library may tell no more than that the
    /// connection has closed. This listens for the reason.
    pub(crate) async fn explain(&self, error: RedisError) -> RedisError {
        let has_closed = error.is_connection_dropped() && !error.is_connection_refusal();
        let listen = async {
            let mut socket = Dialer::new(self).ok()?.dial(self.url.first_node()).await.ok()?;
            let alert = socket
                .read_u8()
                .await
                .err()
                .filter(|it| it.kind() == io::ErrorKind::InvalidData)?;
            let advice =
                "Redis wants a client certificate that it trusts, in --redis-cert and --redis-key";
            Some(io::Error::other(format!("{advice} ({alert})")).into())
        };
        if !self.url.tls || !(has_closed || error.to_string().contains("fatal alert")) {
            return error;
        }
        timeout(ALERT_TIMEOUT, listen).await.ok().flatten().unwrap_or(error)
    }
}

/// Sends small writes at once, and notices a peer that has vanished.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
}
