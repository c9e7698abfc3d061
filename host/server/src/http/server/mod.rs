//! The accept loop. `warp::serve` has no header deadline, connection cap, byte budget or
//! `TCP_NODELAY`.

mod body;
mod connections;
mod date;

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use futures_util::{FutureExt, TryFutureExt};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use warp::Filter;
use warp::reply::Response;

use self::body::Metered;
use self::connections::{Connection, GIVES_WAY_AFTER, Open, Shared};

const MAX_HEAD_BYTES: usize = 32 * 1024;
/// After a stop, an idle connection stays open this long: its next request may be on the way.
const LAST_CALL: Duration = Duration::from_secs(1);
const CLOSE_DEADLINE: Duration = Duration::from_secs(4);
const SWEEP_PERIOD: Duration = Duration::from_millis(250);
/// Room is made for many at once, since finding the slowest looks at every connection.
const MAKE_ROOM_FOR: usize = 64;

const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\n\
                      retry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub(super) struct Bounds {
    pub(super) connections: usize,
    /// How many more are open just now, for streams that have a limit of their own.
    pub(super) streams: Option<Arc<AtomicUsize>>,
    /// The most of both together.
    pub(super) files: usize,
    /// How long a client may take to read more of a reply, or to send the next request's head.
    pub(super) idle: Duration,
    /// Called for each connection that finds no room.
    pub(super) on_refusal: fn(),
}

impl Bounds {
    /// For a server that only operators and their probes use.
    pub(super) const SMALL: Self = Self {
        connections: 256,
        streams: None,
        files: 256,
        idle: Duration::from_secs(30),
        on_refusal: || {},
    };

    fn most_open(&self) -> usize {
        let streams = self.streams.as_ref().map_or(0, |open| open.load(Relaxed));
        self.files.min(self.connections + streams)
    }
}

/// Serves until `shutdown`, and then answers the requests that have been sent. `routes` is given
/// each connection's peer.
pub(super) async fn run<F>(
    listener: TcpListener,
    bounds: Bounds,
    routes: impl Fn(IpAddr) -> F,
    shutdown: impl Future<Output = ()>,
) where
    F: Filter<Extract = (Response,), Error = Infallible> + Clone + Send + Sync + 'static,
{
    // Linux would queue megabytes for each client that does not read. Connections inherit this.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&listener).set_tcp_notsent_lowat(128 * 1024);
    let mut server = Server::new(bounds);
    let mut sweeps = tokio::time::interval(SWEEP_PERIOD);
    let mut shutdown = std::pin::pin!(shutdown);
    loop {
        tokio::select! {
            biased;
            () = &mut shutdown => break,
            () = server.shared.overdrawn.notified() => server.open.keep_to_budget(),
            Some(ended) = server.tasks.join_next_with_id() => {
                server.open.close(ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            _ = sweeps.tick() => server.sweep(),
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => server.admit(stream, || routes(peer.ip())),
                Err(error) => {
                    // Most likely out of file descriptors, which closing connections will free.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(SWEEP_PERIOD).await;
                }
            },
        }
    }
    server.shared.is_stopping.store(true, Relaxed);
    for (stream, peer) in close_listener(listener, server.bounds.connections) {
        server.admit(stream, || routes(peer.ip()));
    }
    server.finish().await;
}

/// Returns up to `most` connections from its queue, which closing alone would reset.
fn close_listener(listener: TcpListener, most: usize) -> Vec<(TcpStream, SocketAddr)> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let queued = std::iter::from_fn(|| listener.accept().ok()).take(most);
    let register = |(stream, peer): (std::net::TcpStream, _)| {
        stream.set_nonblocking(true).ok()?;
        Some((TcpStream::from_std(stream).ok()?, peer))
    };
    queued.filter_map(register).collect()
}

struct Server {
    bounds: Bounds,
    http: http1::Builder,
    graceful: GracefulShutdown,
    tasks: JoinSet<()>,
    open: Open,
    shared: Arc<Shared>,
    /// False from a vain search for room until the next sweep.
    may_make_room: bool,
}

impl Server {
    fn new(bounds: Bounds) -> Self {
        let mut http = http1::Builder::new();
        // The sweep stands in for hyper's timeout, which misses a client that does not read.
        http.header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
        // Most replies are small: copying one behind its head is cheaper than a vectored write.
        http.writev(false);
        Self {
            bounds,
            http,
            graceful: GracefulShutdown::new(),
            tasks: JoinSet::new(),
            open: Open::default(),
            shared: Arc::default(),
            may_make_room: true,
        }
    }

    fn sweep(&mut self) {
        self.open.close_slowest(self.bounds.idle, usize::MAX);
        self.open.keep_to_budget();
        self.may_make_room = true;
        self.shared.calendar.observe(SystemTime::now());
    }

    fn admit<F>(&mut self, stream: TcpStream, routes: impl FnOnce() -> F)
    where
        F: Filter<Extract = (Response,), Error = Infallible> + Clone + Send + Sync + 'static,
    {
        let most = self.bounds.most_open();
        if self.open.len() >= most && self.may_make_room {
            self.open.close_slowest(GIVES_WAY_AFTER, MAKE_ROOM_FOR);
            self.may_make_room = self.open.len() < most;
        }
        if self.open.len() >= most {
            (self.bounds.on_refusal)();
            let _ = stream.into_std().and_then(|mut s| std::io::Write::write(&mut s, FULL));
            return;
        }

        let _ = stream.set_nodelay(true);
        let connection = Connection::new(self.shared.clone());
        let routes = TowerToHyperService::new(warp::service(routes()));
        let watched = connection.clone();
        let service = service_fn(move |request| {
            watched.set_waiting(false);
            let watched = watched.clone();
            routes.call(request).map_ok(move |mut response| {
                watched.set_waiting(true);
                watched.shared.calendar.stamp(response.headers_mut(), SystemTime::now);
                if watched.shared.is_stopping.load(Relaxed) {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response.map(|body| Metered::new(body, watched))
            })
        });
        let served = self.graceful.watch(self.http.serve_connection(TokioIo::new(stream), service));
        // An error here is the client's, such as a reset, or one that a route has logged.
        let task = self.tasks.spawn(served.map(drop));
        self.open.insert(connection, task);
    }

    /// A connection in use ends with a reply that says so, and its client loses no request. Only
    /// those that stay silent are closed unannounced.
    async fn finish(mut self) {
        let start = Instant::now();
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        let _ = timeout_at(start + LAST_CALL, all_ended).await;
        let _ = timeout_at(start + CLOSE_DEADLINE, self.graceful.shutdown()).await;
    }
}
