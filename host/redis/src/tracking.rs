//! A connection with `CLIENT TRACKING`: Redis tells it once when a key that it has read changes.

use std::convert::Infallible;

use redis::aio::MultiplexedConnection;
use redis::{ProtocolVersion, PushInfo, PushKind, RedisResult, Value};

use crate::connect::Endpoint;
use crate::tls;
use crate::url::Address;

pub enum Invalidation<'a> {
    Key(&'a [u8]),
    /// A database was flushed.
    Everything,
    /// No more will come.
    Disconnected,
}

impl Endpoint {
    /// `hear` is called before any later reply on the connection is handed over.
    pub async fn track(
        &self,
        node: &Address,
        hear: impl Fn(Invalidation<'_>) + Send + Sync + 'static,
    ) -> RedisResult<MultiplexedConnection> {
        let on_push = move |push: PushInfo| {
            match (push.kind, &push.data[..]) {
                (PushKind::Invalidate, [Value::Array(keys)]) => {
                    for key in keys {
                        hear(match key {
                            Value::BulkString(key) => Invalidation::Key(key),
                            _ => Invalidation::Everything,
                        });
                    }
                }
                (PushKind::Invalidate, _) => hear(Invalidation::Everything),
                (PushKind::Disconnection, _) => hear(Invalidation::Disconnected),
                _ => {}
            }
            Ok::<(), Infallible>(())
        };
        let node = self.client(node, &self.url.login, 0)?.get_connection_info().clone();
        let settings = node.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let (node, config) = (node.set_redis_settings(settings), self.config());
        let mut connection =
            tls::open(node, &config.set_push_sender(on_push), &self.names()).await?;
        redis::cmd("CLIENT").arg("TRACKING").arg("ON").exec_async(&mut connection).await?;
        Ok(connection)
    }
}
