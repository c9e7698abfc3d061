//! Reads and writes of posts, through L1, L2 and the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, try_join_all};
use itertools::Itertools;
use thumbup_core::Freshness;

use crate::cache::{Fill, HotKeys, Key, L1, L2, Lookup, PostView, Slot, Value};
use crate::db::{self, Database};
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::model::{Draft, Post, Presence, Tier};
use crate::trouble::Trouble;

/// How often, and how long apart, a reader looks whether another host has finished loading.
const LEASE_POLLS: u32 = 20;
const LEASE_POLL: Duration = Duration::from_millis(10);

type Found<T> = (Presence<T>, Tier);

#[derive(Clone)]
pub(crate) struct Posts {
    pub(crate) database: Database,
    pub(crate) l1: Arc<L1>,
    pub(crate) l2: Option<Arc<L2>>,
    pub(crate) hot: Arc<HotKeys>,
}

/// What L1 has for a reader.
enum Local {
    Usable(Presence<Arc<PostView>>),
    Miss { hot: bool, stale: Option<Presence<Arc<PostView>>> },
}

impl Posts {
    pub(crate) async fn get(&self, id: PostId) -> Result<Found<Arc<PostView>>> {
        match self.local(id) {
            Local::Usable(post) => Ok((post, Tier::L1)),
            Local::Miss { hot, stale } => self.load_shared(id, hot, stale).await,
        }
    }

    /// Whether the post exists, and its count. Unless it is hot, its text is not loaded.
    pub(crate) async fn count(&self, id: PostId) -> Result<Presence<i64>> {
        Ok(match self.local(id) {
            Local::Usable(post) => post.map(|view| view.like_count),
            Local::Miss { hot: false, stale: None } => self.load_counts(&[id]).await?.0[0],
            Local::Miss { hot, stale } => {
                self.load_shared(id, hot, stale).await?.0.map(|view| view.like_count)
            }
        })
    }

    /// [`count`](Self::count) for many posts at once, with the worst tier that it took.
    pub(crate) async fn counts(&self, ids: &[PostId]) -> Result<(BTreeMap<PostId, i64>, Tier)> {
        let (mut found, mut cold, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        for &id in ids {
            match self.local(id) {
                Local::Usable(post) => found.push((id, (post, Tier::L1))),
                Local::Miss { hot: false, stale: None } => cold.push(id),
                Local::Miss { hot, stale } => loads.push(async move {
                    Ok::<_, Error>((id, self.load_shared(id, hot, stale).await?))
                }),
            }
        }
        let (loaded, counted) = join(try_join_all(loads), self.load_counts(&cold)).await;
        let (counted, mut worst) = counted?;
        let mut counts: BTreeMap<_, _> =
            cold.into_iter().zip(counted).filter_map(|(id, n)| Some((id, n.live()?))).collect();
        for (id, (post, tier)) in found.into_iter().chain(loaded?) {
            counts.extend(post.live().map(|view| (id, view.like_count)));
            worst = worst.max(tier);
        }
        Ok((counts, worst))
    }

    /// Returns the post, and whether it is new.
    pub(crate) async fn put(
        &self,
        id: PostId,
        draft: Draft,
    ) -> Result<Presence<(Arc<PostView>, bool)>> {
        let database = self.database.clone();
        self.edit(id, async move {
            let saved = db::posts::put(&database, id, &draft).await?;
            let saved = saved.map(|s| (PostView::new(s.post.into(), s.like_count), s.created));
            Ok((saved.as_ref().map(|(view, _)| view.clone()), saved))
        })
        .await
    }

    /// Returns how things stood before.
    pub(crate) async fn delete(&self, id: PostId) -> Result<Presence<()>> {
        let database = self.database.clone();
        self.edit(id, async move {
            let before = db::posts::delete(&database, id).await?;
            let now = if before == Presence::Absent { Presence::Absent } else { Presence::Deleted };
            Ok((now, before))
        })
        .await
    }

    /// Hands committed counts to both caches.
    pub(crate) async fn counts_changed(&self, counts: BTreeMap<PostId, i64>) -> Result<()> {
        let counts = counts.into_iter().collect_vec();
        let shared = match &self.l2 {
            Some(l2) => l2.overwrite_counts(&counts).await,
            None => Ok(()),
        };
        // After L2, so that a load which starts now cannot bring the old count back from there.
        counts.iter().for_each(|&(post, count)| self.l1.write_count(post, count));
        shared
    }

    /// Removes the likes of deleted posts, for ever.
    pub(crate) async fn purge_deleted(self) {
        static FAILING: Trouble = Trouble::new("cannot purge a deleted post's likes");
        loop {
            let more = db::retry(|| db::posts::purge_page(&self.database)).await;
            let more = more.inspect_err(|error| FAILING.report(error)).unwrap_or(false);
            tokio::time::sleep(Duration::from_millis(if more { 10 } else { 1_000 })).await;
        }
    }

    /// Runs a change in a task of its own, so that the caches hear of it even if the client leaves.
    async fn edit<T: Send + 'static>(
        &self,
        id: PostId,
        change: impl Future<Output = Result<(Presence<Arc<PostView>>, T)>> + Send + 'static,
    ) -> Result<T> {
        let Self { l1, l2, .. } = self.clone();
        let task = tokio::spawn(async move {
            let edit = match &l2 {
                Some(l2) => Some((l2, l2.begin_edit(id).await?)),
                None => None,
            };
            let outcome = change.await;
            if let Some((l2, edit)) = edit {
                l2.end_edit(edit).await;
            }
            let now = outcome.as_ref().ok().map(|(post, _)| Value::Post(post.clone()));
            l1.write(Key::Post(id), now);
            outcome.map(|(_, reply)| reply)
        });
        task.await.unwrap_or(Err(Error::Busy("the host is stopping")))
    }

