//! What a back-end engineer would write without ThumbUp: warp, a pool of 8, two tables, and one
//! prepared statement for each request. It has no cache, limits or trending.

use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use itertools::Itertools;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Value};
use thumbup_tests::{Database, JWT_SECRET, free_port};
use tokio::sync::Semaphore;
use tokio_postgres::{Client, NoTls, Statement};
use warp::Filter;
use warp::http::HeaderMap;

use crate::traffic::{Data, FEED};

const POOL: usize = 8;

/// An id, its likes, and whether the user is among them.
type Item = (String, i64, bool);

enum Request {
    Like(String),
    Feed(Vec<String>),
}

enum Connection {
    /// With the statements for a user's feed, an anonymous one, and a like.
    Postgres(Client, [Statement; 3]),
    Mysql(Conn),
    Sqlite(rusqlite::Connection),
}

struct Pool {
    permits: Semaphore,
    idle: Mutex<Vec<Connection>>,
    /// The statements for a user's feed and an anonymous one, where a list has a parameter for each id.
    feeds: [String; 2],
    /// SQLite has one writer, and those who wait inside it sleep.
    writer: tokio::sync::Mutex<()>,
}

/// Makes and fills the tables, and serves until the process ends. Returns the port.
pub async fn start(database: &Database, data: &Data) -> u16 {
    create_tables(database).await;
    let tallies = data.reactions.iter().map(|&(_, target)| target).counts();
    let tallies =
        (1..=data.targets).map(|id| format!("('{id}',{})", tallies.get(&id).unwrap_or(&0)));
    let votes = data.reactions.iter().map(|(user, id)| format!("('u{user}','{id}',0)"));
    for (table, rows) in [("tally", tallies.collect_vec()), ("vote", votes.collect())] {
        for rows in rows.chunks(20_000) {
            database.query(&format!("INSERT INTO {table} VALUES {}", rows.join(","))).await;
        }
    }
    // This lets a like be one statement.
    let count = "UPDATE tally SET likes = likes + 1 WHERE id = NEW.id";
    let trigger =
        format!("CREATE TRIGGER tallied AFTER INSERT ON vote FOR EACH ROW BEGIN {count}; END");
    if !matches!(database, Database::Postgres(_)) {
        database.query(&trigger).await;
    }
    let mut idle = Vec::new();
    for _ in 0..POOL {
        idle.push(connect(database).await);
    }
    let list = ["?"; FEED].join(",");
    let feeds = [
        format!(
            "SELECT t.id, likes, who IS NOT NULL FROM tally t \
             LEFT JOIN vote v ON who = ? AND v.id = t.id WHERE t.id IN ({list})"
        ),
        format!("SELECT id, likes, 0 FROM tally WHERE id IN ({list})"),
    ];
    let pool = Arc::new(Pool {
        permits: Semaphore::new(POOL),
        idle: idle.into(),
        feeds,
        writer: <_>::default(),
    });
    let caller = warp::header::headers_cloned().map(move |headers| (pool.clone(), user(&headers)));
    let feed = warp::get().and(caller.clone()).and(warp::query::raw()).then(
        |(pool, user), query: String| {
            let ids = query.split('&').map(|pair| pair[3..].to_owned()).collect();
            run(pool, user, Request::Feed(ids))
        },
    );
    let like = warp::path!("v1" / "reactions" / "comment" / String / "like").and(caller);
    let like = like.then(|id, (pool, user)| run(pool, user, Request::Like(id)));
    let port = free_port();
    tokio::spawn(warp::serve(feed.or(like)).bind(([127, 0, 0, 1], port)).await.run());
    port
}

async fn create_tables(database: &Database) {
    let (text, vote, tally) = match database {
        Database::Postgres(_) => ("TEXT COLLATE \"C\"", "", "WITH (fillfactor = 70)"),
        Database::Mysql(_) | Database::Vitess(_) => ("VARBINARY(255)", "", ""),
        Database::Sqlite(_) => ("TEXT", "WITHOUT ROWID", "WITHOUT ROWID"),
    };
    let columns = format!("who {text}, id {text}, time BIGINT, PRIMARY KEY (who, id)");
    database.query(&format!("CREATE TABLE vote ({columns}) {vote}")).await;
    let columns = format!("id {text} PRIMARY KEY, likes BIGINT NOT NULL");
    database.query(&format!("CREATE TABLE tally ({columns}) {tally}")).await;
}

