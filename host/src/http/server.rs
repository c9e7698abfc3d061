//! The accept loop. `warp::serve` has no header deadline, connection cap or `TCP_NODELAY`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use warp::Filter;
use warp::reply::Response;

const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// Also how long a connection may idle between requests.
const HEAD_DEADLINE: Duration = Duration::from_secs(30);
const CLOSE_DEADLINE: Duration = Duration::from_secs(4);

const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\n\
                      retry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Serves until `shutdown`, and then lets the requests in progress finish.
pub(crate) async fn run<F>(listener: TcpListener, filter: F, shutdown: impl Future<Output = ()>)
where
    F: Filter<Extract = (Response,), Error = Infallible> + Clone + Send + Sync + 'static,
{
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_DEADLINE).max_buf_size(MAX_HEAD_BYTES);
    let service = TowerToHyperService::new(warp::service(filter));
    let (connections, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let mut shutdown = std::pin::pin!(shutdown);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Most likely out of file descriptors, which closing connections will free.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        let Ok(permit) = room.clone().try_acquire_owned() else {
            let _ = stream.into_std().and_then(|mut s| std::io::Write::write(&mut s, FULL));
            continue;
        };
        let _ = stream.set_nodelay(true);
        let served =
            connections.watch(http.serve_connection(TokioIo::new(stream), service.clone()));
        tokio::spawn(async move {
            // An error here is the client's: a reset, a bad request line or a missed deadline.
            let _ = served.await;
            drop(permit);
        });
    }
    drop(listener);
    let _ = tokio::time::timeout(CLOSE_DEADLINE, connections.shutdown()).await;
}
