//! Lets a new proxy listen beside the one that it replaces, or on systemd's sockets.
//!
//! Both listen with `SO_REUSEPORT`. That would also let a proxy of another Redis take half of the clients, so each
//! holds an abstract socket whose name stands for its Redis and its address. Only one that finds such a name taken
//! may share. Those sockets are Linux's, and have the same scope as ports.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Context, ensure};
use thumbup_proxy::Listener;
use tokio::net::TcpListener;

use super::listen::{bind, bind_with};

/// So many proxies can overlap, each with a name of its own.
const NAMES: usize = 8;

pub(super) struct Handover {
    is_successor: bool,
    _held: Option<Box<dyn Send>>,
}

impl Handover {
    pub(super) fn begin(redis: &str, address: &str) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((redis, address));
        let free = (0..NAMES).filter_map(|at| claim(&format!("thumbup-proxy-{hash:x}-{at}")));
        let mut free = Vec::from_iter(free);
        Self { is_successor: free.len() < NAMES, _held: free.pop().flatten() }
    }

    pub(super) async fn tcp(
        &self,
        address: &str,
        danger: Option<&str>,
    ) -> anyhow::Result<TcpListener> {
        if !self.is_successor {
            bind(address, danger).await?;
        }
        bind_with(address, danger, cfg!(target_os = "linux")).await
    }

    /// An address with a slash is the path of a Unix socket.
    pub(super) async fn listen(
        &self,
        address: &str,
        danger: Option<&str>,
    ) -> anyhow::Result<Listener> {
        #[cfg(unix)]
        if let Some(path) = socket_path(address) {
            return self.unix(path).with_context(|| format!("cannot listen on {path}"));
        }
        Ok(Listener::Tcp(self.tcp(address, danger).await?))
    }

    /// The new socket takes the old one's place in one step.
    #[cfg(unix)]
    fn unix(&self, path: &str) -> anyhow::Result<Listener> {
        use std::os::unix::fs::FileTypeExt;
        if let Ok(old) = std::fs::symlink_metadata(path) {
            ensure!(old.file_type().is_socket(), "there is a file of that name");
            let is_in_use = std::os::unix::net::UnixStream::connect(path).is_ok();
            ensure!(self.is_successor || !is_in_use, "another program listens there");
        }
        let fresh = format!("{path}.{}", std::process::id());
        let listener = tokio::net::UnixListener::bind(&fresh)?;
        std::fs::rename(fresh, path)?;
        Ok(Listener::Unix(listener))
    }
}

pub(super) fn socket_path(address: &str) -> Option<&str> {
    let path = address.strip_prefix("unix://").unwrap_or(address);
    (path.contains('/') && !path.contains("://")).then_some(path)
}

/// The sockets that systemd has passed, each with its address.
pub(super) fn inherited(danger: Option<&str>) -> anyhow::Result<Vec<(Listener, String)>> {
    let mut passed = listenfd::ListenFd::from_env();
    let each = (0..passed.len()).map(|index| {
        #[cfg(unix)]
        if let Ok(Some(listener)) = passed.take_unix_listener(index) {
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            let path = address.as_pathname().unwrap_or("/".as_ref()).display().to_string();
            return Ok((Listener::Unix(tokio::net::UnixListener::from_std(listener)?), path));
        }
        let listener = passed.take_tcp_listener(index)?.context("it has been taken")?;
        let address = listener.local_addr()?;
        super::listen::check_loopback(address, danger)?;
        listener.set_nonblocking(true)?;
        Ok((Listener::Tcp(TcpListener::from_std(listener)?), address.to_string()))
    });
    each.collect::<anyhow::Result<_>>().context("cannot listen on systemd's socket")
}

/// `None` if another process has the name. Otherwise what holds it, if the system allows that.
#[cfg(target_os = "linux")]
fn claim(name: &str) -> Option<Option<Box<dyn Send>>> {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};
    match SocketAddr::from_abstract_name(name).and_then(|it| UnixDatagram::bind_addr(&it)) {
        Ok(socket) => Some(Some(Box::new(socket))),
        Err(error) => (error.kind() != std::io::ErrorKind::AddrInUse).then_some(None),
    }
}

#[cfg(not(target_os = "linux"))]
fn claim(_: &str) -> Option<Option<Box<dyn Send>>> {
    Some(None)
}
