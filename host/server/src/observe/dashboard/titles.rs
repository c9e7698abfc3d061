//! Posts' titles, for a viewer. Asking counts as no access, and never waits for the database.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde::Serialize;
use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_store::{PostId, Target};
use tokio::sync::Semaphore;

use crate::observe::fleet::shorten;
use crate::observe::key::Key;
use crate::tiers::l1::L1;
use crate::tiers::load_limiter::{Demand, LimitedStore};

const CAPACITY: u64 = 4_096;
const FRESH: Duration = Duration::from_secs(30);
/// However many watch, the database is asked at most this often.
const PAUSE: Duration = Duration::from_millis(900);

/// A key, and its post's title once [`Titles::fill`] has found one.
#[derive(Serialize)]
pub(crate) struct Name {
    pub(super) key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
}

impl Name {
    pub(crate) fn of(key: &str) -> Self {
        Self { key: key.into(), title: None }
    }
}

pub(crate) struct Titles {
    loads: Arc<LimitedStore>,
    l1: Arc<L1>,
    loaded: Cache<PostId, (Instant, String)>,
    loading: Arc<Semaphore>,
}

impl Titles {
    pub(super) fn new(loads: Arc<LimitedStore>, l1: Arc<L1>) -> Arc<Self> {
        let loaded = Cache::builder().max_capacity(CAPACITY).eviction_policy(EvictionPolicy::lru());
        Arc::new(Self { loads, l1, loaded: loaded.build(), loading: Semaphore::new(1).into() })
    }

    /// A title that is not at hand is loaded for the next call.
    pub(crate) fn fill<'a>(self: &Arc<Self>, names: impl Iterator<Item = &'a mut Name>) {
        let mut due = Vec::new();
        for name in names {
            let Some(Key::Target(Target::Post(post)) | Key::Mine(_, Target::Post(post))) =
                Key::parse(&name.key)
            else {
                continue;
            };
            let cached = self.l1.get(&post.into());
            let title = cached.and_then(|(value, _)| value.title().map(shorten)).or_else(|| {
                let loaded = self.loaded.get(&post);
                if loaded.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH) {
                    due.push(post);
                }
                loaded.map(|(_, title)| title)
            });
            name.title = title.filter(|title| !title.is_empty());
        }
        if !due.is_empty()
            && let Ok(permit) = self.loading.clone().try_acquire_owned()
        {
            let titles = self.clone();
            tasks::job("load of titles", async move {
                // The page says when the database is down, and does without titles.
                let _ = titles.load(due.into_iter().unique().collect()).await;
                tokio::time::sleep(PAUSE).await;
                drop(permit);
            });
        }
    }

    async fn load(&self, posts: Vec<PostId>) -> Result<()> {
        let store = self.loads.acquire(Demand::Cold).await?;
        let titles = store.titles(&posts).await?;
        for (post, title) in posts.into_iter().zip(titles) {
            self.loaded.insert(post, (Instant::now(), shorten(&title.live().unwrap_or_default())));
        }
        Ok(())
    }
}
