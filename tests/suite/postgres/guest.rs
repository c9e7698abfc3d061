//! Living in the application's database.

use futures_util::future::join_all;
use serde_json::json;
use thumbup_tests::{Host, Kind, PgBouncer, PostgresServer, Stack, eventually, run};
use tokio_postgres::NoTls;

use super::documented;
use crate::starting::assert_refused;

const SERVE: &str = "--listen=127.0.0.1:0";

#[tokio::test]
async fn the_documented_rights_suffice_and_nothing_lies_outside_the_schema() {
    let stack = Stack::start(Kind::Postgres).await;
    let (database, port) = (&stack.database, stack.database.postgres().port);
    // As on a managed service, the owner is no superuser.
    database.query("CREATE ROLE myapp CREATEROLE; ALTER DATABASE thumbup OWNER TO myapp").await;
    let sql = async |text| {
        let sql = documented(text).replace("DATABASE myapp", "DATABASE thumbup");
        database.query(&format!("SET SESSION AUTHORIZATION myapp; {sql}")).await
    };
    let url = |role| [format!("--database=postgres://{role}@127.0.0.1:{port}/thumbup")];
    database.query("DROP SCHEMA thumbup; CREATE TABLE public.blog (slug TEXT)").await;
    // Some of Supabase's servers crash on a grant to CURRENT_USER.
    let advice = "GRANT app TO myapp; CREATE SCHEMA thumbup AUTHORIZATION app";
    assert!(!documented("CREATE SCHEMA").contains("CURRENT_USER"));
    assert_refused(&stack.run("serve", &[SERVE]).await, advice);
    sql("CREATE SCHEMA").await;
    assert_refused(&stack.run("serve", &[SERVE]).await, "no right to use the schema thumbup");

    let outside = "SELECT COUNT(*) FROM (SELECT relnamespace FROM pg_class UNION ALL \
                   SELECT pronamespace FROM pg_proc) AS each (place) \
                   WHERE place::regnamespace::text NOT IN ('thumbup', 'pg_toast')";
    let (before, owner) = (database.number(outside).await, url("thumbup"));
    drop(join_all([Host::start(&owner), Host::start(&owner), Host::start(&owner)]).await);
    assert_eq!(database.number(outside).await, before);

    sql("ON ALL TABLES").await;
    let host = Host::start(&url("thumbup_host")).await;
    host.create_posts([1]).await;
    sql("INSERT INTO thumbup.blog").await;
    assert_eq!(host.read(42).await.ok()["title"], "Hello");
    host.declare("comment", json!({"events": true})).await;
    assert!(host.like(7, 1).await);
    host.react("ann", "comment/a/like", true).await.ok();
    assert_eq!(host.call("GET", "/v1/events").await.ok()["items"].as_array().unwrap().len(), 1);
    eventually("she is erased", async || host.call("DELETE", "/v1/users/ann").await.status == 204)
        .await;
    for command in ["check", "export"] {
        assert!(run(command, url("thumbup_host")).await.status.success(), "{command}");
    }
    assert!(!host.process.log().contains("WARN"), "{}", host.process.log());

    database.query("REVOKE INSERT ON thumb FROM thumbup_host").await;
    assert!(host.set_like(8, 1, true).await.text().contains("lacks a right"));
}

#[tokio::test]
async fn two_schemas_are_two_deployments() {
    let stack = Stack::start(Kind::Postgres).await;
    stack.database.query("GRANT CREATE ON DATABASE thumbup TO app").await;
    let other = [format!("--database={}", stack.database.url()), "--database-schema=user".into()];
    let (first, second) = (stack.host().await, Host::start(&other).await);
    second.create_posts([1]).await;
    assert_eq!(first.read(1).await.status, 404);
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM `user`.blog").await, 1);
    assert_refused(&stack.run("check", &["--database-schema=a'b"]).await, "1 to 63 of a-z");
    assert_refused(&run("check", ["--database-schema=a"]).await, "needs PostgreSQL");
    assert_refused(&stack.run("adopt", &["--yes"]).await, "`thumbup export` and");
}

#[tokio::test]
async fn the_application_joins_the_counts_that_the_api_gives() {
    let stack = Stack::start(Kind::Postgres).await;
    let (host, database) = (stack.host().await, &stack.database);
    host.create_posts([1, 2]).await;
    host.declare("post", json!({})).await;
    host.declare("comment", json!({"kinds": ["gone", "up"]})).await;
    host.declare("comment", json!({"kinds": ["❤️", "up", "down"]})).await;
    let given = [
        ("7", "post/1/like"),
        ("ann", "post/1/like"),
        ("7", "comment/1/up"),
        ("8", "comment/1/up"),
    ];
    for (user, path) in given.into_iter().chain([("7", "comment/a:b/❤")]) {
        host.react(user, path, true).await.ok();
    }
    let all = database.query("SELECT type, id, kind, count FROM thumbup.counts").await;
    assert_eq!(all.len(), 2 + 2 * 3);
    for row in all {
        let path = format!("/v1/reactions/{}/{}", row[0], row[1]);
        assert_eq!(
            host.call("GET", &path).await.ok()["counts"][&row[2]].to_string(),
            row[3],
            "{row:?}"
        );
    }

    let tables = "CREATE ROLE myapp; GRANT USAGE ON SCHEMA public TO myapp; \
         CREATE TABLE public.comments AS SELECT id, 1 AS article_id, 'text' AS body \
         FROM generate_series(1, 2) AS id; GRANT SELECT ON public.comments TO myapp; \
         INSERT INTO thumbup_target SELECT (ARRAY['comment:', 'a:', 'b:'])[n % 3 + 1] || n, -n, '0,9' \
         FROM generate_series(3, 50000) AS n; \
         INSERT INTO blog (id, userId, content) SELECT generate_series(3, 50000), 0, ''; ANALYZE";
    database.query(tables).await;
    database.query(documented("GRANT SELECT ON thumbup.counts")).await;
    let as_app = async |sql: &str| {
        database
            .query(&format!("SET ROLE myapp; RESET search_path; SET search_path = public; {sql}"))
            .await
    };
    let join = documented("LEFT JOIN thumbup.counts");
    assert_eq!(as_app(join).await, [["1", "text", "2"], ["2", "text", "0"]]);
    database.query("INSERT INTO public.comments SELECT generate_series(3, 100), 1; ANALYZE").await;
    let of_posts = join.replace("'comment'", "'post'").replace("'up'", "'like'");
    for join in [join.into(), join.replace("AND counts.kind = 'up'", ""), of_posts] {
        let plan = as_app(&format!("EXPLAIN {join}")).await.concat().join("\n");
        let scans = ["Seq Scan on blog", "Seq Scan on thumbup_target"];
        assert!(plan.contains("_as_text") && !scans.iter().any(|it| plan.contains(it)), "{plan}");
    }
}

