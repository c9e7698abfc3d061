//! The usual design: one transaction for each like, behind the host's own accept loop.

#[expect(dead_code, reason = "the host uses the rest")]
#[path = "../../../host/server/src/http/server/mod.rs"]
mod server;

use mysql_async::prelude::Queryable;
use mysql_async::{Opts, OptsBuilder, Pool, PoolConstraints, PoolOpts, TxOpts};
use warp::http::StatusCode;
use warp::{Filter, Reply};

/// The hot row is locked last, so it is held only for the commit.
async fn add(pool: &Pool, user: i64, post: i64) -> mysql_async::Result<bool> {
    let mut tx = pool.start_transaction(TxOpts::default()).await?;
    tx.exec_drop("INSERT IGNORE INTO thumb (userId, blogId) VALUES (?, ?)", (user, post)).await?;
    let changed = tx.affected_rows() == 1;
    if changed {
        tx.exec_drop("UPDATE blog SET thumbCount = thumbCount + 1 WHERE id = ?", (post,)).await?;
    }
    tx.commit().await.map(|()| changed)
}

pub async fn serve(port: u16, url: &str, connections: usize) {
    let size = PoolConstraints::new(connections, connections).unwrap();
    // Without the reset, prepared statements last.
    let pool = PoolOpts::default().with_constraints(size).with_reset_connection(false);
    let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap()).prefer_socket(false);
    let likes = Pool::new(options.pool_opts(pool));
    let route = warp::path!("v1" / "posts" / i64 / "like").and(warp::header("x-user-id"));
    let route = route.then(move |post, user| {
        let likes = likes.clone();
        async move {
            let body = serde_json::json!({"liked": true, "changed": add(&likes, user, post).await.unwrap()});
            warp::reply::json(&body).into_response()
        }
    });
    let filter = route.or(warp::any().map(|| StatusCode::NOT_FOUND.into_response())).unify();
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    let bounds = server::Bounds {
        connections: 10_000,
        streams: None,
        files: usize::MAX,
        idle: std::time::Duration::from_secs(30),
        on_refusal: || {},
    };
    server::run(listener, bounds, |_| filter.clone(), std::future::pending()).await;
}
