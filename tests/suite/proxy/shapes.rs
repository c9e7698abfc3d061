//! The usual shapes of a hot key, with no flags.

use thumbup_tests::{RedisServer, Resp, Trap, eventually, sleep_ms};

use super::fixture::{CONFIRMED, behind_a_link, start};

const VALUE_BYTES: usize = 2_000;

/// Repeats the commands until Redis sends under a tenth of the hot bytes that they read. `#` is a number below 20,
/// `%` another, and `?` one that is always new.
async fn is_spared(redis: &RedisServer, client: &mut Resp, commands: &str, hot_bytes: usize) {
    let (mut rng, mut direct) = (fastrand::Rng::with_seed(1), Resp::connect(redis.port).await);
    let mut next = || {
        let numbers = [("#", rng.u32(..20)), ("%", rng.u32(..20)), ("?", rng.u32(..))];
        numbers
            .iter()
            .fold(commands.to_owned(), |all, (mark, it)| all.replace(mark, &it.to_string()))
    };
    let sent = async || redis.info("total_net_output_bytes").await.parse::<usize>().unwrap();
    eventually(&format!("{commands} is spared"), async || {
        let before = sent().await;
        for _ in 0..500 {
            client.ask(&next()).await;
        }
        sent().await - before < 50 * hot_bytes
    })
    .await;
    for commands in std::iter::repeat_with(next).take(20) {
        assert_eq!(client.ask(&commands).await, direct.ask(&commands).await);
    }
}

#[tokio::test]
async fn redis_is_spared_nine_tenths_of_a_hot_keys_bytes() {
    let (redis, _proxy, mut client) = start("", &[]).await;
    let value = "x".repeat(VALUE_BYTES);
    client.ask(&format!("SET hot {value}; SET cold:1 a")).await;
    for field in 0..20 {
        client.ask(&format!("HSET hash {field} {field}{value}")).await;
    }
    for commands in [
        "MGET cold:? hot cold:1",
        "HGET hash #",
        "HMGET hash # % #",
        "HMGET hash # ?",
        "MULTI; GET hot; EXEC",
        // One field, since on a busy machine this slowest shape would spend a tenth on refreshing twenty.
        "MULTI; GET cold:?; HGET hash 7; LLEN hot; EXEC",
    ] {
        is_spared(&redis, &mut client, commands, VALUE_BYTES).await;
    }
    // Neither a cold key nor each field has its expiry asked for.
    assert!(redis.calls("pttl").await < 100, "{}", redis.calls("pttl").await);
}

#[tokio::test]
async fn a_key_is_hot_though_no_one_command_on_it_is() {
    let (redis, _proxy, mut client) = start("", &["--min-rate=200"]).await;
    // Each is read at most 100 times a second.
    let mut round = async || {
        for member in 0..20 {
            client.ask(&format!("ZSCORE board {member}")).await;
        }
        sleep_ms(10).await;
    };
    eventually("they are cached", async || {
        let before = redis.calls("zscore").await;
        round().await;
        redis.calls("zscore").await == before
    })
    .await;
}

#[tokio::test]
async fn a_read_in_two_parts_is_one_snapshot() {
    for (read, trapped) in [("MGET hot cold", "MGET"), ("MULTI; GET hot; GET cold; EXEC", "EXEC")] {
        let (redis, link, proxy) = behind_a_link("", &[CONFIRMED[0], "--never=cold"]).await;
        let mut client = proxy.client().await;
        redis.run::<()>("MSET hot 1 cold 1").await;
        eventually("the hot part is cached", async || {
            client.ask(read).await;
            proxy.metric("spared_bytes_total").await > 0.0
        })
        .await;
        link.set_trap(trapped, Trap::Hold);
        client.send(read).await;
        link.sprung().await;
        redis.run::<()>("MSET hot 2 cold 2").await;
        link.heal();
        assert!(client.hear(read.split(';').count()).await.ends_with("*2 $1 2 $1 2"), "{read}");
    }
}

#[tokio::test]
async fn a_cached_part_gives_no_right_to_the_whole() {
    let users = "user ann on >a ~hot &* +@all\nuser bob on >b ~* &* +@all -exec";
    let (redis, proxy, _) = start(users, &CONFIRMED).await;
    for (login, read) in [("ann a", "MGET hot other"), ("bob b", "MULTI; GET hot; EXEC")] {
        let mut both = [Resp::connect(redis.port).await, proxy.client().await];
        for commands in [&format!("AUTH {login}")[..]]
            .into_iter()
            .chain(["GET hot", "MGET hot hot", read].repeat(9))
        {
            assert_eq!(both[0].ask(commands).await, both[1].ask(commands).await);
        }
    }
}

#[tokio::test]
async fn a_key_that_expires_all_the_time_costs_redis_no_more() {
    let (redis, _proxy, mut client) = start("", &[]).await;
    let commands = async || redis.info("total_commands_processed").await.parse::<u64>().unwrap();
    let (before, mut sent) = (commands().await, 0);
    while sent < 10_000 {
        sent += 1;
        if client.ask("GET brief").await == "$-1" {
            client.ask("SET brief 1 PX 5").await;
            sent += 1;
        }
    }
    let ran = commands().await - before;
    assert!(ran < sent + sent / 100, "{ran} for {sent}");
}
