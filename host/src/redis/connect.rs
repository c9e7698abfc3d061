//! Opens a connection to a standalone Redis, a Sentinel's master or a Cluster.

use std::time::Duration;

use redis::aio::{MultiplexedConnection, PubSub};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisResult, TlsCertificates,
};

use super::TIMEOUT;
use super::url::{Login, RedisUrl, Topology};

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(super) url: RedisUrl,
    ca_pem: Option<Vec<u8>>,
    sentinel_login: Login,
}

impl Endpoint {
    pub(crate) fn new(
        url: RedisUrl,
        ca_pem: Option<Vec<u8>>,
        sentinel_login: Option<&str>,
    ) -> Self {
        Self { url, ca_pem, sentinel_login: sentinel_login.map(Login::parse).unwrap_or_default() }
    }

    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        let RedisUrl { nodes, login, db, .. } = &self.url;
        match &self.url.topology {
            Topology::Standalone => self.open(&nodes[0], login, *db).await.map(Connection::Single),
            Topology::Cluster => self.open_cluster().await.map(Connection::Cluster),
            Topology::Sentinel(name) => Ok(Connection::Single(self.find_master(name).await?.1)),
        }
    }

    /// Any node of a cluster hears every message.
    pub(super) async fn connect_subscriber(&self) -> RedisResult<PubSub> {
        let RedisUrl { nodes, login, db, .. } = &self.url;
        let node = match &self.url.topology {
            Topology::Sentinel(name) => self.find_master(name).await?.0,
            Topology::Standalone | Topology::Cluster => {
                nodes[fastrand::usize(..nodes.len())].clone()
            }
        };
        self.client(&node, login, *db)?.get_async_pubsub().await
    }

    /// Asks all Sentinels at once, so that a dead one delays nothing.
    pub(super) async fn find_master(
        &self,
        name: &str,
    ) -> RedisResult<((String, u16), MultiplexedConnection)> {
        let attempts = self.url.nodes.iter().map(|node| Box::pin(self.open_master(node, name)));
        Ok(futures_util::future::select_ok(attempts).await?.0)
    }

    async fn open_master(
        &self,
        sentinel: &(String, u16),
        name: &str,
    ) -> RedisResult<((String, u16), MultiplexedConnection)> {
        let mut sentinel = self.open(sentinel, &self.sentinel_login, 0).await?;
        let mut ask = redis::cmd("SENTINEL");
        let address: Option<(String, u16)> =
            ask.arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(&mut sentinel).await?;
        let address =
            address.ok_or((ErrorKind::Client, "Sentinel knows no master of that name"))?;
        let mut master = self.open(&address, &self.url.login, self.url.db).await?;
        let info: String = redis::cmd("INFO").arg("replication").query_async(&mut master).await?;
        if !info.contains("role:master") {
            return Err((ErrorKind::Client, "Sentinel's master is a replica").into());
        }
        Ok((address, master))
    }

    pub(super) async fn open(
        &self,
        node: &(String, u16),
        login: &Login,
        db: i64,
    ) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(2 * TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        self.client(node, login, db)?.get_multiplexed_async_connection_with_config(&config).await
    }

    pub(super) fn client(
        &self,
        node: &(String, u16),
        login: &Login,
        db: i64,
    ) -> RedisResult<Client> {
        let info = self.info(node, login, db)?;
        match self.certificates() {
            Some(certificates) => Client::build_with_tls(info, certificates),
            None => Client::open(info),
        }
    }

    async fn open_cluster(&self) -> RedisResult<ClusterConnection> {
        let nodes = self.url.nodes.iter().map(|node| self.info(node, &self.url.login, 0));
        let mut builder = ClusterClient::builder(nodes.collect::<RedisResult<Vec<_>>>()?)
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
        builder.build()?.get_async_connection().await
    }

    fn info(&self, node: &(String, u16), login: &Login, db: i64) -> RedisResult<ConnectionInfo> {
        let (host, port) = node.clone();
        let address = if self.url.tls {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        } else {
            ConnectionAddr::Tcp(host, port)
        };
        let mut settings = RedisConnectionInfo::default().set_db(db).set_skip_set_lib_name();
        if let Some(user) = &login.user {
            settings = settings.set_username(user);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let tcp = TcpSettings::default().set_nodelay(true);
        Ok(address.into_connection_info()?.set_redis_settings(settings).set_tcp_settings(tcp))
    }

    fn certificates(&self) -> Option<TlsCertificates> {
        Some(TlsCertificates { client_tls: None, root_cert: Some(self.ca_pem.clone()?) })
    }
}
