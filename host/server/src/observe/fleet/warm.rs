//! Loads targets before anyone asks for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::Target;
use tokio::time::{sleep, timeout};

use super::Fleet;
use super::reports::{KEPT, LIVE};
use crate::observe::measures::Measure;

static FAILING: ThrottledWarning = ThrottledWarning::new("cannot warm the cache");

/// A cold host is better than none.
const DEADLINE: Duration = Duration::from_secs(5);
/// Time for a load balancer to notice the new host. L1 would go stale in a second and a half.
const KEEP_WARM: Duration = Duration::from_secs(20);
const REFRESH_PERIOD: Duration = Duration::from_millis(250);
const SCHEDULE: Duration = Duration::from_secs(60);

impl Fleet {
    pub(super) async fn warm_up(self: &Arc<Self>, newest: usize) {
        let mut hot = Vec::new();
        let first = async {
            self.tiers.known.built().await;
            hot = self.hot_targets(KEPT).await?;
            self.tiers.warm(&hot).await
        };
        let outcome =
            timeout(DEADLINE, first).await.unwrap_or(Err(Error::Busy("it took too long")));
        outcome.unwrap_or_else(|error| FAILING.report(&error));
        tasks::service("refresh of pins", self.clone().keep_fresh(hot));
        tasks::service("cache warming", self.clone().warm_on_schedule(newest));
    }

    /// Pinned targets for as long as they are pinned, and `hot` for a while.
    async fn keep_fresh(self: Arc<Self>, hot: Vec<Target>) {
        let start = Instant::now();
        loop {
            sleep(REFRESH_PERIOD).await;
            let hot = hot.iter().cloned().take_while(|_| start.elapsed() < KEEP_WARM);
            let targets = self.rules.pinned_targets().into_iter().chain(hot).unique().collect_vec();
            self.tiers.warm(&targets).await.unwrap_or_else(|error| FAILING.report(&error));
        }
    }

    /// What is hot elsewhere goes into L1 where there is room, and is then there in an outage.
    async fn warm_on_schedule(self: Arc<Self>, newest: usize) {
        let mut accesses = None;
        while self.reports.is_some() {
            // A host that nobody asks leaves Redis alone.
            let now = self.hot.last_window().after.total(Measure::Accesses);
            if accesses.replace(now) != Some(now) {
                let preloaded = self.tiers.preload_newest(newest).await;
                preloaded.unwrap_or_else(|error| FAILING.report(&error));
            }
            sleep(SCHEDULE).await;
            let hot = async { self.tiers.warm(&self.hot_targets(LIVE).await?).await };
            hot.await.unwrap_or_else(|error| FAILING.report(&error));
        }
    }

    /// As many of the fleet's hottest targets as L1 lacks and has room for.
    async fn hot_targets(&self, max_age: Duration) -> Result<Vec<Target>> {
        let targets = match &self.reports {
            Some(reports) => {
                let lists = reports.read(max_age).await?.into_iter();
                let ranked = lists.map(|report| report.targets.into_iter().enumerate());
                ranked.kmerge().map(|(_, target)| target).unique().collect()
            }
            None => self.store.hot_targets().await?,
        };
        let lacking = |target: &Target| !self.l1.holds(&target.into());
        Ok(targets.into_iter().filter(lacking).take(self.l1.room()).collect())
    }
}
