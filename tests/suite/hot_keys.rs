//! The ranking, the operator's actions, and warming up.

use std::time::Instant;

use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use thumbup_tests::{Host, Kind, Stack, eventually, sleep_ms};

on_every_stack!(a_restarted_host_serves_the_hot_set_from_l1, pins_and_bars_hold_on_every_host);

async fn leader(host: &Host, query: &str) -> Value {
    host.call("GET", &format!("/v1/hot?{query}")).await.ok()["keys"][0].clone()
}

#[tokio::test]
async fn each_measure_has_its_own_leader() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    host.create_posts([1, 2, 4]).await;
    host.put_post(3, json!({"content": "a".repeat(60_000)})).await.ok();
    host.call("PUT", "/v1/hot/post:4/bar").await.ok();
    let mut user = 0;
    let mut leads = async |by: &str, key: &str, likes: bool| {
        eventually(&format!("{key} leads by {by}"), async || {
            join_all([1, 1, 1, 1, 1, 1, 1, 1, 3, 4, 4].map(|post| host.read(post))).await;
            if likes {
                user += 1;
                host.like(user, 2).await;
            }
            leader(&host, &format!("by={by}")).await["key"] == key
        })
        .await;
    };
    leads("reads", "post:1", true).await;
    leads("writes", "post:2", true).await;
    leads("BYTES", "post:3", true).await;
    leads("time", "post:4", false).await;
    let refused = host.call("GET", "/v1/hot?by=size").await.json();
    assert_eq!(refused["detail"], "by must be one of count, reads, writes, bytes, time");
}

#[tokio::test]
async fn any_host_shows_the_fleets_true_rates() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let (a, b, idle) = (stack.host().await, stack.host().await, stack.host().await);
    a.put_post(1, json!({"title": "Shared"})).await.ok();
    let size = a.read(1).await.body.len() as f64;

    let mut ticks = tokio::time::interval(std::time::Duration::from_millis(25));
    let (start, mut reads) = (Instant::now(), 0.0);
    let traffic = async {
        loop {
            ticks.tick().await;
            join(a.read(1), b.read(1)).await;
            reads += 2.0;
        }
    };
    let mut seen = Vec::new();
    let look = async {
        // Real time: hosts measure rates over whole seconds, and five looks must span several.
        sleep_ms(2_500).await;
        for _ in 0..5 {
            seen.push(idle.call("GET", "/v1/hot").await.ok());
            sleep_ms(600).await;
        }
    };
    tokio::select! { _ = traffic => {}, () = look => {} }

    let rate = |list: &Value, name: &str| list["keys"][0][name].as_f64().unwrap();
    seen.sort_by(|x, y| rate(x, "per_second").total_cmp(&rate(y, "per_second")));
    let (list, sent) = (&seen[2], reads / start.elapsed().as_secs_f64());
    assert!((rate(list, "per_second") / sent - 1.0).abs() < 0.25, "{sent} a second: {list}");
    assert!((rate(list, "bytes_per_second") / sent / size - 1.0).abs() < 0.25, "{list}");
    assert_eq!(json!([list["hosts"], list["keys"][0]["title"]]), json!([3, "Shared"]));
    assert_eq!(leader(&idle, "scope=host").await, Value::Null);

    drop(b);
    eventually("the rate falls and the host is gone", async || {
        let list = idle.call("GET", "/v1/hot").await.ok();
        list["hosts"] == 2 && rate(&list, "per_second") == 0.0
    })
    .await;
}

