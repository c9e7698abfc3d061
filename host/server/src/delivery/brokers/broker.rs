//! What a host asks of a broker.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::future::BoxFuture;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_redis::pem;

use super::outbox::Outbox;
use crate::delivery::events::Feed;

/// For connecting and declaring, and for a batch to be confirmed.
const TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// The header or property with the time of an announcement.
pub(super) const SENT: &str = "sent-ms";

/// It ends when its connection does, and is then [begun again](keep_connected).
pub(super) type Session<'a> = BoxFuture<'a, anyhow::Result<()>>;
/// Takes an announcement, after the time at which it was sent.
pub(super) type Hear<'a> = &'a (dyn Fn(i64, &[u8]) + Sync);
/// Says whether the message could be read. After an error it must come again.
pub(super) type Take<'a> = &'a (dyn Fn(&[u8]) -> BoxFuture<'static, anyhow::Result<bool>> + Sync);

pub(crate) trait Broker: Send + Sync {
    /// Sends to every host that [listens](Self::listen) to the `fleet`.
    fn announce<'a>(&'a self, fleet: &'a str, outbox: &'a Outbox) -> Session<'a>;

    fn listen<'a>(&'a self, fleet: &'a str, hear: Hear<'a>) -> Session<'a>;

    /// At least one host takes each message in the queue of edits.
    fn follow_edits<'a>(&'a self, take: Take<'a>) -> Session<'a>;

    /// Never ends.
    fn serve_sink(self: Arc<Self>, feed: Arc<Feed>) -> BoxFuture<'static, ()>;
}

/// Runs `session` again whenever it ends.
pub(super) async fn keep_connected<F: Future<Output = anyhow::Result<()>>>(
    failing: &ThrottledWarning,
    mut session: impl FnMut() -> F,
) {
    loop {
        let cause =
            session().await.err().unwrap_or_else(|| anyhow!("the broker ended the subscription"));
        failing.report(&format_args!("{cause:#}"));
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

/// Gives up on a broker that hangs.
pub(super) async fn within_timeout<T>(
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let outcome = tokio::time::timeout(TIMEOUT, work).await;
    outcome.unwrap_or_else(|_| Err(anyhow!("no answer within {TIMEOUT:?}")))
}

/// The text of a PEM file that has at least one certificate.
pub(super) fn read_certificates(file: &Path) -> anyhow::Result<String> {
    let text = pem::read(file)?;
    let name = || file.display().to_string();
    pem::certificates(&text).with_context(name)?;
    String::from_utf8(text).with_context(name)
}
