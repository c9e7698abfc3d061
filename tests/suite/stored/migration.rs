//! When a migration runs, what refuses it, and what it leaves of the earlier hosts' power.

use std::fs::File;

use thumbup_tests::{Engine, eventually, sleep_ms};

use super::site::Site;
use super::*;
use crate::fault_plans::patched_binary;
use crate::security::documented;
use crate::starting::assert_says;

const SETUP: &str = "SELECT ack, redisName, draining, switches FROM thumbup_setup";

/// Shows what a running host of release 0.1.1 shows, until it is dropped.
async fn earlier_host(database: &Database) {
    match database {
        Database::Vitess(_) => panic!("no release has run on it"),
        Database::Sqlite(folder) => {
            let file = File::create(folder.path().join("thumbup.db-hosts")).unwrap();
            file.lock_shared().unwrap();
            std::future::pending().await
        }
        Database::Mysql(server) => {
            let mut connection = server.connect("thumbup").await;
            connection.query_drop("DO GET_LOCK('thumbup-host:thumbup', 0)").await.unwrap();
            std::future::pending().await
        }
        Database::Postgres(_) => loop {
            database.query("UPDATE thumbup_presence SET seen = now()").await;
            // As often as a host.
            sleep_ms(1_000).await;
        },
    }
}

/// Starts a host, and sees that it changes nothing while `signs` go on.
async fn waiting_host(back_ends: &[String], database: &Database, signs: impl Future) -> Host {
    let waiting = async {
        let (host, setup) = (Host::spawn(None, &host_args(back_ends)), database.query(SETUP).await);
        eventually("it says why", async || host.process.log().contains("`thumbup upgrade`")).await;
        // Longer than it watches.
        sleep_ms(2_500).await;
        assert_eq!(host.call("GET", "/healthz").await.status, 200);
        for path in ["/readyz", "/v1/posts/70"] {
            let reply = host.call("GET", path).await;
            assert!(reply.status == 503 && reply.text().contains("`thumbup upgrade`"), "{reply:?}");
        }
        assert_eq!(database.query(SETUP).await, setup);
        host
    };
    tokio::select! {
        biased;
        _ = signs => unreachable!(),
        host = waiting => host,
    }
}

#[tokio::test]
async fn a_host_waits_until_the_earlier_ones_have_stopped() {
    let engines = [Engine::Sqlite, Engine::Mysql, Engine::Postgres].map(async |engine| {
        let site = Site::load(engine, false).await;
        let mut host = waiting_host(&site.args, &site.database, earlier_host(&site.database)).await;
        host.wait().await;
        site.expect_whole(&host).await;
    });
    futures_util::future::join_all(engines).await;
}

#[tokio::test]
async fn a_host_waits_for_the_heartbeat_of_format_1_to_end_and_can_be_stopped() {
    let database = load_sqlite("format-1.sqlite");
    let beats = async {
        loop {
            database.query("UPDATE thumbup_pulse SET beats = beats + 1").await;
            // A host beats twice a second.
            sleep_ms(200).await;
        }
    };
    let mut host =
        waiting_host(&[format!("--database={}", database.url())], &database, beats).await;
    assert!(host.process.terminate().await.success());
}

#[tokio::test]
async fn upgrade_fences_off_an_earlier_host_and_lets_a_waiting_one_start() {
    let site = Site::load(Engine::Sqlite, true).await;
    let (redis, before) = (site.redis.as_ref().unwrap(), site.database.query(SETUP).await);
    let mut signs = std::pin::pin!(earlier_host(&site.database));
    let mut host = waiting_host(&site.args, &site.database, &mut signs).await;
    for command in ["check", "export", "sinks"] {
        assert_says(&run(command, &site.args).await, 2, &["run `thumbup upgrade`"]);
    }

    assert_says(&run("upgrade", &site.args).await, 0, &["is upgraded"]);
    host.wait().await;
    site.expect_whole(&host).await;
    assert_says(&run("upgrade", &site.args).await, 0, &["up to date already"]);

    // An earlier host commits only if the name is as it was, and journals only under Redis's bare id.
    assert_ne!(site.database.query(SETUP).await[0][1], before[0][1]);
    for partition in 0..16 {
        let recorded: String = redis.run(&format!("HGET thumb:{{{partition}}}:meta replid")).await;
        assert_ne!(recorded, redis.info("master_replid").await);
    }
}

#[tokio::test]
async fn an_interrupted_migration_goes_on() {
    let site = Site::load(Engine::Postgres, true).await;
    let lock = site.database.hold_up_flushes().await;
    let mut first = Host::spawn(None, &site.args);
    eventually("it drains", async || first.process.log().contains("which has 6 likes")).await;
    first.process.kill();
    drop(lock);
    assert_says(&run("check", &site.args).await, 2, &["run `thumbup upgrade`"]);

    // This one drains the journal, and then cannot record that.
    let (_folder, binary) =
        patched_binary("SET redisName = ?, draining = ", "SET redisName = ?, nosuch = ");
    let mut second = Host::spawn(Some(&binary), &site.args);
    eventually("it gives up", async || second.process.exit_status().is_some()).await;
    assert!(second.process.log().contains("the migration is unfinished"));

    site.expect_whole(&start_host(&site.args).await).await;
}

