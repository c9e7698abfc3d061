//! A Redis behind a proxy in which every read is hot.

use thumbup_tests::{Proxy, RedisProxy, RedisServer, Resp, eventually};

/// Nothing expires during a test, so only an invalidation can make a change show.
pub const FOR_GOOD: [&str; 2] = ["--min-rate=0", "--max-stale=1h"];
/// The default mode, in which Redis confirms each hit.
pub const CONFIRMED: [&str; 1] = ["--min-rate=0"];
pub const NO_TRACKING: &str = "user default on nopass ~* &* +@all -client|tracking";

pub async fn start(config: &str, flags: &[&str]) -> (RedisServer, RedisProxy, Resp) {
    let redis = RedisServer::start(config).await;
    let proxy = RedisProxy::start(&redis.url(), flags).await;
    let client = proxy.client().await;
    (redis, proxy, client)
}

pub async fn behind_a_link(config: &str, flags: &[&str]) -> (RedisServer, Proxy, RedisProxy) {
    let redis = RedisServer::start(config).await;
    let link = Proxy::start(redis.port).await;
    let proxy = RedisProxy::start(&format!("127.0.0.1:{}", link.port), flags).await;
    (redis, link, proxy)
}

/// Reads until Redis is no longer asked, and gives the reply.
pub async fn cached(redis: &RedisServer, client: &mut Resp, read: &str) -> String {
    let (name, mut reply) = (read.split(' ').next().unwrap().to_lowercase(), String::new());
    eventually(&format!("{read} is cached"), async || {
        client.ask(read).await;
        let before = redis.calls(&name).await;
        reply = client.ask(read).await;
        redis.calls(&name).await == before
    })
    .await;
    reply
}

pub async fn shows(client: &mut Resp, read: &str, reply: &str) {
    eventually(&format!("{read} gives {reply}"), async || client.ask(read).await == reply).await;
}