    /// Counts the access and looks in L1, starting a refresh if one is due.
    fn local(&self, id: PostId) -> Local {
        let key = Key::Post(id);
        match self.l1.get(key) {
            Some((Value::Post(post), freshness @ (Freshness::Fresh | Freshness::Refresh))) => {
                self.hot.count(key);
                if freshness == Freshness::Refresh {
                    self.spawn_load(id, self.l1.join(key, false).fill);
                }
                Local::Usable(post)
            }
            // An old "absent" is never served: it could be a wrong 404.
            Some((Value::Post(post), _)) if !matches!(post, Presence::Absent) => {
                Local::Miss { hot: self.hot.count_and_check(key), stale: Some(post) }
            }
            _ => Local::Miss { hot: self.hot.count_and_check(key), stale: None },
        }
    }

    async fn load_shared(
        &self,
        id: PostId,
        hot: bool,
        stale: Option<Presence<Arc<PostView>>>,
    ) -> Result<Found<Arc<PostView>>> {
        let mut turn = self.l1.join(Key::Post(id), hot);
        self.spawn_load(id, turn.fill.take());
        match turn.outcome().await {
            Ok((Value::Post(post), tier)) => Ok((post, tier)),
            Ok((Value::Liked(_), _)) => unreachable!("a post's key holds a post"),
            Err(error) => stale.map(|post| (post, Tier::Stale)).ok_or(error),
        }
    }

    fn spawn_load(&self, id: PostId, fill: Option<Fill>) {
        if let Some(fill) = fill {
            let posts = self.clone();
            tokio::spawn(async move {
                fill.finish(posts.load(id).await.map(|(post, tier)| (Value::Post(post), tier)));
            });
        }
    }

