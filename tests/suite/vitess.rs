//! What is particular to Vitess. The store's suite and a fault plan run there too.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{Database, Engine, Kind, Stack, Vitess, eventually, run};

/// Each column and each index of the tables, as one line.
const SHAPES: [&str; 2] = [
    "SELECT table_name, column_name, column_type, is_nullable, COALESCE(column_default, 'none') \
     FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name) \
     WHERE table_schema = DATABASE() AND table_type <> 'VIEW'",
    "SELECT table_name, index_name, non_unique, GROUP_CONCAT(column_name ORDER BY seq_in_index) \
     FROM information_schema.statistics WHERE table_schema = DATABASE() GROUP BY 1, 2, 3",
];

async fn stack() -> Stack {
    Stack { kind: Kind::Mysql, database: Database::start(Engine::Vitess).await, redis: None }
}

async fn refusal(stack: &Stack, flags: &[&str]) -> String {
    let flags = [&["--listen=127.0.0.1:0", "--api-key=a-key-for-tests-only"], flags].concat();
    let output = stack.run("serve", &flags).await;
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn on_vitess_a_host_starts_only_where_it_can_count() {
    let mut stack = stack().await;
    the_schema_is_what_the_migrations_make(stack.database.vitess()).await;

    let redis = thumbup_tests::RedisServer::start("").await;
    let journal = refusal(&stack, &["--ack=journal", &format!("--redis={}", redis.url())]).await;
    assert!(journal.contains("--ack journal does not run on Vitess, since"), "{journal}");
    let binlog = refusal(&stack, &["--binlog"]).await;
    assert!(binlog.contains("a binlog for each shard"), "{binlog}");
    let with_type = format!("--database={}@primary", stack.database.url());
    assert!(refusal(&stack, &[&with_type]).await.contains("a keyspace alone"));

    let by_target = r#""thumbup_reaction": { "column_vindexes": [{ "column": "target""#;
    for (right, wrong, cause) in [
        (
            by_target,
            &*by_target.replace("target", "userId"),
            "thumbup_reaction needs xxhash on target",
        ),
        (r#""type": "xxhash""#, r#""type": "hash""#, "blog needs xxhash on id"),
        (r#""thumbup_fold""#, r#""another""#, "thumbup_fold"),
        (r#""sharded": true"#, r#""sharded": false"#, "no sharded keyspace thumbup"),
    ] {
        let (vschema, url) = (Vitess::VSCHEMA.replace(right, wrong), stack.database.url());
        stack.database.vitess().control(["ApplyVSchema", "--vschema", &vschema, "thumbup"]).await;
        // The vtgate hears of it a moment later.
        eventually(&format!("a host says {cause:?}"), async || {
            let said = run("check", [format!("--database={url}")]).await.stderr;
            String::from_utf8(said).unwrap().contains(cause)
        })
        .await;
        assert!(refusal(&stack, &[]).await.contains("deploy/vitess"));
    }
}

async fn the_schema_is_what_the_migrations_make(cluster: &Vitess) {
    // One of Vitess's own servers, so that both describe a column in the same words.
    let plain = &cluster.global.mysql;
    let url = format!("mysql://root@127.0.0.1:{}/thumbup", plain.port);
    let store = thumbup_store::Store::open(thumbup_store::Location::url(&url), true, 1).await;
    store.unwrap().migrate().await.unwrap();
    let (mut migrated, mut deployed) = (BTreeSet::new(), BTreeSet::new());
    for sql in SHAPES {
        migrated.extend(plain.query("thumbup", sql).await.iter().map(|row| row.join(" ")));
        let both = [cluster.global.query(sql).await, cluster.shards[0].query(sql).await];
        deployed.extend(both.concat().iter().map(|row| row.join(" ")));
    }
    let in_one_only =
        ["thumbup_removal ", "thumbup_barrier ", "thumbup_fold ", "thumbup_published "];
    let others = |a: &BTreeSet<String>, b| {
        let lines =
            a.difference(b).filter(|line| !in_one_only.iter().any(|it| line.starts_with(it)));
        lines.cloned().collect_vec()
    };
    assert_eq!(
        others(&migrated, &deployed),
        ["thumbup_pending PRIMARY 0 id", "thumbup_trend PRIMARY 0 type,kind,width,start"]
    );
    assert_eq!(
        others(&deployed, &migrated),
        [
            "thumbup_pending PRIMARY 0 id,token",
            "thumbup_pending slot tinyint unsigned NO none",
            "thumbup_pending thumbup_pending_token 1 token",
            "thumbup_pending token bigint NO none",
            "thumbup_trend PRIMARY 0 type,kind,width,start,slot",
            "thumbup_trend slot tinyint unsigned NO none",
            "thumbup_trend_log slot tinyint unsigned NO none",
        ]
    );
}

#[tokio::test]
async fn on_vitess_a_deployment_moves_in_and_each_like_keeps_to_its_shard() {
    let (old, mut new) = tokio::join!(Stack::start(Kind::Sqlite), stack());
    let host = old.host().await;
    host.declare("vote", json!({"kinds": ["up", "down"], "exclusive": true})).await;
    host.create_posts(1..=20).await;
    let items =
        (1..=20).cartesian_product(["7", "8", "ann", "o'brien\\"]).flat_map(|(id, user)| {
            let item =
                |of, kind| json!({"type": of, "id": id.to_string(), "kind": kind, "user_id": user});
            [item("post", "like"), item("vote", "up")]
        });
    host.send("POST", "/v1/reactions", json!({"items": items.collect_vec()})).await.ok();
    host.finish("PUT", "/v1/users/8/ban", json!(null)).await;
    host.finish("PUT", "/v1/targets/vote/3/lock", json!(null)).await;
    host.call("DELETE", "/v1/posts/20").await;

    let (export, file) =
        (old.run("export", &[]).await.stdout, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &export).unwrap();
    let import = new.run("import", &[file.path().to_str().unwrap()]).await;
    assert!(import.status.success(), "{import:?}");
    let again = new.run("export", &[]).await.stdout;
    assert_eq!(String::from_utf8(again).unwrap(), String::from_utf8(export).unwrap());
    assert!(new.run("check", &[]).await.status.success());

    let host = new.host().await;
    assert_eq!(host.react("8", "vote/1/up", true).await.status, 403);
    let (mut listed, mut cursor) = (Vec::new(), json!(""));
    while let Some(from) = cursor.as_str() {
        let page =
            host.as_user(7, "GET", &format!("/v1/me/reactions?limit=3&cursor={from}")).await.ok();
        listed.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{} {}", it["type"], it["id"])),
        );
        cursor = page["next_cursor"].clone();
    }
    assert_eq!((listed.len(), listed.iter().unique().count()), (39, 39));

    let cluster = new.database.vitess();
    let own =
        cluster.shards[0].query("SELECT SUBSTRING(name, 6) FROM thumbup_target").await.concat();
    let own = own.into_iter().filter(|id| id != "3").collect_vec();
    let tablets = [&cluster.shards[0], &cluster.shards[1], &cluster.global];
    host.react("bo", &format!("vote/{}/down", own[0]), true).await.ok();
    for tablet in tablets {
        tablet.query("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1").await;
    }
    for id in &own {
        host.react("cy", &format!("vote/{id}/down"), true).await.ok();
    }
    let feed = format!("/v1/reactions/vote?id={}", own.iter().join("&id="));
    let items = host.as_user("cy", "GET", &feed).await.ok()["items"].clone();
    assert!(items.as_array().unwrap().iter().all(|it| it["mine"] == json!(["down"])), "{items}");
    let logged = "SELECT COUNT(*) FROM mysql.general_log WHERE argument NOT LIKE '%general_log%' AND \
         (argument LIKE '%thumbup\\_reaction%' OR argument LIKE '%vote:%' OR argument LIKE '%lock in share mode%')";
    let mut counts = Vec::new();
    for tablet in tablets {
        counts.push(tablet.query(logged).await[0][0].parse::<usize>().unwrap());
    }
    // A host reads the set-up again every ten seconds.
    assert!(
        counts[0] > own.len() && counts[1] == 0 && counts[2] <= 2,
        "{counts:?} of {}",
        own.len()
    );
}

#[tokio::test]
async fn on_vitess_more_jobs_than_one_query_gives_stop_nothing() {
    let stack = stack().await;
    let host = stack.host().await;
    host.declare("vote", json!({"events": true})).await;
    host.react("ann", "vote/a/like", true).await.ok();
    // Erasures that have just begun, and sweeps. None is due.
    let (now, never) = (crate::store::now_ms(), i64::MAX);
    for (kind, subject) in [(0, "x"), (6, r#"{"ban":"x"}"#)] {
        let rows = (0..10_001)
            .map(|id| format!("('{kind}-{id}',{kind},'{subject}',{now},{never},{never})"));
        stack.database.query(&format!("INSERT INTO thumbup_job VALUES {}", rows.format(","))).await;
    }
    host.finish("PUT", "/v1/users/bo/ban", json!(null)).await;
    host.react("cy", "vote/a/like", true).await.ok();
    assert_eq!(host.call("DELETE", "/v1/reactions/vote/a").await.status, 204);
    host.finish("DELETE", "/v1/users/ann", json!(null)).await;
}
