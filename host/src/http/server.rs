//! The accept loop. `warp::serve` has no header deadline, connection cap or `TCP_NODELAY`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use itertools::Itertools;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, Id, JoinSet};
use warp::Filter;
use warp::reply::Response;

const MAX_HEAD_BYTES: usize = 32 * 1024;
const CLOSE_DEADLINE: Duration = Duration::from_secs(4);
const SWEEP_PERIOD: Duration = Duration::from_millis(250);
/// At the cap, a client that has kept the host waiting this long gives way to a newcomer.
const GIVES_WAY_AFTER: Duration = Duration::from_millis(500);
/// Room is made for many at once, since finding the slowest looks at every connection.
const MAKE_ROOM_FOR: usize = 64;

const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\n\
                      retry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) connections: usize,
    /// How long a client may take to read a reply and send the next request's head.
    pub(crate) idle: Duration,
    /// Called for each connection that finds no room.
    pub(crate) on_refusal: fn(),
}

/// Since when a connection has waited for its client.
struct Waiting {
    opened: Instant,
    /// From `opened`; the greatest value while a request is being served.
    since_ms: AtomicU64,
}

impl Waiting {
    fn set(&self, is_waiting: bool) {
        let since_ms = if is_waiting { self.opened.elapsed().as_millis() as u64 } else { u64::MAX };
        self.since_ms.store(since_ms, Relaxed);
    }

    fn length(&self, now: Instant) -> Duration {
        (now - self.opened).saturating_sub(Duration::from_millis(self.since_ms.load(Relaxed)))
    }
}

#[derive(Default)]
struct Open(HashMap<Id, (Arc<Waiting>, AbortHandle)>);

impl Open {
    /// Closes up to `most` connections that have waited at least so long, the longest first.
    fn close_slowest(&mut self, at_least: Duration, most: usize) {
        let now = Instant::now();
        let waits = self.0.iter().map(|(&id, (waiting, _))| (waiting.length(now), id));
        let slow = waits.filter(|(length, _)| *length >= at_least);
        for (_, id) in slow.k_largest_by_key(most.min(self.0.len()), |(length, _)| *length) {
            self.0.remove(&id).into_iter().for_each(|(_, task)| task.abort());
        }
    }
}

/// Serves until `shutdown`, and then lets the requests in progress finish. `routes` is given each
/// connection's peer.
pub(crate) async fn run<F>(
    listener: TcpListener,
    bounds: Bounds,
    routes: impl Fn(IpAddr) -> F,
    shutdown: impl Future<Output = ()>,
) where
    F: Filter<Extract = (Response,), Error = Infallible> + Clone + Send + Sync + 'static,
{
    let mut http = http1::Builder::new();
    // The sweep stands in for hyper's timeout, which misses a client that does not read.
    http.header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    // Replies are small: copying one behind its head is cheaper than a vectored write.
    http.writev(false);
    let (graceful, mut tasks, mut open) =
        (GracefulShutdown::new(), JoinSet::new(), Open::default());
    let (mut sweeps, mut may_make_room) = (tokio::time::interval(SWEEP_PERIOD), true);
    let mut shutdown = std::pin::pin!(shutdown);
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut shutdown => break,
            Some(ended) = tasks.join_next_with_id() => {
                open.0.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                continue;
            }
            _ = sweeps.tick() => {
                open.close_slowest(bounds.idle, usize::MAX);
                may_make_room = true;
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                // Most likely out of file descriptors, which closing connections will free.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(SWEEP_PERIOD).await;
                continue;
            }
        };
        if open.0.len() >= bounds.connections && may_make_room {
            open.close_slowest(GIVES_WAY_AFTER, MAKE_ROOM_FOR);
            may_make_room = open.0.len() < bounds.connections;
        }
        if open.0.len() >= bounds.connections {
            (bounds.on_refusal)();
            let _ = stream.into_std().and_then(|mut s| std::io::Write::write(&mut s, FULL));
            continue;
        }

        let _ = stream.set_nodelay(true);
        let waiting = Arc::new(Waiting { opened: Instant::now(), since_ms: AtomicU64::new(0) });
        let routes = TowerToHyperService::new(warp::service(routes(peer.ip())));
        let watched = waiting.clone();
        let service = service_fn(move |request| {
            watched.set(false);
            let watched = watched.clone();
            routes.call(request).inspect(move |_| watched.set(true))
        });
        // An error here is the client's: a reset or a bad request line.
        let served = graceful.watch(http.serve_connection(TokioIo::new(stream), service)).map(drop);
        let task = tasks.spawn(served);
        open.0.insert(task.id(), (waiting, task));
    }
    drop(listener);
    let _ = tokio::time::timeout(CLOSE_DEADLINE, graceful.shutdown()).await;
}
