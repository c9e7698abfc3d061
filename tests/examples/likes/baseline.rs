//! The usual design: one transaction for each like, behind the host's own accept loop.

#[expect(dead_code, reason = "the host uses the rest")]
#[path = "../../../host/server/src/http/server/mod.rs"]
mod server;

use std::sync::{Arc, Mutex};

use mysql_async::prelude::Queryable;
use mysql_async::{Opts, OptsBuilder, Pool, PoolConstraints, PoolOpts, TxOpts};
use tokio::sync::Semaphore;
use tokio_postgres::{Client, NoTls, Statement};
use warp::http::StatusCode;
use warp::{Filter, Reply};

const INSERT: &str = "INSERT INTO thumb (userId, blogId) VALUES ($1, $2) ON CONFLICT DO NOTHING";
const UPDATE: &str = "UPDATE blog SET thumbCount = thumbCount + 1 WHERE id";

/// Statements are prepared once. The hot row is locked last, so it is held only for the commit.
enum Likes {
    Mysql(Pool),
    /// Each idle connection has an insert and an update, or one statement that does both.
    Postgres(Semaphore, Mutex<Vec<(Client, Vec<Statement>)>>),
}

impl Likes {
    async fn open(url: &str, connections: usize, is_one_statement: bool) -> Self {
        if url.starts_with("mysql") {
            let size = PoolConstraints::new(connections, connections).unwrap();
            // Without the reset, prepared statements last.
            let pool = PoolOpts::default().with_constraints(size).with_reset_connection(false);
            let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap()).prefer_socket(false);
            return Self::Mysql(Pool::new(options.pool_opts(pool)));
        }
        let texts = match is_one_statement {
            true => vec![format!("WITH new AS ({INSERT} RETURNING blogId) {UPDATE} = (TABLE new)")],
            false => vec![INSERT.into(), format!("{UPDATE} = $1")],
        };
        let mut idle = Vec::new();
        for _ in 0..connections {
            let (client, socket) = tokio_postgres::connect(url, NoTls).await.unwrap();
            tokio::spawn(socket);
            let setup =
                "SET search_path = thumbup; SET default_transaction_isolation = 'read committed'";
            client.batch_execute(setup).await.unwrap();
            let mut statements = Vec::new();
            for text in &texts {
                statements.push(client.prepare(text).await.unwrap());
            }
            idle.push((client, statements));
        }
        Self::Postgres(Semaphore::new(connections), idle.into())
    }

    async fn add(&self, user: i64, post: i64) -> bool {
        match self {
            Self::Mysql(pool) => on_mysql(pool, user, post).await.unwrap(),
            Self::Postgres(permits, idle) => {
                let _permit = permits.acquire().await;
                let (mut client, statements) = idle.lock().unwrap().pop().unwrap();
                let changed = on_postgres(&mut client, &statements, user, post).await.unwrap();
                idle.lock().unwrap().push((client, statements));
                changed
            }
        }
    }
}

async fn on_mysql(pool: &Pool, user: i64, post: i64) -> mysql_async::Result<bool> {
    let mut tx = pool.start_transaction(TxOpts::default()).await?;
    tx.exec_drop("INSERT IGNORE INTO thumb (userId, blogId) VALUES (?, ?)", (user, post)).await?;
    let changed = tx.affected_rows() == 1;
    if changed {
        tx.exec_drop("UPDATE blog SET thumbCount = thumbCount + 1 WHERE id = ?", (post,)).await?;
    }
    tx.commit().await.map(|()| changed)
}

async fn on_postgres(
    client: &mut Client,
    statements: &[Statement],
    user: i64,
    post: i64,
) -> Result<bool, tokio_postgres::Error> {
    let [insert, update] = statements else {
        return Ok(client.execute(&statements[0], &[&user, &post]).await? == 1);
    };
    let tx = client.transaction().await?;
    let changed = tx.execute(insert, &[&user, &post]).await? == 1;
    if changed {
        tx.execute(update, &[&post]).await?;
    }
    tx.commit().await.map(|()| changed)
}

pub async fn serve(port: u16, url: &str, connections: usize, is_one_statement: bool) {
    let likes = Arc::new(Likes::open(url, connections, is_one_statement).await);
    let route = warp::path!("v1" / "posts" / i64 / "like").and(warp::header("x-user-id"));
    let route = route.then(move |post, user| {
        let likes = likes.clone();
        async move {
            let body = serde_json::json!({"liked": true, "changed": likes.add(user, post).await});
            warp::reply::json(&body).into_response()
        }
    });
    let filter = route.or(warp::any().map(|| StatusCode::NOT_FOUND.into_response())).unify();
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    let bounds = server::Bounds {
        connections: 10_000,
        idle: std::time::Duration::from_secs(30),
        on_refusal: || {},
    };
    server::run(listener, bounds, |_| filter.clone(), std::future::pending()).await;
}
