//! Where a command listens, and telling the user.

use std::io::Write;
use std::net::SocketAddr;

use anyhow::{Context, bail};
use thumbup_server::ApiKey;
use thumbup_server::settings::Switch;
use tokio::net::{TcpListener, TcpSocket};

/// Connections waiting to be accepted. The usual 128 would turn a crowd away.
const BACKLOG: u32 = 4_096;

#[derive(clap::Args)]
pub(super) struct Listen {
    /// The address to serve HTTP on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9199")]
    listen: String,
    /// Let the demo or --dev-login listen beyond loopback, though anyone can log in as any user
    #[arg(long, switch = false)]
    allow_remote: bool,
}

impl Listen {
    /// `unsafe_feature` names what makes it unsafe to listen beyond loopback.
    pub(super) async fn bind(&self, unsafe_feature: Option<&str>) -> anyhow::Result<TcpListener> {
        let feature = unsafe_feature.filter(|_| !self.allow_remote);
        let danger = feature.map(|feature| format!("{feature} lets anyone log in as any user"));
        bind(&self.listen, danger.as_deref()).await
    }
}

/// With a `danger`, it listens only on loopback.
pub(super) async fn bind(address: &str, danger: Option<&str>) -> anyhow::Result<TcpListener> {
    bind_with(address, danger, false).await
}

pub(super) fn check_loopback(address: SocketAddr, danger: Option<&str>) -> anyhow::Result<()> {
    if let Some(danger) = danger.filter(|_| !address.ip().to_canonical().is_loopback()) {
        bail!("{danger}; use loopback, or add --allow-remote");
    }
    Ok(())
}

pub(super) async fn bind_with(
    address: &str,
    danger: Option<&str>,
    shares_port: bool,
) -> anyhow::Result<TcpListener> {
    let resolved = resolve(address, danger).await?;
    let listen = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        #[cfg(unix)]
        socket.set_reuseport(shares_port)?;
        socket.bind(address)?;
        anyhow::Ok(socket.listen(BACKLOG)?)
    };
    listen(resolved).with_context(|| format!("cannot listen on {address}"))
}

pub(super) async fn resolve(address: &str, danger: Option<&str>) -> anyhow::Result<SocketAddr> {
    let resolve = async {
        let address = tokio::net::lookup_host(address).await?.next().context("no such host")?;
        check_loopback(address, danger).map(|()| address)
    };
    resolve.await.with_context(|| format!("cannot listen on {address}"))
}

/// Where a client on this machine reaches a listener.
pub(super) fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
    }
    address
}

pub(super) fn announce(address: SocketAddr, key: Option<&ApiKey>) {
    let _ =
        writeln!(std::io::stdout(), "Listening on http://{address}\n{}", dashboard(address, key));
}

/// The line with the dashboard's link.
pub(super) fn dashboard(address: SocketAddr, key: Option<&ApiKey>) -> String {
    let encode =
        |key: &ApiKey| String::from_iter(form_urlencoded::byte_serialize(key.reveal().as_bytes()));
    let fragment = key.map(|key| format!("#key={}", encode(key))).unwrap_or_default();
    format!("Dashboard: http://{}/{fragment}", reachable(address))
}
