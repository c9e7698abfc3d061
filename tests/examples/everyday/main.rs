//! ThumbUp with its default flags against a [plain](plain) server, on everyday traffic.
//!
//! `cargo run --release -p thumbup-tests --example everyday -- postgres|mysql|sqlite [WORD...]`
//!
//! | Word | Effect |
//! |---|---|
//! | A load's first word, such as `anonymous` | Runs only the loads that are named |
//! | `redis`, `journal` | Also runs a host with Redis, or with `--ack journal` |
//! | `tokens`, `heavy`, `large` | Users send tokens; some have up to 100,000 reactions; ten times the data |
//! | `once` | One round in place of three |

mod plain;
mod traffic;
#[expect(dead_code, reason = "the benchmark of reads uses the rest")]
#[path = "../reads/wrk.rs"]
mod wrk;

use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{Database, Host, JWT_FLAGS, MysqlServer, PostgresServer, RedisServer};

use self::traffic::{Data, Load};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SECONDS: u32 = 4;
/// More than any server answers in a run, so that no like is sent twice.
const REQUESTS: usize = 300_000;
const LOADS: [(&str, Load, u32); 6] = [
    ("everyday", Load::Everyday, wrk::CONNECTIONS),
    ("anonymous feeds", Load::Anonymous, wrk::CONNECTIONS),
    ("lone client, everyday", Load::Everyday, 1),
    ("spread likes", Load::SpreadLikes, wrk::CONNECTIONS),
    ("single client, likes", Load::SpreadLikes, 1),
    ("viral likes", Load::OneTarget, wrk::CONNECTIONS),
];

struct Server {
    name: &'static str,
    port: u16,
    host: Option<Host>,
    database: Database,
    _redis: Option<RedisServer>,
}

#[tokio::main]
async fn main() {
    let words = std::env::args().skip(1).collect_vec();
    let has = |word: &str| words.iter().any(|it| it == word);
    let engine = words.first().expect("name an engine");
    let data =
        Data::new(if has("large") { 2_000_000 } else { 200_000 }, has("heavy"), has("tokens"));

    let database = start_database(engine).await;
    let port = plain::start(&database, &data).await;
    let mut servers = vec![Server { name: "plain", port, host: None, database, _redis: None }];
    for name in ["thumbup", "redis", "journal"].into_iter().filter(|&it| it == "thumbup" || has(it))
    {
        servers.push(start_thumbup(name, engine, &data).await);
    }

    let is_named = |load: &&(&str, _, _)| has(load.0.split(' ').next().unwrap());
    let loads = LOADS.iter().filter(|load| is_named(load) || !LOADS.iter().any(|it| is_named(&it)));
    let folder = tempfile::tempdir().unwrap();
    let (file, rounds) = (folder.path().join("requests"), if has("once") { 1 } else { 3 });
    for (&(name, load, connections), seed) in loads.zip((0..).step_by(10)) {
        let mut rates = vec![Vec::new(); servers.len()];
        let mut queries = vec![0.0; servers.len()];
        // The first round warms the caches, and does not count.
        for round in 0..=rounds {
            let count = if connections == 1 { REQUESTS / 4 } else { REQUESTS };
            std::fs::write(&file, data.requests(load, count, seed + round)).unwrap();
            for (index, server) in servers.iter().enumerate() {
                if round == 0 {
                    tidy(&server.database).await;
                }
                let (before, seconds) =
                    (loads_of(server).await, if round == 0 { SECONDS / 2 } else { SECONDS });
                let run = wrk::replay(connections, &file, server.port, seconds).await;
                assert!(
                    run.refused == 0.0 && run.requests < count as f64,
                    "{name} on {}",
                    server.name
                );
                rates[index].extend((round > 0).then_some(run.per_second));
                queries[index] = (loads_of(server).await - before) / run.requests;
                if let Some(host) = &server.host {
                    let is_flushed = async || host.metric("thumbup_journal_backlog").await == 0;
                    thumbup_tests::eventually("the journal is flushed", is_flushed).await;
                }
            }
        }
        let ratios =
            |own: &[f64]| median(own.iter().zip(&rates[0]).map(|(own, plain)| own / plain));
        let each =
            servers.iter().zip(&rates).zip(queries).skip(1).map(|((server, own), queries)| {
                format!("{} {:.2}x ({queries:.3} reads a request)", server.name, ratios(own))
            });
        println!(
            "{name:22} plain {:.0}/s, {}",
            median(rates[0].iter().copied()),
            each.format(", ")
        );
    }
    for Server { name, host, database, .. } in &servers {
        if let Some(host) = host {
            assert_eq!(database.miscounted().await, 0);
            println!("{name}: at most {} MB", host.process.peak_mb());
        }
    }
}

async fn start_database(engine: &str) -> Database {
    match engine {
        "postgres" => {
            let server = PostgresServer::start(&["shared_buffers=1GB", "max_wal_size=4GB"]).await;
            // The tests give the role odd defaults.
            server.query("ALTER ROLE app RESET ALL").await.unwrap();
            Database::Postgres(server.into())
        }
        "mysql" => {
            let options = ["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M"];
            Database::Mysql(MysqlServer::start(&options.map(Into::into)).await.into())
        }
        _ => Database::sqlite(),
    }
}

async fn start_thumbup(name: &'static str, engine: &str, data: &Data) -> Server {
    let database = start_database(engine).await;
    let mut args = vec![format!("--database={}", database.url())];
    let redis = if name == "thumbup" { None } else { Some(RedisServer::start("").await) };
    args.extend(redis.iter().map(|redis| format!("--redis={}", redis.url())));
    args.extend(
        redis
            .iter()
            .map(|_| format!("--ack={}", if name == "journal" { name } else { "database" })),
    );
    Host::start(&args).await.declare("comment", json!({"kinds": ["like"]})).await;

    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let rows = data
        .reactions
        .iter()
        .map(|(user, id)| format!("comment,{id},like,u{user},2020-01-01T00:00:00Z"));
    std::fs::write(&file, format!("type,id,kind,user_id,reacted_at\n{}\n", rows.format("\n")))
        .unwrap();
    let import = args.iter().cloned().chain([file.path().display().to_string()]);
    let output = thumbup_tests::run("import", import).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    args.extend(JWT_FLAGS.map(Into::into));
    let host = Host::start(&args).await;
    Server { name, port: host.port, host: Some(host), database, _redis: redis }
}

/// Tables slow down as they age, so each load starts from tidy ones.
async fn tidy(database: &Database) {
    if matches!(database, Database::Postgres(_)) {
        database.query("VACUUM ANALYZE").await;
    }
}

async fn loads_of(server: &Server) -> f64 {
    match &server.host {
        Some(host) => host.metric("thumbup_database_loads_total").await as f64,
        None => 0.0,
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    values[values.len() / 2]
}