async fn pins_and_bars_hold_on_every_host(stack: Stack) {
    let (a, b) = (stack.host().await, stack.host().await);
    a.create_posts([1, 2]).await;
    join(a.heat(2), b.heat(2)).await;
    assert!(a.call("PUT", "/v1/hot/post%3A1/pin?seconds=600").await.ok()["until"].is_string());
    assert!(a.call("PUT", "/v1/hot/post:2/bar").await.ok()["until"].is_null());

    let later = stack.host().await;
    let knows_both = async || b.call("GET", "/v1/hot/rules").await.ok()["rules"][1].is_object();
    eventually("the other host has the rules", knows_both).await;
    // Real time: a pinned post must stay in L1, unread, for longer than an entry is usable.
    sleep_ms(2_000).await;
    for host in [&a, &b, &later] {
        assert_eq!(host.read(1).await.tier(), "l1");
        for _ in 0..10 {
            assert_ne!(host.read(2).await.tier(), "l1");
        }
        assert_eq!(leader(host, "scope=host").await["rule"], "bar");
        assert_eq!(host.call("GET", "/v1/hot/rules").await.ok()["rules"][1]["key"], "post:2");
    }

    assert_eq!(b.call("DELETE", "/v1/hot/post:2/bar").await.status, 204);
    a.heat(2).await;
    b.call("PUT", "/v1/hot/post:1/pin?seconds=1").await.ok();
    let rules = async || a.call("GET", "/v1/hot/rules").await.ok()["rules"].clone();
    eventually("the pin runs out", async || rules().await == json!([])).await;
    let logs = a.process.log() + &b.process.log();
    for action in ["pin key=post:1 seconds=600 by=127.0.0.1", "bar key=post:2", "unbar key=post:2"]
    {
        assert!(logs.contains(&format!("operator action: {action}")), "{logs}");
    }
}

#[tokio::test]
async fn a_purge_reaches_redis_and_every_host() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let (a, b) = (stack.host_with(&["--hot-min-count=1000"]).await, stack.host().await);
    stack.database.insert_posts([1]).await;
    b.heat(1).await;
    assert_eq!(a.read_as(7, 1).await.ok()["liked"], false);
    stack.database.query("UPDATE blog SET title = 'Mended'").await;
    stack.database.query("INSERT INTO thumb (userId, blogId) VALUES (7, 1)").await;
    // Redis itself has the old state, so no wait would bring the new one.
    assert_eq!(a.read(1).await.tier(), "l2");
    for host in [&a, &b] {
        let before = host.read_as(7, 1).await.ok();
        assert_eq!(json!([before["title"], before["liked"]]), json!(["Post 1", false]));
    }

    for key in ["post:1", "thumb:7:1"] {
        assert_eq!(a.call("POST", &format!("/v1/hot/{key}/purge")).await.status, 204);
    }
    eventually("the other host has both", async || {
        let post = b.read_as(7, 1).await.ok();
        post["title"] == "Mended" && post["liked"] == true
    })
    .await;
    assert!(a.process.log().contains("operator action: purge key=post:1"));
}

#[tokio::test]
async fn actions_need_the_key_a_real_key_name_and_room() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    for (method, path) in [("PUT", "post:1/pin"), ("POST", "post:1/purge"), ("GET", "rules")] {
        let request = host.anonymous(method, &format!("/v1/hot/{path}"));
        assert_eq!(thumbup_tests::Reply::of(request).await.status, 401);
    }
    for path in ["user:1/pin", "post:0/bar", "post:1/pin?seconds=0", "post:1%0A/pin"] {
        assert_eq!(host.call("PUT", &format!("/v1/hot/{path}")).await.status, 400, "{path}");
    }
    assert_eq!(host.call("GET", "/v1/hot/post:1/purge").await.header("allow"), "POST");
    for post in (1..=256).chain([1]) {
        host.call("PUT", &format!("/v1/hot/post:{post}/bar")).await.ok();
    }
    assert_eq!(host.call("PUT", "/v1/hot/post:257/bar").await.status, 409);
}

/// How many of the posts 1 to 150 the only host has left for its successor.
async fn saved_hot_posts(stack: &Stack) -> usize {
    let saved = match &stack.redis {
        None => stack.database.query("SELECT posts FROM thumbup_hot").await.concat().concat(),
        Some(redis) => {
            let keys: Vec<String> = redis.run("KEYS thumb:*:reports:*").await;
            let Some(key) = keys.first() else { return 0 };
            let fields: Vec<Vec<u8>> = redis.run(&format!("HVALS {key}")).await;
            let reports = fields.iter().filter_map(|it| serde_json::from_slice::<Value>(it).ok());
            reports.map(|report| report["posts"].to_string()).collect()
        }
    };
    let ids = saved.split(|c: char| !c.is_ascii_digit()).filter_map(|id| id.parse().ok());
    ids.filter(|id| (1..=150).contains(id)).count()
}

