//! The announcements that wait to be sent through a broker, each with its time in Unix ms.

use thumbup_backends::clock::unix_ms;
use tokio::sync::{Mutex, mpsc};

const MAX_QUEUED: usize = 256;
/// By then L1 has refreshed itself, and a count that arrived would only put it back in time.
pub(super) const MAX_AGE_MS: i64 = 1_000;

pub(super) fn is_fresh(sent_ms: i64) -> bool {
    unix_ms().saturating_sub(sent_ms) < MAX_AGE_MS
}

pub(crate) struct Outbox {
    sender: mpsc::Sender<(i64, String)>,
    queued: Mutex<mpsc::Receiver<(i64, String)>>,
}

impl Outbox {
    pub(super) fn new() -> Self {
        let (sender, queued) = mpsc::channel(MAX_QUEUED);
        Self { sender, queued: queued.into() }
    }

    /// Drops the message if the outbox is full.
    pub(super) fn push(&self, message: String) {
        let _ = self.sender.try_send((unix_ms(), message));
    }

    /// Waits for a fresh announcement, and gives up to `limit`. Cancelling it loses none.
    pub(super) async fn take(&self, limit: usize) -> Vec<(i64, String)> {
        let (mut queued, mut taken) = (self.queued.lock().await, Vec::new());
        while taken.is_empty() {
            queued.recv_many(&mut taken, limit).await;
            taken.retain(|(sent_ms, _)| is_fresh(*sent_ms));
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn an_announcement_that_has_waited_for_a_second_is_not_sent() {
        let outbox = Outbox::new();
        outbox.sender.try_send((unix_ms() - MAX_AGE_MS, "old".into())).unwrap();
        assert!(outbox.take(1).now_or_never().is_none());
        outbox.push("new".into());
        assert_eq!(outbox.take(1).await[0].1, "new");
    }
}
