//! Finds the primary among a URL's servers, and signs in to it.
//!
//! A server that is frozen or cut off does not refuse a connection: it says nothing. So the one that
//! answered last has a head start, and then all others are tried beside it. The same goes for the
//! addresses of one name.

use std::fmt;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::config::{Host, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::{CancelToken, Client, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors;
use super::socket::{AsItIs, OpenError, Peer, Socket};
use super::tls::Encryption;
use super::url::{Address, Settings};
use crate::engine::CONNECT_TIMEOUT;
use crate::error::{Error, Result};

/// Half the time that a read may take.
const HEAD_START: Duration = Duration::from_secs(1);
/// Attempts end so long before the pool gives up, so that the error can say what each server did.
const MARGIN: Duration = Duration::from_millis(50);
/// How long a connection that is no longer wanted has to say goodbye.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Connector {
    settings: Settings,
    tls: MakeRustlsConnect,
    /// The place in the URL of the server that answered last, and its IP address.
    last_good: Mutex<(usize, Option<IpAddr>)>,
}

/// A connection on which the host has signed in.
pub(super) struct Link {
    pub(super) client: Client,
    pub(super) route: Route,
    _wanted: oneshot::Sender<()>,
}

#[derive(Clone)]
pub(super) struct Route {
    /// The server's place in the URL.
    server: usize,
    peer: Peer,
    encryption: Encryption,
}

struct Failure {
    error: Error,
    /// The handshake has failed, or `pg_hba.conf` has no line for it. A wrong password is not one of
    /// these, so it is never sent again in the clear.
    is_about_tls: bool,
}

impl Connector {
    pub(super) fn new(mut settings: Settings) -> Self {
        // So the driver sends nothing before it hands the socket to `AsItIs`.
        settings.config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        let tls = MakeRustlsConnect::new(settings.tls.clone());
        Self { settings, tls, last_good: Mutex::default() }
    }

    pub(super) async fn connect(&self) -> Result<Link> {
        let deadline = Instant::now() + CONNECT_TIMEOUT - MARGIN;
        let (count, (last, _)) = (self.settings.addresses.len(), *self.last_good.lock());
        let attempts = (last..count).chain(0..last).map(|server| {
            let attempt = self.connect_to_server(server, deadline);
            (self.settings.addresses[server].to_string(), attempt)
        });
        let link = first_to_succeed(attempts.collect()).await?;
        let (server, ip) = (link.route.server, ip_of(&link.route.peer));
        if std::mem::replace(&mut *self.last_good.lock(), (server, ip)).0 != server {
            tracing::info!("the primary is PostgreSQL at {}", self.settings.addresses[server]);
        }
        Ok(link)
    }

    /// Whether another server has been found to be the primary since.
    pub(super) fn has_left(&self, route: &Route) -> bool {
        self.last_good.lock().0 != route.server
    }

    pub(super) async fn cancel(&self, route: &Route, token: CancelToken) {
        if let Ok(socket) = self.open(route).await {
            let _ = token.cancel_query_raw(socket, AsItIs).await;
        }
    }

    async fn connect_to_server(&self, server: usize, deadline: Instant) -> Result<Link> {
        let peers = timeout_at(deadline, resolve(&self.settings.addresses[server])).await;
        let mut peers = peers.map_err(|_| Error::database("looking up the name timed out"))??;
        let (_, last_ip) = *self.last_good.lock();
        peers.sort_by_key(|peer| ip_of(peer) != last_ip);
        let attempts = peers.into_iter().map(|peer| {
            let name = ip_of(&peer).map(|ip| ip.to_string()).unwrap_or_default();
            let route = Route { server, peer, encryption: self.settings.encryption };
            (name, async move {
                let asked = self.settings.config.get_connect_timeout().copied();
                let left = deadline.saturating_duration_since(Instant::now());
                let link = timeout(left.min(asked.unwrap_or(left)), self.connect_by(route)).await;
                link.map_err(|_| Error::database("connecting timed out"))?
            })
        });
        first_to_succeed(attempts.collect()).await
    }

    async fn connect_by(&self, route: Route) -> Result<Link> {
        let link = match self.sign_in(route.clone()).await {
            Err(first) if first.is_about_tls && route.encryption == Encryption::Preferred => {
                let plain = self.sign_in(Route { encryption: Encryption::Never, ..route }).await;
                plain.map_err(|second| {
                    errors::join(vec![("with TLS", first.error), ("without TLS", second.error)])
                })?
            }
            link => link.map_err(|failure| failure.error)?,
        };
        match self.settings.config.get_target_session_attrs() {
            TargetSessionAttrs::ReadWrite if is_read_only(&link.client).await? => {
                Err(Error::database("it does not allow writes"))
            }
            TargetSessionAttrs::ReadOnly if !is_read_only(&link.client).await? => {
                Err(Error::database("it is not read-only"))
            }
            _ => Ok(link),
        }
    }

    async fn sign_in(&self, route: Route) -> Result<Link, Failure> {
        let socket = self.open(&route).await.map_err(|error| match error {
            OpenError::Io(it) => Failure { error: errors::of_socket(&it), is_about_tls: false },
            OpenError::Handshake(it) => {
                Failure { error: errors::of_socket(&it), is_about_tls: true }
            }
        })?;
        let (is_encrypted, socket) = (socket.is_encrypted, socket.allowing(self.settings.methods));
        let signed_in = self.settings.config.connect_raw(socket, AsItIs).await;
        let (client, traffic) = signed_in.map_err(|error| {
            let is_unlisted = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
            Failure { error: errors::convert(&error), is_about_tls: is_encrypted && is_unlisted }
        })?;
        let (_wanted, unwanted) = oneshot::channel();
        tokio::spawn(async {
            // The statement that is running hears of a failure.
            tokio::select! {
                _ = traffic => {}
                () = unwanted.then(|_| sleep(CLOSE_TIMEOUT)) => {}
            }
        });
        Ok(Link { client, route, _wanted })
    }

    async fn open(&self, route: &Route) -> Result<Socket, OpenError> {
        Socket::open(&route.peer, &self.settings.config, (route.encryption, &self.tls)).await
    }
}

impl fmt::Display for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.settings.addresses.iter().format(", "))
    }
}

