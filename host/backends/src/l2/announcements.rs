//! What hosts tell each other. A message only makes a change show sooner, so any may be lost.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use thumbup_redis::Redis;
use thumbup_store::{Counts, Target};

use crate::error::Result;
use crate::key_names::KeyNames;
use crate::throttled_warning::ThrottledWarning;

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Far longer than a message takes.
const CROSSING: Duration = Duration::from_secs(1);

/// Names this process in its messages.
static ORIGIN: LazyLock<u32> = LazyLock::new(|| fastrand::u32(..));

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Announcement {
    /// Each as [`Counts`] displays.
    Counts(Vec<(Target, String)>),
    /// Created, changed, deleted or purged.
    Edited(Vec<Target>),
    /// The change log has grown.
    Log,
}

impl Announcement {
    pub fn counts<'a>(all: impl IntoIterator<Item = &'a (Target, Counts)>) -> Self {
        Self::Counts(
            all.into_iter().map(|(target, counts)| (target.clone(), counts.to_string())).collect(),
        )
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(&(*ORIGIN, self)).expect("plain data")
    }
}

/// Picks out the messages that this host must act on.
#[derive(Default)]
pub struct Receiver {
    others_counted: Mutex<Option<Instant>>,
}

impl Receiver {
    pub fn decode(&self, message: &[u8]) -> Option<Announcement> {
        // A later release may send what this one does not know.
        let (origin, news) = serde_json::from_slice::<(u32, Announcement)>(message).ok()?;
        let (is_counts, mut others_counted) =
            (matches!(news, Announcement::Counts(_)), self.others_counted.lock());
        if origin != *ORIGIN {
            *others_counted = is_counts.then(Instant::now).or(*others_counted);
            return Some(news);
        }
        // Another host's older count may have arrived after this host applied its own.
        (is_counts && others_counted.is_some_and(|at| at.elapsed() < CROSSING)).then_some(news)
    }
}

pub struct Channel {
    redis: Redis,
    name: String,
}

impl Channel {
    /// Channels are shared by all of a Redis's numbered databases, hence the deployment.
    pub(super) fn new(redis: Redis, keys: &KeyNames, deployment: &str) -> Self {
        let name = keys.channel(format_args!("events:{deployment}"));
        Self { redis, name }
    }

    /// The arguments for `PUBLISH`.
    pub(super) fn address(&self, news: &Announcement) -> (&str, String) {
        (&self.name, news.encode())
    }

    /// Warns if scripts may not publish, since they go on in silence. Hosts ignore the message.
    pub(super) async fn check_rights(&self, key: &str) -> anyhow::Result<()> {
        if let Some(refusal) = self.redis.refusal(key, &["PUBLISH", &self.name, ""]).await? {
            tracing::warn!(
                "Redis forbids PUBLISH on {}, so other hosts will show a change only after up to \
                 1.5 s: {refusal}",
                self.name
            );
        }
        Ok(())
    }

    pub async fn publish(&self, news: &Announcement) -> Result<()> {
        let publish = redis::cmd("PUBLISH").arg(self.address(news)).clone();
        Ok(self.redis.query(&self.name, publish).await?)
    }

    /// Hands over every host's messages, for ever.
    pub async fn listen(&self, mut receive: impl FnMut(&[u8])) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot hear the other hosts");
        loop {
            if let Err(error) = self.redis.listen(&self.name, &mut receive).await {
                FAILING.report(&error);
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}
