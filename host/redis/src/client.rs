//! One shared connection to Redis, which has deadlines and finds its way back after a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, Stream, stream};
use parking_lot::Mutex;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{Cmd, FromRedisValue, RedisError, RedisResult, ToRedisArgs, Value};
use tokio::time::timeout;

use crate::connect::{Connection, Endpoint, TIMEOUT};
use crate::error::{Error, Result};

/// Calls fail at once for this long after a failed attempt to connect.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// Keeps a cluster that is merely slow from getting new connections all the time.
const RENEWAL_PAUSE: Duration = Duration::from_secs(1);

/// A Lua script, given as the files that make it up.
pub struct Script {
    source: String,
    sha: String,
}

impl Script {
    pub fn new(files: &[&str]) -> Self {
        let source = files.concat();
        Self { sha: redis::Script::new(&source).get_hash().into(), source }
    }

    /// A script that is given `replid`, and is refused by a replica. See [`Redis::shows_replid`].
    pub fn with_replid(files: &[&str]) -> Self {
        Self::new(&[include_str!("prelude.lua"), &files.concat()])
    }
}

/// An attempt to connect. Callers share it, and it goes on when one of them gives up.
type Attempt = Shared<BoxFuture<'static, Result<Connection, (Error, Instant)>>>;

#[derive(Clone)]
pub struct Redis {
    pub(crate) endpoint: Arc<Endpoint>,
    attempt: Arc<Mutex<Option<Attempt>>>,
    is_cluster: Arc<AtomicBool>,
    is_renewing: Arc<AtomicBool>,
}

impl Redis {
    /// Connects at the first call.
    pub fn new(endpoint: Endpoint) -> Self {
        let (attempt, is_cluster, is_renewing) = Default::default();
        Self { endpoint: Arc::new(endpoint), attempt, is_cluster, is_renewing }
    }

    /// Runs a script on the node that has its keys, of which there must be at least one.
    pub async fn eval<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: &[String],
        args: impl ToRedisArgs,
    ) -> Result<T> {
        let command = |name: &str, script: &str| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(keys.len()).arg(keys).arg(&args);
            command
        };
        let reply = match self.send(&keys[0], command("EVALSHA", &script.sha)).await? {
            // EVAL also caches the script, on just the node that lacks it.
            Err(error) if error.code() == Some("NOSCRIPT") => {
                self.send(&keys[0], command("EVAL", &script.source)).await?
            }
            reply => reply,
        };
        decode(reply)
    }

    /// Runs a command on the node that has `key`.
    pub async fn query<T: FromRedisValue>(&self, key: &str, command: Cmd) -> Result<T> {
        decode(self.send(key, command).await?)
    }

    pub async fn ping(&self, key: &str) -> Result<()> {
        self.query(key, redis::cmd("PING")).await
    }

    pub fn scan_hashes(&self, pattern: String) -> impl Stream<Item = Result<Vec<String>>> {
        self.scan(pattern, Some("hash"))
    }

    /// Pages of the keys that match. On a cluster, only from the node of the pattern's hash tag.
    pub fn scan(
        &self,
        pattern: String,
        of_type: Option<&'static str>,
    ) -> impl Stream<Item = Result<Vec<String>>> {
        stream::try_unfold(Some(0), move |cursor: Option<u64>| {
            let pattern = pattern.clone();
            async move {
                let Some(cursor) = cursor else { return Ok(None) };
                let mut scan = redis::cmd("SCAN");
                scan.arg((cursor, "MATCH", &pattern, "COUNT", 500, of_type.map(|it| ("TYPE", it))));
                let (next, keys): (u64, Vec<Vec<u8>>) = self.query(&pattern, scan).await?;
                let keys = keys.into_iter().filter_map(|key| String::from_utf8(key).ok()).collect();
                Ok(Some((keys, (next != 0).then_some(next))))
            }
        })
    }

    /// Known once a call has succeeded, since a plain URL may lead to a cluster.
    pub fn is_cluster(&self) -> bool {
        self.is_cluster.load(Relaxed)
    }

    /// Makes the next call connect afresh, and so ask Sentinel again.
    pub fn reconnect(&self) {
        self.attempt.lock().take();
    }

    async fn send(&self, key: &str, command: Cmd) -> Result<RedisResult<Value>> {
        let attempt = self.attempt();
        let connection = timeout(TIMEOUT, attempt.clone())
            .await
            .map_err(|_| Error::new("connecting timed out"))?
            .map_err(|(error, _)| error)?;
        match connection {
            Connection::Single(mut connection) => {
                let reply = command.query_async(&mut connection).await;
                if reply.as_ref().is_err_and(needs_new_connection) {
                    self.forget(&attempt);
                }
                Ok(reply)
            }
            // The cluster client replaces connections that break.
            Connection::Cluster(mut connection) => {
                let route = Route::with_key(key, SlotAddr::Master);
                let node = RoutingInfo::SingleNode(SingleNodeRoutingInfo::SpecificNode(route));
                match timeout(TIMEOUT, connection.route_command(command, node)).await {
                    Ok(reply) if !reply.as_ref().is_err_and(RedisError::is_timeout) => {
                        Ok(reply.and_then(Value::extract_error))
                    }
                    _ => {
                        self.renew(attempt);
                        Err(Error::new("timed out"))
                    }
                }
            }
        }
    }

    fn attempt(&self) -> Attempt {
        let mut current = self.attempt.lock();
        current.take_if(|attempt| {
            matches!(attempt.peek(), Some(Err((_, at))) if at.elapsed() >= RECONNECT_PAUSE)
        });
        let connect = || {
            let (endpoint, is_cluster) = (self.endpoint.clone(), self.is_cluster.clone());
            let connect = async move {
                let connection = match endpoint.connect().await {
                    Ok(connection) => connection,
                    Err(error) => return Err(endpoint.explain(error).await),
                };
                is_cluster.store(matches!(connection, Connection::Cluster(_)), Relaxed);
                RedisResult::Ok(connection)
            };
            connect.map(|result| result.map_err(|error| (Error::new(error), Instant::now())))
        };
        current.get_or_insert_with(|| connect().boxed().shared()).clone()
    }

    /// The cluster client reads the slots again only if a node redirects or hangs up, and a silent one does
    /// neither. So a new client is made. The old one serves the other nodes' keys until that is ready.
    fn renew(&self, old: Attempt) {
        if self.is_renewing.swap(true, Relaxed) {
            return;
        }
        let redis = self.clone();
        tokio::spawn(async move {
            if let Ok(connection) = redis.endpoint.connect().await {
                let mut current = redis.attempt.lock();
                if current.as_ref().is_some_and(|it| it.ptr_eq(&old)) {
                    *current = Some(std::future::ready(Ok(connection)).boxed().shared());
                }
            }
            tokio::time::sleep(RENEWAL_PAUSE).await;
            redis.is_renewing.store(false, Relaxed);
        });
    }

    fn forget(&self, failed: &Attempt) {
        self.attempt.lock().take_if(|current| current.ptr_eq(failed));
    }
}

fn needs_new_connection(error: &RedisError) -> bool {
    // Redis 6 wraps the error of a script's command in one of its own.
    matches!(error.code(), None | Some("READONLY" | "NOAUTH"))
        || error.detail().is_some_and(|detail| detail.contains("-READONLY"))
}

fn decode<T: FromRedisValue>(reply: RedisResult<Value>) -> Result<T> {
    match reply {
        Ok(value) => T::from_redis_value(value).map_err(Error::new),
        Err(error) => Err(error.into()),
    }
}
