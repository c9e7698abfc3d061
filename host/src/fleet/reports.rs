//! What each host tells the others about itself, through Redis.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::HotKey;
use crate::cache::{L2, Rates};
use crate::error::Result;
use crate::ids::PostId;
use crate::redis::Script;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("reports.lua")]));

/// A host that has been silent for longer is gone.
pub(super) const LIVE: Duration = Duration::from_secs(3);
/// A report outlives its host, to warm up the next.
pub(super) const KEPT: Duration = Duration::from_secs(600);
const MAX_HOSTS: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    pub(super) total: Rates,
    /// The leaders by each measure.
    pub(super) keys: Vec<HotKey>,
    /// Hottest first.
    pub(super) posts: Vec<PostId>,
}

pub(super) struct Reports {
    l2: Arc<L2>,
    keys: [String; 2],
    host: u64,
}

impl Reports {
    pub(super) fn new(l2: Arc<L2>) -> Self {
        let key = |name| l2.keys.name(0, format_args!("{name}:{}", l2.deployment));
        Self { keys: ["reports", "hosts"].map(key), l2, host: fastrand::u64(..) }
    }

    pub(super) async fn send(&self, report: &Report) -> Result<()> {
        let report = serde_json::to_string(report).expect("plain data");
        let args = ("send", KEPT.as_millis() as u64, MAX_HOSTS, self.host, report);
        self.l2.redis.eval(&SCRIPT, &self.keys, args).await
    }

    /// The other hosts' reports, newest first.
    pub(super) async fn read(&self, max_age: Duration) -> Result<Vec<Report>> {
        let args = ("read", max_age.as_millis() as u64, MAX_HOSTS, self.host);
        let reports: Vec<Vec<u8>> = self.l2.redis.eval(&SCRIPT, &self.keys, args).await?;
        Ok(reports.iter().filter_map(|report| serde_json::from_slice(report).ok()).collect())
    }
}