async fn resolve(Address { host, ip, port }: &Address) -> Result<Vec<Peer>> {
    match (host, ip) {
        (Host::Tcp(name), Some(ip)) => Ok(vec![Peer::Tcp((*ip, *port).into(), name.clone())]),
        (Host::Tcp(name), None) => {
            let found = tokio::net::lookup_host((&**name, *port)).await.map_err(Error::database)?;
            Ok(found.unique().map(|address| Peer::Tcp(address, name.clone())).collect())
        }
        #[cfg(unix)]
        (Host::Unix(folder), _) => Ok(vec![Peer::Unix(folder.join(format!(".s.PGSQL.{port}")))]),
    }
}

fn ip_of(peer: &Peer) -> Option<IpAddr> {
    match peer {
        Peer::Tcp(address, _) => Some(address.ip()),
        #[cfg(unix)]
        Peer::Unix(_) => None,
    }
}

async fn is_read_only(client: &Client) -> Result<bool> {
    let replies = client.simple_query("SHOW transaction_read_only").await;
    let is_on = |it: &_| matches!(it, SimpleQueryMessage::Row(row) if row.get(0) == Some("on"));
    Ok(replies.map_err(|error| errors::convert(&error))?.iter().any(is_on))
}

async fn numbered<F: Future>(index: usize, attempt: F) -> (usize, F::Output) {
    (index, attempt.await)
}

/// The others start once the first has failed or used up its head start. Each has a name for the error.
async fn first_to_succeed<T>(
    attempts: Vec<(String, impl Future<Output = Result<T>>)>,
) -> Result<T> {
    let (names, attempts): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
    let mut attempts = Vec::from_iter(attempts.into_iter().map(Box::pin)).into_iter();
    let Some(first) = attempts.next() else { return Err(Error::database("it has no address")) };
    let (mut running, mut failures) = (FuturesUnordered::new(), Vec::new());
    match select(first, pin!(sleep(HEAD_START))).await {
        Either::Left((Ok(value), _)) => return Ok(value),
        Either::Left((Err(error), _)) => failures.push((&*names[0], error)),
        Either::Right(((), first)) => running.push(numbered(0, first)),
    }
    for (index, attempt) in (1..).zip(attempts) {
        running.push(numbered(index, attempt));
    }
    while let Some((index, outcome)) = running.next().await {
        match outcome {
            Ok(value) => return Ok(value),
            Err(error) => failures.push((&*names[index], error)),
        }
    }
    Err(errors::join(failures))
}
