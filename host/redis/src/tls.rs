//! TLS to the nodes of a cluster that announces IP addresses, while its certificate has only the
//! name in the URL. Such a node is dialled by its address and verified against that name.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use futures_util::FutureExt;
use parking_lot::Mutex;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::Connect;
use redis::io::AsyncDNSResolver;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    Pipeline, RedisConnectionInfo, RedisError, RedisFuture, RedisResult, Value,
};

/// Accepts a certificate for one of `names` if the node is known only by its IP address, and
/// always one for the node itself.
pub(crate) async fn open(
    node: ConnectionInfo,
    config: &AsyncConnectionConfig,
    names: &[&str],
) -> RedisResult<MultiplexedConnection> {
    let open = async |node, config: &_| {
        Client::open(node)?.get_multiplexed_async_connection_with_config(config).await
    };
    if let ConnectionAddr::TcpTls { host, .. } = node.addr()
        && let Ok(ip) = host.parse()
    {
        let config = config.clone().set_dns_resolver(Resolved(ip));
        for &name in names {
            let mut address = node.addr().clone();
            if let ConnectionAddr::TcpTls { host, .. } = &mut address {
                *host = name.into();
            }
            match open(node.clone().set_addr(address), &config).await {
                Err(error) if is_about_certificate(&error) => {}
                outcome => return outcome,
            }
        }
    }
    open(node, config).await
}

pub fn is_about_certificate(error: &RedisError) -> bool {
    error.to_string().to_lowercase().contains("certificate")
}

/// Gives one address for every name.
struct Resolved(IpAddr);

impl AsyncDNSResolver for Resolved {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _name: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        let address = std::iter::once(SocketAddr::new(self.0, port));
        async move { Ok(Box::new(address) as Box<_>) }.boxed()
    }
}

/// The cluster client's connection to one node. The library's own `node_address_map` is fixed at
/// the start, so it would miss a node that joins later.
#[derive(Clone)]
pub(crate) struct ClusterNode(MultiplexedConnection);

impl ClusterNode {
    /// The user to give to the cluster client. It hands [`Connect`] nothing of ours but the login,
    /// so the names travel in front of the user, and are taken off before Redis sees it.
    pub(crate) fn user(names: &[&str], user: Option<&str>) -> String {
        format!("{}/{}", names.join(","), user.unwrap_or_default())
    }
}

impl Connect for ClusterNode {
    fn connect_with_config<'a, T>(node: T, config: AsyncConnectionConfig) -> RedisFuture<'a, Self>
    where
        T: IntoConnectionInfo + Send + 'a,
    {
        static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let connect = async move {
            let node = node.into_connection_info()?;
            let given = node.redis_settings().clone();
            let (names, user) =
                given.username().and_then(|text| text.split_once('/')).unwrap_or_default();
            let user = Some(user).filter(|user| !user.is_empty());
            let settings = settings(user, given.password(), given.db());
            let names: Vec<_> = names.split_terminator(',').collect();
            let address = node.addr().to_string();
            let opened = open(node.set_redis_settings(settings), &config, &names).await;
            // Of a node that it was told about, the library says only "No connections found".
            if let Err(error) = &opened
                && is_about_certificate(error)
                && address.rsplit_once(':').is_some_and(|(host, _)| !names.contains(&host))
                && WARNED.lock().insert(address.clone())
            {
                tracing::warn!("cannot trust a node of the Redis cluster: {address}: {error}");
            }
            opened.map(Self)
        };
        connect.boxed()
    }
}

impl ConnectionLike for ClusterNode {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.0.req_packed_command(command)
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.0.req_packed_commands(pipeline, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.0.get_db()
    }
}

pub(crate) fn settings(user: Option<&str>, password: Option<&str>, db: i64) -> RedisConnectionInfo {
    let mut settings = RedisConnectionInfo::default().set_db(db).set_skip_set_lib_name();
    if let Some(user) = user {
        settings = settings.set_username(user);
    }
    if let Some(password) = password {
        settings = settings.set_password(password);
    }
    settings
}