async fn a_restarted_host_serves_the_hot_set_from_l1(stack: Stack) {
    let mut host = stack.host().await;
    host.create_posts(1..=151).await;
    for post in 1..=150 {
        join_all([0; 8].map(|_| host.read(post))).await;
    }
    eventually("the hot set is saved", async || saved_hot_posts(&stack).await >= 150).await;
    host.restart().await;
    // Real time: as a load balancer would wait, and longer than an entry is usable.
    sleep_ms(2_000).await;
    for post in 1..=150 {
        assert_eq!(host.read(post).await.tier(), "l1", "post {post}");
    }
    assert_ne!(host.read(151).await.tier(), "l1");
}

#[tokio::test]
async fn the_newest_posts_are_loaded_into_redis_in_pages() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    drop(stack.host().await);
    stack.database.insert_posts(1..=1_000).await;
    stack.database.start_counting().await;
    let host = stack.host_with(&["--warm-posts=250"]).await;
    let cached = async || stack.redis().run::<Vec<String>>("KEYS thumb:*:post:*").await.len();
    eventually("250 posts are cached", async || cached().await == 250).await;
    // A slot that is being loaded holds a lease, which is brief.
    let is_filled = async || stack.redis().ttl_ms("thumb:*:post:751").await > 5_000;
    eventually("the last page is filled", is_filled).await;
    let log = "SELECT LEFT(argument, 200) FROM mysql.general_log WHERE argument LIKE '%UNION ALL%'";
    assert_eq!(stack.database.loads().await, 3, "{:#?}", stack.database.query(log).await);
    assert_eq!([host.read(751).await.tier(), host.read(750).await.tier()], ["l2", "miss"]);
}

#[tokio::test]
async fn a_scan_evicts_no_hot_post() {
    let stack = Stack::start(Kind::Sqlite).await;
    drop(stack.host().await);
    stack.database.insert_posts(1..=2_000).await;
    let host = stack.host_with(&["--l1-entries=20"]).await;
    join_all((1..=20).map(|post| host.heat(post))).await;
    // Enough to stay hot however often the counts halve during the scan.
    for _ in 0..100 {
        join_all((1..=20).map(|post| host.read(post))).await;
    }
    for post in 21..=2_000 {
        assert_eq!(host.read(post).await.tier(), "miss");
    }
    let list = host.call("GET", "/v1/hot").await.ok();
    assert_eq!(list["keys"].as_array().unwrap().iter().filter(|k| k["cached"] == true).count(), 20);
}

#[tokio::test]
async fn a_key_that_leads_on_no_host_leads_the_fleet() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let hosts = [stack.host().await, stack.host().await, stack.host_with(&["--hot-k=500"]).await];
    hosts[0].declare("page", json!({})).await;
    // Each host's 300 keys of its own have 20 reads, and one has 15 on every host.
    for (at, host) in hosts.iter().enumerate() {
        for (round, part) in (0..20).flat_map(|round| (0..6).map(move |part| (round, part))) {
            let own: String = (0..50).map(|id| format!("&id={at}-{part}-{id}")).collect();
            let shared = if part == 0 && round < 15 { "&id=spread" } else { "" };
            host.call("GET", &format!("/v1/reactions/page?{}{shared}", &own[1..])).await.ok();
        }
    }
    for host in &hosts {
        assert_ne!(leader(host, "scope=host").await["key"], "page:spread");
        eventually("it leads", async || leader(host, "").await["key"] == "page:spread").await;
    }
    // Counts may have halved once.
    let count = leader(&hosts[0], "").await["count"].as_u64().unwrap();
    assert!((21..=45).contains(&count), "{count}");
}
