//! Opens a connection to a standalone Redis, a Sentinel's master or a Cluster.

use std::collections::HashMap;
use std::net::IpAddr;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, RedisResult, TlsCertificates, Value,
};

use crate::pem::{Pem, TlsFiles};
use crate::tls::{self, ClusterNode};
use crate::url::{Address, Login, RedisUrl, Topology};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection<ClusterNode>),
}

#[derive(Clone)]
pub struct Endpoint {
    pub(crate) url: RedisUrl,
    pub(crate) pem: Pem,
    sentinel_login: Login,
    /// For each reply on a connection to one node.
    timeout: Duration,
    /// A cluster's nodes, as the first of them last listed them.
    pub(crate) members: Arc<Mutex<Vec<Address>>>,
}

impl Endpoint {
    pub fn new(
        url: RedisUrl,
        tls: &TlsFiles,
        sentinel_login: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (pem, sentinel_login) =
            (tls.read(url.tls)?, sentinel_login.map(Login::parse).unwrap_or_default());
        Ok(Self { url, pem, sentinel_login, timeout: TIMEOUT, members: Arc::default() })
    }

    pub fn url(&self) -> &RedisUrl {
        &self.url
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn has_sentinels(&self) -> bool {
        matches!(self.url.topology, Topology::Sentinel(_))
    }

    pub(crate) async fn connect(&self) -> RedisResult<Connection> {
        let RedisUrl { nodes, login, db, .. } = &self.url;
        match &self.url.topology {
            Topology::Standalone if self.members().is_empty() => {
                let mut connection = self.open(&nodes[0], login, *db).await?;
                // Providers print a plain URL for a cluster too.
                match hello(&mut connection, "mode").await?.as_deref() {
                    Some("cluster") => self.open_cluster().await.map(Connection::Cluster),
                    _ => Ok(Connection::Single(connection)),
                }
            }
            Topology::Standalone | Topology::Cluster => {
                self.open_cluster().await.map(Connection::Cluster)
            }
            Topology::Sentinel(name) => Ok(Connection::Single(self.find_master(name).await?.1)),
        }
    }

    /// Any node of a cluster hears every message.
    pub(crate) async fn connect_subscriber(&self) -> RedisResult<PubSub> {
        let node = fastrand::choice(self.primaries().await?.into_keys()).expect("at least one");
        self.client(&node, &self.url.login, self.url.db)?.get_async_pubsub().await
    }

    /// Asks all Sentinels at once, so that a dead one delays nothing.
    pub(crate) async fn find_master(
        &self,
        name: &str,
    ) -> RedisResult<(Address, MultiplexedConnection)> {
        let attempts = self.url.nodes.iter().map(|node| Box::pin(self.open_master(node, name)));
        Ok(futures_util::future::select_ok(attempts).await?.0)
    }

    async fn open_master(
        &self,
        sentinel: &Address,
        name: &str,
    ) -> RedisResult<(Address, MultiplexedConnection)> {
        let mut sentinel = self.open(sentinel, &self.sentinel_login, 0).await?;
        let mut ask = redis::cmd("SENTINEL");
        let address: Option<Address> =
            ask.arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(&mut sentinel).await?;
        let address =
            address.ok_or((ErrorKind::Client, "Sentinel knows no master of that name"))?;
        let mut master = self.open(&address, &self.url.login, self.url.db).await?;
        let is_master = match hello(&mut master, "role").await? {
            Some(role) => role == "master",
            None => {
                let info = redis::cmd("INFO").arg("replication").clone();
                info.query_async::<String>(&mut master).await?.contains("role:master")
            }
        };
        if !is_master {
            return Err((ErrorKind::Client, "Sentinel's master is a replica").into());
        }
        Ok((address, master))
    }

    pub(crate) async fn open(
        &self,
        node: &Address,
        login: &Login,
        db: i64,
    ) -> RedisResult<MultiplexedConnection> {
        let node = self.client(node, login, db)?.get_connection_info().clone();
        tls::open(node, &self.config(), &self.names()).await
    }

    pub(crate) fn config(&self) -> AsyncConnectionConfig {
        AsyncConnectionConfig::new()
            .set_connection_timeout(Some(2 * self.timeout))
            .set_response_timeout(Some(self.timeout))
    }

    /// The names in the URL that a cluster's certificate may have. A Sentinel's name says nothing
    /// about its master.
    pub(crate) fn names(&self) -> Vec<&str> {
        let hosts = self.url.nodes.iter().map(|(host, _)| host.as_str());
        hosts.filter(|host| !self.has_sentinels() && host.parse::<IpAddr>().is_err()).collect()
    }

    pub(crate) fn client(&self, node: &Address, login: &Login, db: i64) -> RedisResult<Client> {
        let info = self.info(node, login, db)?;
        match self.certificates() {
            Some(certificates) => Client::build_with_tls(info, certificates),
            None => Client::open(info),
        }
    }

    async fn open_cluster(&self) -> RedisResult<ClusterConnection<ClusterNode>> {
        let RedisUrl { login, db, .. } = &self.url;
        let nodes = self.seeds().into_iter().map(|node| self.info(&node, login, *db));
        let mut builder = ClusterClient::builder(nodes.collect::<RedisResult<Vec<_>>>()?)
            .username(ClusterNode::user(&self.names(), login.user.as_deref()))
            .tcp_settings(TcpSettings::default().set_nodelay(true))
            .connection_timeout(TIMEOUT)
            // Enough to follow a moving slot; the default waits over a second each time.
            .retries(4)
            .min_retry_wait(5)
            .max_retry_wait(50)
            .response_timeout(TIMEOUT - Duration::from_millis(100));
        if let Some(certificates) = self.certificates() {
            builder = builder.certs(certificates);
        }
        builder.build()?.get_async_generic_connection().await
    }

    fn info(&self, node: &Address, login: &Login, db: i64) -> RedisResult<ConnectionInfo> {
        let (host, port) = node.clone();
        let address = if host.starts_with('/') {
            ConnectionAddr::Unix(host.into())
        } else if self.url.tls {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        } else {
            ConnectionAddr::Tcp(host, port)
        };
        let settings = tls::settings(login.user.as_deref(), login.password.as_deref(), db);
        let tcp = TcpSettings::default().set_nodelay(true);
        Ok(address.into_connection_info()?.set_redis_settings(settings).set_tcp_settings(tcp))
    }

    fn certificates(&self) -> Option<TlsCertificates> {
        let Pem { ca, client } = self.pem.clone();
        let client_tls =
            client.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        (ca.is_some() || client_tls.is_some())
            .then_some(TlsCertificates { client_tls, root_cert: ca })
    }
}

/// One field of `HELLO`, which no ACL can forbid. `None` from a server that lacks either.
pub(crate) async fn hello(
    connection: &mut MultiplexedConnection,
    field: &str,
) -> RedisResult<Option<String>> {
    match redis::cmd("HELLO").query_async::<HashMap<String, Value>>(connection).await {
        Ok(mut fields) => Ok(fields.remove(field).and_then(|v| redis::from_redis_value(v).ok())),
        Err(error) if error.code().is_some_and(|code| code != "NOAUTH") => Ok(None),
        Err(error) => Err(error),
    }
}
