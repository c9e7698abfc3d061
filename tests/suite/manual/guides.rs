//! Each page, with the servers and files that it takes its reader to have.

use mysql_async::prelude::Queryable;
use thumbup_tests::{MysqlServer, PostgresServer, RedisServer, free_port, sleep_ms};

use super::reader::Reader;

/// Follows a page while an application keeps reading one key.
async fn beside_a_hot_key(reader: Reader) -> String {
    let server = RedisServer::start("").await;
    server.run::<()>("SET config:flags on").await;
    let client = redis::Client::open(server.url()).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    let mut reads = redis::pipe();
    for user in 0..100 {
        reads.get(if user % 10 == 0 { format!("user:{user}") } else { "config:flags".into() });
    }
    let application = async {
        loop {
            reads.exec_async(&mut connection).await.unwrap();
            // It paces the load.
            sleep_ms(20).await;
        }
    };
    let reader = reader.with_address("cache:6379", format!("127.0.0.1:{}", server.port));
    tokio::select! {
        printed = reader.follow() => printed,
        () = application => unreachable!(),
    }
}

#[tokio::test]
async fn the_readme() {
    beside_a_hot_key(Reader::of("README.md")).await;
}

#[tokio::test]
async fn add_reactions_to_an_app() {
    // A host starts even while its identity provider is away.
    let provider = format!("http://127.0.0.1:{}/", free_port());
    Reader::of("docs/guides/reactions.md")
        .with_address("https://login.example.com/", provider)
        .follow()
        .await;
}

#[tokio::test]
async fn put_a_button_on_a_site() {
    Reader::of("docs/guides/button.md").follow().await;
}

#[tokio::test]
async fn moderate() {
    Reader::of("docs/guides/moderate.md").follow().await;
}

#[tokio::test]
async fn move_existing_likes_in() {
    let (postgres, mysql) = (PostgresServer::start(&[]).await, MysqlServer::start(&[]).await);
    let rails = r"CREATE TABLE public.votes (id int, votable_type text, votable_id int,
            voter_type text, voter_id int, vote_flag bool, created_at timestamp);
        INSERT INTO public.votes VALUES (1, 'Post', 5, 'User', 7, true, '2021-03-04 05:06:07')";
    postgres.query(rails).await.unwrap();
    let laravel = r"CREATE DATABASE app; USE app;
        CREATE TABLE likes (id INT, user_id INT, likeable_type TEXT, likeable_id INT, created_at DATETIME);
        INSERT INTO likes VALUES (1, 8, 'App\\Models\\Photo', 6, '2021-03-04 05:06:07')";
    mysql.connect("").await.query_drop(laravel).await.unwrap();
    Reader::of("docs/guides/import.md")
        .with_variable(
            "DATABASE_URL",
            format!("postgres://postgres@127.0.0.1:{}/thumbup", postgres.port),
        )
        .with_variable("MYSQL_HOST", "127.0.0.1")
        .with_variable("MYSQL_TCP_PORT", mysql.port)
        .with_address("mysql://thumbup:PASSWORD@db/thumbup", MysqlServer::app_url(mysql.port))
        .follow()
        .await;
}

#[tokio::test]
async fn find_and_fix_a_hot_key() {
    let line = |path| {
        format!(
            "10.0.0.1 - - [04/Mar/2021:05:06:07 +0000] \"GET {path} HTTP/1.1\" 200 9 \"-\" \"-\"\n"
        )
    };
    let log = line("/products/42").repeat(3) + &line("/");
    let printed =
        beside_a_hot_key(Reader::of("docs/guides/hot-keys.md").with_file("access.log", &log)).await;
    let spared =
        printed.lines().find_map(|it| it.strip_prefix("thumbup_proxy_net_spared_commands "));
    assert!(spared.unwrap().parse::<f64>().unwrap() > 0.0, "{printed}");
}

#[tokio::test]
async fn go_to_production() {
    let (postgres, redis) = (PostgresServer::start(&[]).await, RedisServer::start("").await);
    let database = "postgres://thumbup:PASSWORD@db.example.com/myapp?sslmode=verify-full";
    Reader::of("docs/guides/production.md")
        .with_address(database, PostgresServer::app_url(postgres.port))
        .with_address("redis://thumbup:PASSWORD@cache:6379", redis.url())
        .follow()
        .await;
}
