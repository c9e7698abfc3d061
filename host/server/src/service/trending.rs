//! Keeps the store's trends folded, and its rankings cached.

use std::sync::Arc;
use std::time::Duration;

use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_cache::{HotCache, Source};
use thumbup_store::{Kinds, Mode, Store, Trending};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::tiers::load_limiter::{Demand, LimitedStore};
use crate::tiers::tier::Tier;

/// With the store's limit on the log's lag, this keeps an answer under 10 s old.
const TIME_TO_LIVE: Duration = Duration::from_secs(5);
const FOLD_PERIOD: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(2);
const MAX_RANKINGS: u64 = 1_000;
/// In minutes. These have a queue of their own, so a client that asks for one odd window after another
/// holds up nobody's page.
const USUAL_WINDOWS: [i64; 12] = [1, 5, 10, 15, 30, 60, 360, 720, 1_440, 4_320, 10_080, 43_200];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub(crate) type_name: String,
    pub(crate) kinds: Kinds,
    pub(crate) window_seconds: i64,
}

pub(crate) struct Trends {
    loads: Arc<LimitedStore>,
    rankings: HotCache<Question, Arc<Trending>>,
    /// Each lets one ranking be made at a time.
    usual: Arc<Semaphore>,
    odd: Arc<Semaphore>,
}

impl Trends {
    pub(crate) fn start(store: Store, mode: Mode, loads: Arc<LimitedStore>) -> Self {
        tasks::service("folding of trends", keep_folding(store, mode));
        let rankings = HotCache::builder().max_entries(MAX_RANKINGS).hot_only().min_count(1);
        let rankings = rankings.time_to_live(TIME_TO_LIVE).stale_if_slow(MAX_WAIT).build();
        Self { loads, rankings, usual: Semaphore::new(1).into(), odd: Semaphore::new(1).into() }
    }

    pub(crate) async fn rank(&self, question: &Question) -> Result<(Arc<Trending>, Tier)> {
        let load = |Question { type_name, kinds, window_seconds }| {
            let is_usual = USUAL_WINDOWS.iter().any(|minutes| minutes * 60 == window_seconds);
            let queue = if is_usual { self.usual.clone() } else { self.odd.clone() };
            let loads = self.loads.clone();
            async move {
                let full = Error::Busy("this host is at its cap of rankings being made");
                let _turn = timeout(MAX_WAIT, queue.acquire()).await.map_err(|_| full)?;
                let store = loads.acquire(Demand::Cold).await?;
                Result::<_>::Ok(Arc::new(store.trending(&type_name, kinds, window_seconds).await?))
            }
        };
        let (ranking, source) = self.rankings.get_with_source(question, load).await?;
        let tier = match source {
            _ if ranking.is_late => Tier::Stale,
            Source::Cache => Tier::L1,
            Source::Stale => Tier::Stale,
            _ => Tier::Database,
        };
        Ok((ranking, tier))
    }
}

async fn keep_folding(store: Store, mode: Mode) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot update the trends");
    loop {
        let start = Instant::now();
        let has_more = store.fold_trends(&mode).await.inspect_err(|error| FAILING.report(error));
        // A backlog gets at most half of the time.
        sleep(if has_more.unwrap_or(false) { start.elapsed() } else { FOLD_PERIOD }).await;
    }
}
