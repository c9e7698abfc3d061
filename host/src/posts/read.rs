//! Reads, through L1, L2 and the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, try_join_all};
use itertools::Itertools;
use thumbup_core::Freshness;
use tokio::time::timeout;

use super::Posts;
use crate::cache::{Fill, Key, Lookup, PostView, Slot, Value};
use crate::db;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::model::{Post, Presence, Tier};

/// How often, and how long apart, a reader looks whether another host has finished loading.
const LEASE_POLLS: u32 = 20;
const LEASE_POLL: Duration = Duration::from_millis(10);
/// How long a reader waits for a load when it could have an old value instead.
const PATIENCE: Duration = Duration::from_millis(400);

type Found<T> = (Presence<T>, Tier);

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

    /// Counts the access and looks in L1, starting a refresh if one is due.
    fn local(&self, id: PostId) -> Local {
        let key = Key::Post(id);
        // Another host may have created the post since. Redis would know, and is cheap to ask.
        let is_doubtful =
            |value: &Value| matches!(value, Value::Post(Presence::Absent)) && self.l2.is_some();
        match self.l1.get(key).filter(|(value, _)| !is_doubtful(value)) {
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
        let outcome = match stale {
            Some(_) => timeout(PATIENCE, turn.outcome())
                .await
                .unwrap_or(Err(Error::Busy("a load is slow"))),
            None => turn.outcome().await,
        };
        match outcome {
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
