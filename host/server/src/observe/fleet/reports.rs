//! What each host tells the others about itself, through Redis.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use thumbup_backends::error::Result;
use thumbup_backends::l2::L2;
use thumbup_core::TopK;
use thumbup_redis::Script;
use thumbup_store::Target;

use super::vitals::Vitals;
use crate::observe::erased::Erased;
use crate::observe::measures::{Rates, keys};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("reports.lua")]));

/// A host that has been silent for longer is gone.
pub(super) const LIVE: Duration = Duration::from_secs(3);
/// A report outlives its host, to warm up the next.
pub(super) const KEPT: Duration = Duration::from_secs(600);
const MAX_HOSTS: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HotKey {
    pub(crate) key: String,
    pub(crate) count: u64,
    pub(crate) rates: Rates,
    pub(crate) cached: bool,
    pub(crate) title: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Report {
    pub(crate) total: Rates,
    pub(crate) vitals: Vitals,
    /// The leaders by each measure.
    pub(crate) keys: Vec<HotKey>,
    /// Hottest first.
    #[serde(rename = "posts")]
    pub(super) targets: Vec<Target>,
}

impl Report {
    pub(super) fn without(mut self, erased: &Erased) -> Self {
        self.keys.retain(|hot| !erased.is_in(&hot.key));
        self
    }
}

pub(super) struct Reports {
    l2: Arc<L2>,
    keys: [String; 2],
    host: u64,
    /// Left out of what is read, since a host that is slow to hear of an erasure still reports them.
    pub(super) erased: Mutex<Erased>,
}

impl Reports {
    pub(super) fn new(l2: Arc<L2>) -> Self {
        let key = |name| l2.keys.name(0, format_args!("{name}:{}", l2.deployment));
        Self {
            keys: ["reports", "hosts"].map(key),
            l2,
            host: fastrand::u64(..),
            erased: Mutex::default(),
        }
    }

    /// Stores this host's report, its brief and its detector, and returns the other live hosts' briefs.
    pub(super) async fn exchange(
        &self,
        [report, brief]: [&Report; 2],
        sketch: &TopK,
    ) -> Result<Vec<Report>> {
        let [report, brief] =
            [report, brief].map(|r| serde_json::to_string(r).expect("plain data"));
        let sketch = if sketch.total() == 0 { Vec::new() } else { sketch.to_bytes() };
        let [live, kept] = [LIVE, KEPT].map(|age| age.as_millis() as u64);
        Ok(self.parse(
            self.call(("send", live, MAX_HOSTS, self.host, kept, report, brief, sketch)).await?,
        ))
    }

    /// The other hosts' reports, newest first.
    pub(super) async fn read(&self, max_age: Duration) -> Result<Vec<Report>> {
        Ok(self.parse(self.fields(max_age, "").await?))
    }

    /// The other live hosts' detectors of accesses.
    pub(super) async fn sketches(&self) -> Result<Vec<TopK>> {
        let (all, erased) = (self.fields(LIVE, ":sketch").await?, self.erased.lock().clone());
        let each = all.iter().filter_map(|bytes| {
            let mut top = TopK::from_bytes(bytes).ok()?;
            let gone: Vec<String> =
                keys(&top).filter(|key| erased.is_in(key)).map(Into::into).collect();
            gone.iter().for_each(|key| top.remove(key.as_bytes()));
            Some(top)
        });
        Ok(each.collect())
    }

    /// Deletes whatever has a key with this start. A live host sends it again within a second.
    pub(super) async fn erase(&self, prefix: &str) -> Result<()> {
        self.call(("erase", prefix)).await.map(drop)
    }

    async fn fields(&self, max_age: Duration, suffix: &str) -> Result<Vec<Vec<u8>>> {
        self.call(("read", max_age.as_millis() as u64, MAX_HOSTS, self.host, suffix)).await
    }

    async fn call(&self, args: impl redis::ToRedisArgs) -> Result<Vec<Vec<u8>>> {
        Ok(self.l2.redis.eval(&SCRIPT, &self.keys, args).await?)
    }

    fn parse(&self, reports: Vec<Vec<u8>>) -> Vec<Report> {
        let reports = reports.iter().filter_map(|it| serde_json::from_slice::<Report>(it).ok());
        let erased = self.erased.lock().clone();
        reports.map(|report| report.without(&erased)).collect()
    }
}