    async fn load(&self, id: PostId) -> Result<Found<Arc<PostView>>> {
        let (slots, lease) = ([Slot::Body(id), Slot::Count(id)], fastrand::u64(..));
        let lookups = self.read_l2(&slots, lease).await;
        let body = match &lookups[0] {
            Lookup::Hit(Presence::Live(json)) => serde_json::from_str::<Post>(json).ok(),
            _ => None,
        };
        let (post, tier) = match (body, cached_count(&lookups[1]), &lookups[0]) {
            (Some(post), Some(count), _) => (count.map(|count| (post, count)), Tier::L2),
            (Some(post), None, _) => {
                let count = db::posts::counts(&mut self.database.reader().await?, &[id]).await?[0];
                (count.map(|count| (post, count)), Tier::Database)
            }
            (None, Some(Presence::Absent), Lookup::Hit(_)) => (Presence::Absent, Tier::L2),
            (None, Some(Presence::Deleted), Lookup::Hit(_)) => (Presence::Deleted, Tier::L2),
            _ => (db::posts::get(&mut self.database.reader().await?, id).await?, Tier::Database),
        };
        self.fill_l2(&slots, &lookups, lease, |index| {
            post.as_ref().map(|(post, count)| match slots[index] {
                Slot::Body(_) => serde_json::to_string(post).expect("plain data"),
                Slot::Count(_) => count.to_string(),
            })
        })
        .await;
        Ok((post.map(|(post, count)| PostView::new(post.into(), count)), tier))
    }

    async fn load_counts(&self, ids: &[PostId]) -> Result<(Vec<Presence<i64>>, Tier)> {
        if ids.is_empty() {
            return Ok((Vec::new(), Tier::L1));
        }
        let (slots, lease) =
            (ids.iter().map(|&id| Slot::Count(id)).collect_vec(), fastrand::u64(..));
        let lookups = self.read_l2(&slots, lease).await;
        let cached = lookups.iter().map(cached_count).collect_vec();
        let missing = ids.iter().zip(&cached).filter(|(_, count)| count.is_none());
        let missing = missing.map(|(&id, _)| id).collect_vec();
        if missing.is_empty() {
            return Ok((cached.into_iter().flatten().collect(), Tier::L2));
        }
        let loaded = db::posts::counts(&mut self.database.reader().await?, &missing).await?;
        let mut loaded = loaded.into_iter();
        let counts = cached.into_iter().filter_map(|count| count.or_else(|| loaded.next()));
        let counts = counts.collect_vec();
        self.fill_l2(&slots, &lookups, lease, |index| counts[index].map(|n| n.to_string())).await;
        Ok((counts, Tier::Database))
    }

    /// Gives other loaders a moment to finish, unless this reader has to load anyway.
    async fn read_l2(&self, slots: &[Slot], lease: u64) -> Vec<Lookup> {
        let Some(l2) = &self.l2 else { return slots.iter().map(|_| Lookup::Unavailable).collect() };
        let mut lookups = l2.read(slots, lease).await;
        for _ in 0..LEASE_POLLS {
            let must_load =
                lookups.iter().any(|l| matches!(l, Lookup::Leased | Lookup::Unavailable));
            if must_load || !lookups.iter().any(|lookup| matches!(lookup, Lookup::Loading)) {
                break;
            }
            tokio::time::sleep(LEASE_POLL).await;
            lookups = l2.read(slots, lease).await;
        }
        lookups
    }

    async fn fill_l2(
        &self,
        slots: &[Slot],
        lookups: &[Lookup],
        lease: u64,
        value: impl Fn(usize) -> Presence<String>,
    ) {
        if let Some(l2) = &self.l2 {
            let leased = lookups.iter().positions(|lookup| matches!(lookup, Lookup::Leased));
            l2.fill(leased.map(|index| (slots[index], value(index))).collect(), lease).await;
        }
    }
}

fn cached_count(lookup: &Lookup) -> Option<Presence<i64>> {
    match lookup {
        Lookup::Hit(Presence::Live(count)) => count.parse().ok().map(Presence::Live),
        Lookup::Hit(Presence::Absent) => Some(Presence::Absent),
        Lookup::Hit(Presence::Deleted) => Some(Presence::Deleted),
        _ => None,
    }
}