async fn connect(database: &Database) -> Connection {
    let url = database.url();
    match database {
        Database::Postgres(server) => {
            let url = format!("postgres://postgres@127.0.0.1:{}/thumbup", server.port);
            let (client, socket) = tokio_postgres::connect(&url, NoTls).await.unwrap();
            tokio::spawn(socket);
            // Otherwise it may plan each call anew.
            let settings = "SET search_path = thumbup; SET plan_cache_mode = force_generic_plan";
            client.batch_execute(settings).await.unwrap();
            let statements = [
                "SELECT id, likes, id IN (SELECT id FROM vote WHERE who = $2 AND id = ANY($1)) \
                 FROM tally WHERE id = ANY($1)",
                "SELECT id, likes, false FROM tally WHERE id = ANY($1)",
                "WITH new AS (INSERT INTO vote VALUES ($1, $2, extract(epoch FROM now())) \
                 ON CONFLICT DO NOTHING RETURNING 1) \
                 UPDATE tally SET likes = likes + (SELECT count(*) FROM new) WHERE id = $2 \
                 RETURNING id, likes, true",
            ];
            let prepared =
                futures_util::future::try_join_all(statements.map(|it| client.prepare(it)));
            let statements = prepared.await.unwrap().try_into().unwrap();
            Connection::Postgres(client, statements)
        }
        Database::Mysql(_) | Database::Vitess(_) => {
            let options =
                OptsBuilder::from_opts(Opts::from_url(&url).unwrap()).prefer_socket(false);
            Connection::Mysql(Conn::new(options).await.unwrap())
        }
        Database::Sqlite(_) => {
            let connection =
                rusqlite::Connection::open(url.trim_start_matches("sqlite://")).unwrap();
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
                .unwrap();
            Connection::Sqlite(connection)
        }
    }
}

/// From the back end's header, or from a token.
fn user(headers: &HeaderMap) -> Option<String> {
    if let Some(user) = headers.get("x-user-id") {
        return Some(user.to_str().unwrap().into());
    }
    let token = headers.get("authorization")?.to_str().unwrap().strip_prefix("Bearer ")?;
    let (message, signature) = token.rsplit_once('.')?;
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, JWT_SECRET.as_bytes());
    ring::hmac::verify(&key, message.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap())
        .unwrap();
    let claims = URL_SAFE_NO_PAD.decode(message.split_once('.')?.1).unwrap();
    Some(serde_json::from_slice::<serde_json::Value>(&claims).unwrap()["sub"].as_str()?.into())
}

async fn run(pool: Arc<Pool>, user: Option<String>, request: Request) -> String {
    // A task of its own, so that a client who leaves takes no connection along.
    let items = tokio::spawn(async move {
        let _permit = pool.permits.acquire().await;
        let mut connection = pool.idle.lock().unwrap().pop().unwrap();
        let items = query(&pool, &mut connection, user, request).await;
        pool.idle.lock().unwrap().push(connection);
        items
    });
    let items = items.await.unwrap().into_iter().format_with(",", |(id, likes, is_mine), write| {
        let mine = if is_mine { "\"like\"" } else { "" };
        write(&format_args!(
            r#"{{"type":"comment","id":"{id}","counts":{{"like":{likes}}},"mine":[{mine}]}}"#
        ))
    });
    format!(r#"{{"items":[{items}]}}"#)
}

async fn query(
    pool: &Pool,
    connection: &mut Connection,
    user: Option<String>,
    request: Request,
) -> Vec<Item> {
    let feed = &pool.feeds[usize::from(user.is_none())];
    match (connection, request) {
        (Connection::Postgres(client, [signed_in, anonymous, like]), request) => {
            let rows = match (&user, &request) {
                (_, Request::Like(id)) => client.query(like, &[&user, id]).await,
                (Some(user), Request::Feed(ids)) => client.query(signed_in, &[ids, user]).await,
                (None, Request::Feed(ids)) => client.query(anonymous, &[ids]).await,
            };
            rows.unwrap().iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect()
        }
        (Connection::Mysql(connection), Request::Like(id)) => {
            let like = "INSERT IGNORE INTO vote VALUES (?, ?, UNIX_TIMESTAMP())";
            connection.exec_drop(like, (user, id)).await.map(|()| Vec::new()).unwrap()
        }
        (Connection::Mysql(connection), Request::Feed(ids)) => {
            let params = user.into_iter().chain(ids).map(Value::from).collect_vec();
            connection.exec(feed.as_str(), params).await.unwrap()
        }
        (Connection::Sqlite(connection), Request::Like(id)) => {
            let _turn = pool.writer.lock().await;
            let like = "INSERT OR IGNORE INTO vote VALUES (?, ?, unixepoch())";
            tokio::task::block_in_place(|| connection.prepare_cached(like)?.execute((user, id)))
                .unwrap();
            Vec::new()
        }
        // The pages are in memory, so this does not block.
        (Connection::Sqlite(connection), Request::Feed(ids)) => {
            let mut statement = connection.prepare_cached(feed).unwrap();
            let params = rusqlite::params_from_iter(user.into_iter().chain(ids));
            statement.query_map(params, |row| row.try_into()).unwrap().map(Result::unwrap).collect()
        }
    }
}