#[tokio::test]
async fn a_host_leaves_nothing_behind_on_a_pooled_connection() {
    let stack = Stack::start(Kind::Postgres).await;
    let pooler = PgBouncer::start(stack.database.postgres().port).await;
    let url = PostgresServer::app_url(pooler.port);
    let host = stack.host_with(&[&format!("--database={url}?pgbouncer=true")]).await;
    host.create_posts([1]).await;
    join_all((1..=200).map(|user| host.like(user, 1))).await;
    stack.database.expect_rows(200).await;

    let (application, socket) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(socket);
    let state = "SELECT concat_ws(' ', current_setting('search_path'), current_setting('enable_sort'), \
                 current_setting('TimeZone'), (SELECT COUNT(*) FROM pg_prepared_statements))";
    // The pooler's connections take turns.
    for _ in 0..20 {
        let found: String = application.query_typed_one(state, &[]).await.unwrap().get(0);
        assert_eq!(found, "\"$user\", public on Asia/Kolkata 0");
    }
}

#[tokio::test]
async fn the_applications_locks_hold_up_only_their_own_post() {
    let stack = Stack::start(Kind::Postgres).await;
    let host = stack.host().await;
    host.create_posts([1, 2]).await;
    stack.database.query("CREATE TABLE public.reply (post BIGINT REFERENCES blog)").await;
    let application = stack.database.postgres().connect().await;
    let locks =
        "BEGIN; INSERT INTO public.reply VALUES (2); UPDATE blog SET title = '' WHERE id = 1";
    application.batch_execute(locks).await.unwrap();
    join_all((1..=100).map(async |user| {
        let reply = host.set_like(user, 1 + user % 2, true).await;
        assert_eq!(reply.status, if user % 2 == 0 { 503 } else { 200 }, "{}", reply.text());
    }))
    .await;
    application.batch_execute("ROLLBACK").await.unwrap();
    assert!(host.like(2, 1).await);
}

#[tokio::test]
async fn a_nul_is_refused_with_its_name_and_an_odd_time_spoils_no_page() {
    let stack = Stack::start(Kind::Postgres).await;
    let host = stack.host().await;
    host.put_post(1, json!({"title": "Kept ? $1 \\ '"})).await.ok();
    for (post, field) in [(1, "title"), (1, "content"), (2, "cover_img")] {
        let reply = host.put_post(post, json!({field: "a\0b"})).await;
        assert!(reply.status == 422 && reply.text().contains("NUL (U+0000)"), "{}", reply.text());
    }
    assert_eq!(host.read(1).await.ok()["title"], "Kept ? $1 \\ '");
    assert_eq!(host.read(2).await.status, 404);

    let odd = "INSERT INTO thumb (userId, blogId, createTime) VALUES (1, 1, 'infinity'), \
               (2, 1, '2026-01-02 03:04:05.25'), (3, 1, '2026-01-02 03:04:05.5'), (4, 1, '1960-01-01')";
    stack.database.query(odd).await;
    let (mut users, mut cursor) = (Vec::new(), String::new());
    loop {
        let page =
            host.call("GET", &format!("/v1/reactions/post/1/like?limit=1{cursor}")).await.ok();
        users.push(page["items"][0]["user_id"].as_str().unwrap().to_owned());
        let Some(next) = page["next_cursor"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    assert_eq!(users, ["1", "3", "2", "4"]);
}

#[tokio::test]
async fn a_trigger_may_raise_any_code_and_a_sequence_that_lags_is_no_likes_fault() {
    let stack = Stack::start(Kind::Postgres).await;
    let (host, database) = (stack.host().await, &stack.database);
    host.create_posts([1]).await;
    database.add_trigger("ban", "NEW.userId = 13", "RAISE SQLSTATE 'PT403'").await;
    database.add_trigger("deny", "NEW.userId = 14", "RAISE insufficient_privilege").await;
    let replies = join_all((11..=16).map(|user| host.set_like(user, 1, true))).await;
    assert_eq!(Vec::from_iter(replies.iter().map(|it| it.status)), [200, 200, 422, 422, 200, 200]);

    database.query("SELECT setval('thumb_id_seq', MIN(id), false) FROM thumb").await;
    assert_eq!(host.set_like(17, 1, true).await.status, 503);
    assert!(host.process.log().contains("setval"));
    database.expect_rows(4).await;
}
