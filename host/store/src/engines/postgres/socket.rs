//! A connection to one address, with TLS if that is wanted, on which nobody has signed in yet.

use std::cell::Cell;
use std::future::{Ready, ready};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_postgres::Config;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::auth::{Allowed, REQUEST_BYTES};
use super::tls::Encryption;

#[derive(Clone)]
pub(super) enum Peer {
    /// With the name that its certificate is checked against.
    Tcp(SocketAddr, String),
    #[cfg(unix)]
    Unix(std::path::PathBuf),
}

pub(super) enum OpenError {
    Io(io::Error),
    /// The server offered TLS, and that failed.
    Handshake(io::Error),
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(super) struct Socket {
    io: Box<dyn Io>,
    pub(super) is_encrypted: bool,
    binding: Cell<Option<ChannelBinding>>,
    /// Until the server has asked the host to sign in: what it may ask, and what it has sent so far.
    unchecked: Option<(Allowed, Vec<u8>)>,
}

impl Socket {
    /// As in libpq, a Unix socket never has TLS.
    pub(super) async fn open(
        peer: &Peer,
        config: &Config,
        (encryption, tls): (Encryption, &MakeRustlsConnect),
    ) -> Result<Self, OpenError> {
        let plain = |io| Self { io, is_encrypted: false, binding: None.into(), unchecked: None };
        let (mut tcp, name) = match peer {
            Peer::Tcp(address, name) => (dial(*address, config).await?, name),
            #[cfg(unix)]
            Peer::Unix(path) => {
                return Ok(plain(Box::new(tokio::net::UnixStream::connect(path).await?)));
            }
        };
        let is_encrypted = match encryption {
            Encryption::Never => false,
            Encryption::Preferred | Encryption::IfOffered => offers_tls(&mut tcp).await?,
            Encryption::Required if offers_tls(&mut tcp).await? => true,
            Encryption::Required => Err(io::Error::other("the server does not support TLS"))?,
            Encryption::Direct => true,
        };
        if !is_encrypted {
            return Ok(plain(Box::new(tcp)));
        }
        let connector = MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls.clone(), name);
        let handshake = connector.map_err(io::Error::other)?.connect(tcp);
        let io = Box::new(handshake.await.map_err(OpenError::Handshake)?);
        Ok(Self { binding: Some(io.channel_binding()).into(), io, is_encrypted, unchecked: None })
    }

    pub(super) fn allowing(self, methods: Option<Allowed>) -> Self {
        Self { unchecked: methods.map(|it| (it, Vec::new())), ..self }
    }
}

async fn dial(address: SocketAddr, config: &Config) -> io::Result<TcpStream> {
    let tcp = TcpStream::connect(address).await?;
    tcp.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    SockRef::from(&tcp).set_tcp_user_timeout(config.get_tcp_user_timeout().copied())?;
    if config.get_keepalives() {
        let mut probes = TcpKeepalive::new().with_time(config.get_keepalives_idle());
        if let Some(interval) = config.get_keepalives_interval() {
            probes = probes.with_interval(interval);
        }
        if let Some(retries) = config.get_keepalives_retries() {
            probes = probes.with_retries(retries);
        }
        SockRef::from(&tcp).set_tcp_keepalive(&probes)?;
    }
    Ok(tcp)
}

/// It reads only the one byte, so nothing that was sent in the clear can pass for encrypted.
async fn offers_tls(tcp: &mut TcpStream) -> io::Result<bool> {
    let mut request = BytesMut::new();
    postgres_protocol::message::frontend::ssl_request(&mut request);
    tcp.write_all(&request).await?;
    match tcp.read_u8().await? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        _ => Err(io::Error::other("the server answers neither yes nor no to TLS")),
    }
}

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Io for S {}

/// The driver asks once, as it signs in.
impl TlsStream for Socket {
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.take().unwrap_or_else(ChannelBinding::none)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.io).poll_read(cx, buffer))?;
        if let Some((allowed, received)) = &mut self.unchecked {
            received.extend(buffer.filled()[start..].iter().take(REQUEST_BYTES));
            if let Some(&request) = received.first_chunk() {
                allowed.check(request).inspect_err(|_| buffer.set_filled(start))?;
                self.unchecked = None;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

/// Stands in for the driver's TLS handshake, since a [`Socket`] has had its own.
pub(super) struct AsItIs;

impl TlsConnect<Socket> for AsItIs {
    type Stream = Socket;
    type Error = io::Error;
    type Future = Ready<io::Result<Socket>>;

    fn connect(self, socket: Socket) -> Self::Future {
        ready(Ok(socket))
    }
}
