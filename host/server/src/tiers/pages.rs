//! Posts in pages, the highest id first. The ids come from the database, the posts from the caches.

use std::time::Duration;

use thumbup_backends::error::Result;
use thumbup_store::{Page, PostId, Target, Window};

use super::Tiers;
use crate::tiers::load_limiter::Demand;

const PRELOAD_PAGE: usize = 100;
const PRELOAD_PAGE_PAUSE: Duration = Duration::from_millis(20);

impl Tiers {
    /// Only the ids: the posts of a page can be too large to load together.
    pub(crate) async fn page(&self, window: Window) -> Result<Page<PostId>> {
        let Window { highest, limit } = window;
        let ids = if highest == i64::MAX {
            self.newest.call(()).await?
        } else {
            let store = self.loads.acquire(Demand::Cold).await?;
            store.post_ids_down_from(highest, limit + 1).await?.into()
        };
        let shown = &ids[..limit.min(ids.len())];
        shown.iter().for_each(|&id| self.known.discover(&id.into()));
        Ok(Page { items: shown.to_vec(), next: ids.get(limit).map(|id| id.get()) })
    }

    /// Puts the newest posts into L2. What is there already costs the database only its id.
    pub(crate) async fn preload_newest(&self, mut left: usize) -> Result<()> {
        let mut highest = i64::MAX;
        while left > 0 {
            let store = self.loads.acquire(Demand::Cold).await?;
            let page = store.post_ids_down_from(highest, left.min(PRELOAD_PAGE)).await?;
            drop(store);
            let Some(last) = page.last() else { break };
            (highest, left) = (last.get() - 1, left - page.len());
            self.preload(&page.into_iter().map(Target::from).collect::<Vec<_>>()).await?;
            tokio::time::sleep(PRELOAD_PAGE_PAUSE).await;
        }
        Ok(())
    }
}
