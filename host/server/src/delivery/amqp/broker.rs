//! Where the broker is, and connecting to it.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::ShortString;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Channel, ConnectionProperties, ConnectionStatus, DefaultConnectionBuilder};
use thumbup_backends::throttled_warning::ThrottledWarning;

use crate::settings::Events;

/// For connecting and declaring, and for a batch to be confirmed.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Two missed beats end a connection.
const HEARTBEAT_SECONDS: u16 = 10;
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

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

#[derive(Clone)]
pub(crate) struct Broker {
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    prefix: String,
}

impl Broker {
    /// It does not connect, so a host starts while the broker is down.
    pub(crate) fn from_settings(settings: &Events) -> anyhow::Result<Option<Self>> {
        let Some(url) = settings.amqp.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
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
            let pem = std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            ensure!(
                pem.contains("-BEGIN CERTIFICATE-"),
                "{} has no certificate in PEM",
                file.display()
            );
            tls.cert_chain = Some(pem);
        }
        Ok(Some(Self { uri, tls, prefix: settings.amqp_prefix.clone() }))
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

    /// Gives up on a broker that hangs, and says in any error which one it is.
    pub(super) async fn within_timeout<T>(
        &self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let outcome = tokio::time::timeout(TIMEOUT, work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("no answer within {TIMEOUT:?}")));
        let (host, port) = (&self.uri.authority.host, self.uri.authority.port);
        // The library's errors repeat their own causes.
        outcome.map_err(|error| anyhow!("RabbitMQ at {host}:{port}: {error}"))
    }
}

/// Runs `session` again whenever it ends.
pub(super) async fn keep_connected<F: Future<Output = anyhow::Result<()>>>(
    failing: &ThrottledWarning,
    mut session: impl FnMut() -> F,
) {
    loop {
        let cause =
            session().await.err().unwrap_or_else(|| anyhow!("the broker ended the subscription"));
        failing.report(&cause);
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
