//! `thumbup serve`

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use itertools::Either;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use super::api_key;
use super::signals::{Stop, stop_signal};
use crate::app::App;
use crate::http::{self, ApiKey, Keys};
use crate::journal::Flusher;
use crate::settings::{Admission, BackEnds, Caching};

const FLUSH_DEADLINE: Duration = Duration::from_secs(5);
/// Connections waiting to be accepted. The usual 128 would turn a crowd away.
const BACKLOG: u32 = 4_096;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to serve HTTP on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9199")]
    listen: String,
    /// The key that trusted back ends send; prefer the variable or the file, since other users can
    /// see a flag
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// Where the key is kept if none is given; a missing file is created with a new key
    #[arg(long, value_name = "FILE", default_value = "thumbup.key")]
    api_key_file: PathBuf,
    /// The key that edge workers send with their reports; without it, none are taken
    #[arg(long, value_name = "KEY")]
    edge_key: Option<String>,
    #[command(flatten)]
    back_ends: BackEnds,
    #[command(flatten)]
    caching: Caching,
    #[command(flatten)]
    admission: Admission,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    // In this order, a start that fails leaves no files behind that it did not need.
    let known_key = match &args.api_key {
        Some(key) => Some(ApiKey::new(key.trim())?),
        None => api_key::read(&args.api_key_file)?,
    };
    let edge = args.edge_key.as_ref().map(|key| ApiKey::new(key.trim())).transpose();
    let edge = edge.context("bad --edge-key")?;
    if let (Some(edge), Some(key)) = (&edge, &known_key) {
        ensure!(edge.reveal() != key.reveal(), "--edge-key must differ from the API key");
    }
    let key = match known_key {
        Some(key) => Either::Left(key),
        None => Either::Right(api_key::NewKey::prepare(&args.api_key_file)?),
    };
    let listener = bind(&args.listen).await?;
    let (app, flusher) = App::start(&args.back_ends, &args.caching).await?;
    let key = key.either(Ok, |new| new.keep(&args.api_key_file))?;

    let stop = stop_signal(Stop::Asked)?;
    let address = listener.local_addr()?;
    if args.api_key.is_some() {
        announce(address, None);
    } else {
        // Output that goes to a file or a pipe is a log, and no place for the key.
        announce(address, std::io::stdout().is_terminal().then_some(&key));
        let _ = writeln!(std::io::stdout(), "The API key is in {}", args.api_key_file.display());
    }
    serve(listener, app, flusher, Keys { api: key, edge }, &args.admission, stop).await
}

pub(super) async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let listen = async {
        let address = tokio::net::lookup_host(address).await?.next().context("no such host")?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        anyhow::Ok(socket.listen(BACKLOG)?)
    };
    listen.await.with_context(|| format!("cannot listen on {address}"))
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
    let encode =
        |key: &ApiKey| String::from_iter(form_urlencoded::byte_serialize(key.reveal().as_bytes()));
    let fragment = key.map(|key| format!("#key={}", encode(key))).unwrap_or_default();
    let link = format!("http://{}/{fragment}", reachable(address));
    let _ = writeln!(std::io::stdout(), "Listening on http://{address}\nDashboard: {link}");
}

/// Serves until `stop`; then finishes the requests in progress, and flushes the journal.
pub(super) async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    flusher: Option<Flusher>,
    keys: Keys,
    admission: &Admission,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let (served, no_more_likes) = oneshot::channel::<()>();
    let flushing =
        flusher.map(|flusher| tokio::spawn(flusher.run(async { drop(no_more_likes.await) })));
    http::serve(listener, app, keys, admission, stop).await;
    drop(served);
    let Some(flushing) = flushing else { return Ok(()) };
    match tokio::time::timeout(FLUSH_DEADLINE, flushing).await {
        Ok(flushed) => flushed?.map_err(anyhow::Error::from),
        Err(_) => Err(anyhow!("it took too long")),
    }
    .context("stopped without a last flush; the next host to run flushes what Redis holds")
}