#[tokio::test]
async fn a_redis_that_returns_to_before_the_migration_repeats_nothing() {
    let mut site = Site::load(Engine::Sqlite, true).await;
    site.redis.as_ref().unwrap().run::<()>("SAVE").await;
    let host = start_host(&site.args).await;
    site.expect_whole(&host).await;
    site.redis.as_mut().unwrap().restart().await;
    host.wait_until_ready().await;
    assert!(host.unlike(9, 70).await && host.like(7, 70).await && host.like(6, 70).await);
    site.database.expect_rows(3).await;
    assert_eq!(site.database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await, 0);
}

#[tokio::test]
async fn a_redis_that_cannot_be_used_refuses_the_migration_and_switch_does_without_it() {
    let site = Site::load(Engine::Sqlite, true).await;
    let (redis, before) = (site.redis.as_ref().unwrap(), site.database.query(SETUP).await);
    assert_says(&run("upgrade", &site.args[..1]).await, 2, &["thumbup switch"]);
    redis.run::<()>("CONFIG SET maxmemory 1").await;
    assert_says(&run("upgrade", &site.args).await, 2, &["OOM"]);
    assert_eq!(site.database.query(SETUP).await, before);

    assert_says(&run("switch", [&site.args[0], "--discard-journal"]).await, 0, &["without Redis"]);
    assert_eq!(start_host(&site.args[..1]).await.read(70).await.ok()["like_count"], 3);
}

#[tokio::test]
async fn an_account_that_may_not_migrate_is_told_the_right_and_the_command() {
    let mut database = load_mysql("format-1.mysql.sql").await;
    let args = [format!("--database=mysql://thumbup@127.0.0.1:{}/thumbup", database.server().port)];
    for sql in ["CREATE USER thumbup", documented("GRANT SELECT")] {
        database.query(sql).await;
    }
    let before = database.query(SETUP).await;
    let advice = ["may not migrate", "CREATE, ALTER, DROP and INDEX", "`thumbup upgrade`"];
    assert_says(&run("serve", [&args[0], "--listen=127.0.0.1:0"]).await, 2, &advice);
    database.query("GRANT CREATE ON thumbup.* TO thumbup").await;
    assert_says(&run("upgrade", &args).await, 2, &advice);
    assert_eq!((database.query(SETUP).await, database.version().await), (before, 1));

    database.query(documented("GRANT CREATE")).await;
    assert_says(&run("upgrade", &args).await, 0, &["is upgraded"]);
    database.query("REVOKE CREATE, ALTER, DROP, INDEX ON thumbup.* FROM thumbup").await;
    assert_says(&run("upgrade", &args).await, 0, &["up to date already"]);
    assert!(!start_host(&args).await.like(7, 1).await);
}

#[tokio::test]
async fn a_role_that_may_not_migrate_is_told_so_on_postgres() {
    let site = Site::load(Engine::Postgres, false).await;
    site.database.query("REVOKE INSERT ON thumbup_migration FROM app").await;
    let before = site.database.query(SETUP).await;
    let advice = ["may not migrate", "thumbup_migration", "owner", "`thumbup upgrade`"];
    assert_says(&run("serve", site.args_with(&["--listen=127.0.0.1:0"])).await, 2, &advice);
    assert_eq!(site.database.query(SETUP).await, before);
}

#[tokio::test]
async fn a_copy_is_not_migrated_on_the_redis_of_the_originals_hosts_and_can_be_forked() {
    let site = Site::load(Engine::Sqlite, true).await;
    let redis = site.redis.as_ref().unwrap();
    let fleet =
        site.database.number("SELECT deployment + switches FROM thumbup_setup").await as u32;
    let reports = async {
        for time in 0.. {
            redis.run::<()>(&format!("ZADD thumb:{{0}}:hosts:{fleet:08x} {time} 1")).await;
            // As often as a host of release 0.1.1.
            sleep_ms(1_000).await;
        }
    };
    let keys = async || {
        redis
            .dump()
            .await
            .into_iter()
            .filter(|it| !it.0.contains(":hosts:"))
            .map(|it| it.0)
            .sorted()
            .collect_vec()
    };
    let on_copy = async {
        let before = keys().await;
        assert_says(&run("upgrade", &site.args).await, 2, &["switch --fork"]);
        let serve = site.args_with(&["--listen=127.0.0.1:0"]);
        assert_says(&run("serve", serve).await, 2, &["switch --fork"]);
        assert_says(&run("switch", site.args_with(&["--fork"])).await, 2, &["--redis-prefix"]);
        assert_eq!(site.database.version().await, 2);
        assert_says(&run("switch", [&site.args[0], "--fork"]).await, 0, &["without Redis"]);
        assert_eq!(keys().await, before);
    };
    tokio::select! {
        () = reports => unreachable!(),
        () = on_copy => {}
    }
}

#[tokio::test]
async fn of_two_copies_only_the_first_to_be_migrated_gets_the_redis() {
    let site = Site::load(Engine::Sqlite, true).await;
    let (copy, flag) = crate::copies::copy_of(&site.database).await;
    let on_copy = [&[flag], &site.args[1..]].concat();
    assert_says(&run("upgrade", &site.args).await, 0, &[]);
    assert_says(&run("upgrade", &on_copy).await, 2, &["switch --fork", "switch --restored"]);
    assert_eq!(copy.version().await, 2);

    assert_says(&run("switch", [&on_copy[..], &["--restored".into()]].concat()).await, 0, &[]);
    assert_says(&run("upgrade", &on_copy).await, 0, &[]);
    assert_says(&run("check", &site.args).await, 2, &["switch --fork"]);
}
