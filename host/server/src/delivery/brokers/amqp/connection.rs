//! Where the broker is, and connecting to it.

use anyhow::{anyhow, ensure};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::ShortString;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Channel, ConnectionProperties, ConnectionStatus, DefaultConnectionBuilder};

use crate::delivery::brokers::broker::{read_certificates, within_timeout};
use crate::settings::Events;

/// Two missed beats end a connection.
const HEARTBEAT_SECONDS: u16 = 10;

/// A connection and its only channel. Dropping it asks the broker to close it.
pub(super) struct Link {
    pub(super) channel: Channel,
    status: ConnectionStatus,
}

impl Link {
    /// A broker that is short of memory or disk stops reading from those who publish. It would not read a
    /// request to close either, so such a link must be kept. Heartbeats end it if the broker dies.
    pub(super) fn is_blocked(&self) -> bool {
        self.status.connected() && self.status.blocked()
    }
}

pub(crate) struct RabbitMq {
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    prefix: String,
}

impl RabbitMq {
    pub(crate) fn new(url: &str, settings: &Events) -> anyhow::Result<Self> {
        let form = "amqp://user:password@host:5672/vhost, or amqps for TLS";
        let mut uri: AMQPUri = url.parse().map_err(|_| anyhow!("--amqp must be {form}"))?;
        // By the specification a final slash names the empty virtual host, which RabbitMQ cannot have.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        let mut tls = OwnedTLSConfig::default();
        if let Some(file) = &settings.amqp_ca {
            ensure!(uri.scheme == AMQPScheme::AMQPS, "--amqp-ca needs an amqps URL");
            tls.cert_chain = Some(read_certificates(file)?);
        }
        Ok(Self { uri, tls, prefix: settings.amqp_prefix.clone() })
    }

    /// Of an exchange or a queue.
    pub(super) fn name(&self, name: &str) -> ShortString {
        format!("{}.{name}", self.prefix).into()
    }

    pub(super) async fn connect(&self, purpose: &str) -> lapin::Result<Link> {
        let properties = ConnectionProperties::default()
            .with_connection_name(format!("thumbup {purpose}").into());
        let builder = DefaultConnectionBuilder::new()?.with_uri(self.uri.clone());
        let builder = builder.with_properties(properties).with_tls_config(self.tls.clone());
        let connection = builder.connect().await?;
        Ok(Link {
            channel: connection.create_channel().await?,
            status: connection.status().clone(),
        })
    }

    /// Says in any error which broker it is.
    pub(super) async fn within_timeout<T>(
        &self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let outcome = within_timeout(work).await;
        let (host, port) = (&self.uri.authority.host, self.uri.authority.port);
        // The library's errors repeat their own causes.
        outcome.map_err(|error| anyhow!("RabbitMQ at {host}:{port}: {error}"))
    }
}
