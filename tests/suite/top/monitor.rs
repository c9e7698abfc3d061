//! `--format monitor`, on what real servers print.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use itertools::Itertools;
use redis::{FromRedisValue, Value};
use thumbup_tests::RedisServer;

use super::{Ran, top};

/// Each key as `key=reads/writes`.
fn uses(log: &str) -> String {
    monitor(log).each(|row| format!("{}/{}", row["reads"], row["writes"]))
}

fn monitor(log: &str) -> Ran {
    top("--format monitor -k 10000", log)
}

#[tokio::test]
async fn a_real_capture_is_counted_by_key_without_its_values() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let redis = RedisServer::start(&format!("unixsocket {}", socket.display())).await;
    let mut stream = TcpStream::connect(("127.0.0.1", redis.port)).unwrap();
    stream.write_all(b"MONITOR\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let first = lines.next().unwrap();

    let script = "redis.call('get', KEYS[1]) redis.call('set', KEYS[1], 'secret') redis.call('get', 'inner')";
    for command in [
        &["SET", "a", "secret \"with\" ] \\"][..],
        &["MSET", "a", "secret", "{a}b", "secret"],
        &["mget", "a", "q\" \\\n"],
        &["EVAL", script, "2", "script", "unused", "secret"],
        &["EVAL", script, "1", "script"],
        &["XREAD", "COUNT", "1", "STREAMS", "s1", "s2", "0", "0"],
        &["PING", "secret"],
    ] {
        redis.try_args::<()>(command).await.unwrap();
    }
    let mut local = redis::Client::open(format!("unix://{}", socket.display())).unwrap();
    redis::cmd("GET").arg(b"\xff\x00").exec(&mut local).unwrap();
    redis.run::<()>("ECHO end").await;
    let log = first + "\n" + &lines.take_while(|line| !line.contains("\"end\"")).join("\n");

    assert_eq!(
        uses(&log),
        "a=1/2 inner=2/0 script=0/2 q\" \\\n=1/0 s1=1/0 s2=1/0 unused=1/0 {a}b=0/1 \\xff\\0=1/0"
    );
    let ran = monitor(&format!(
        "{log}\n1.5 [0 [::1]:1] \"NEW\" \"secret\"\n1.5 [0 a] \"SET\" \"secret\nsecret\""
    ));
    assert_eq!(ran.json()["skipped"], 3);
    assert!(ran.err.contains("keys are not known: 1.5 [0 [::1]:1] \"NEW\"\n"), "{}", ran.err);
    assert!(!(ran.out + &ran.err).contains("secret"));
}

#[test]
fn a_script_counts_once_whether_its_line_comes_first_or_last() {
    let (call, script) =
        ("1.5 [0 lua] \"incr\" \"a\"\n", "1.5 [0 [::1]:1] \"EVALSHA\" \"f\" \"1\" \"a\"\n");
    assert_eq!(uses(&[script, call, call].concat().repeat(3)), "a=0/3");
    assert_eq!(uses(&[call, call, script].concat().repeat(3)), "a=0/3");
    assert_eq!(uses(&script.repeat(3)), "a=3/0");
}

#[tokio::test]
async fn slots_are_those_of_a_cluster() {
    let config = format!("cluster-enabled yes\ncluster-port {}", thumbup_tests::free_port());
    let redis = RedisServer::start(&config).await;
    for key in ["user:1", "{a}b", "x{}{a}", "x{{a}}", "x{a", "}a{b}"] {
        let slot: u16 = redis.run(&format!("CLUSTER KEYSLOT {key}")).await;
        assert_eq!(
            monitor(&format!("1.5 [0 a] \"GET\" \"{key}\"")).json()["keys"][0]["slot"],
            slot
        );
    }
}

/// Every command gets arguments of several shapes, and the server says which of them are keys.
#[tokio::test]
async fn every_commands_keys_are_where_the_server_finds_them() {
    const SHAPES: [&str; 8] = [
        "# # # # # # # # # # # #",
        "2 # # # # # #",
        "# 2 # # # #",
        "COUNT 1 STREAMS # # 0 0",
        "GROUP # # STREAMS # # 0 0",
        "# 0 0 1 km STORE #",
        "# 0 0 1 km STOREDIST #",
        "# STORE #",
    ];
    for redis in [RedisServer::start("").await, RedisServer::start_new("").await] {
        let (mut log, mut expected, mut serial) = (String::new(), Vec::new(), 0);
        let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
        for command in redis.run::<Vec<Vec<Value>>>("COMMAND").await {
            let name = String::from_redis_value_ref(&command[0]).unwrap().to_lowercase();
            let arity = i64::from_redis_value_ref(&command[1]).unwrap();
            let flags = Vec::<String>::from_redis_value_ref(&command[2]).unwrap();
            log += &format!("1.5 [0 a] \"{name}\"\n");
            // The server counts a shard's channel as a key.
            if name == "migrate" || flags.contains(&"pubsub".into()) {
                continue;
            }
            let is_movable = flags.contains(&"movablekeys".into());
            for shape in &SHAPES[..if is_movable { SHAPES.len() } else { 1 }] {
                let words = shape.split(' ').take(if arity > 0 { arity as usize - 1 } else { 99 });
                let mut fresh = || format!("{name}-{}", (serial += 1, serial).1);
                let words = words.map(|word| if word == "#" { fresh() } else { word.into() });
                let words = [name.clone()].into_iter().chain(words).collect_vec();
                let mut ask = redis::cmd("COMMAND");
                if let Ok(keys) =
                    ask.arg("GETKEYS").arg(&words).query::<Vec<String>>(&mut connection)
                {
                    log += &format!("1.5 [0 a] \"{}\"\n", words.join("\" \""));
                    let is_read = flags.contains(&"readonly".into());
                    expected.extend(keys.into_iter().map(|key| (key, is_read)));
                }
            }
        }
        let ran = monitor(&log);
        assert_eq!(ran.err, "");
        let rows = ran.json()["keys"].as_array().unwrap().clone();
        // The other words of the shapes recur.
        expected.retain(|(key, _)| key.contains('-'));
        assert!(expected.len() > 300);
        for row in rows.iter().filter(|row| row["key"].as_str().unwrap().contains('-')) {
            let at = expected.iter().position(|(key, _)| row["key"] == **key);
            let (_, is_read) =
                expected.swap_remove(at.unwrap_or_else(|| panic!("not a key: {row}")));
            assert!(!is_read || row["writes"] == 0, "{row}");
        }
        assert_eq!(expected, []);
    }
}
