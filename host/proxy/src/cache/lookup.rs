//! Decides a read: from memory, from Redis, or from Redis for everyone.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use thumbup_cache::HotCache;
use thumbup_cache::internal::{Fill, Id};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::capture::Capture;
use super::entry::{Entry, Key, Reader};
use super::filling::Filling;
use crate::settings::Settings;
use crate::upstream::Node;
use crate::versions::{Stripes, Versions};

const HOT_COMMANDS: usize = 4_096;
/// A reply of this size costs Redis about as much again as the command did.
const BYTES_PER_READ: usize = 4 << 10;
const MAX_WEIGHT: usize = 256;
/// What the cache spends on an entry, beside its key and its reply.
const ENTRY_BYTES: usize = 512;
const MAX_WASTED_FILLS: u8 = 3;
/// The first fill that a reader meets may be too old for it, and the next may be given up.
const MAX_WAITS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct ReplyCache {
    hot: HotCache<Key, Arc<Entry>>,
    budget: Arc<Semaphore>,
    settings: Arc<Settings>,
    versions: Arc<Versions>,
}

pub(crate) struct Read<'a> {
    pub(crate) cache_key: &'a [u8],
    pub(crate) keys: &'a [&'a [u8]],
    pub(crate) stripes: &'a [u32],
    pub(crate) node: &'a Arc<Node>,
    /// False for a client that is behind, since others would wait for it.
    pub(crate) may_fill: bool,
}

pub(crate) enum Decision {
    Hit(Bytes),
    Forward,
    Fill(Box<Filling>),
}

pub(crate) enum Lookup {
    Now(Decision),
    Later(BoxFuture<'static, Decision>),
}

/// A hot read that cannot be answered at once.
struct Miss {
    cache: Arc<ReplyCache>,
    key: Key,
    stripes: Stripes,
    /// A read for the tracking connection, which makes Redis track the keys.
    registration: redis::Cmd,
    node: Arc<Node>,
    reader: Reader,
}

impl ReplyCache {
    pub(crate) fn new(settings: Arc<Settings>, versions: Arc<Versions>) -> Arc<Self> {
        let size = |key: &Key, entry: &Arc<Entry>| {
            key.len() + entry.reply.as_ref().map_or(0, Bytes::len) + ENTRY_BYTES
        };
        // The last quarter is for the replies that are being filled, or still being sent.
        let hot = HotCache::builder()
            .max_bytes(settings.memory as u64 / 4 * 3, size)
            .top_k(HOT_COMMANDS)
            .min_count(settings.min_rate.max(1).into())
            .half_life(Duration::from_secs(1))
            .build();
        Arc::new(Self {
            hot,
            budget: Arc::new(Semaphore::new(settings.memory)),
            settings,
            versions,
        })
    }

    pub(crate) fn capture(&self) -> Capture {
        Capture::new(&self.budget, self.settings.memory / 8)
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.settings.memory - self.budget.available_permits()
    }

    pub(crate) fn entries(&self) -> u64 {
        self.hot.stats().entries
    }

    /// Counts a large reply as several reads.
    pub(crate) fn weigh(&self, id: Id, reply_bytes: usize) {
        (0..(reply_bytes / BYTES_PER_READ).min(MAX_WEIGHT)).for_each(|_| self.hot.count_later(id));
    }

    pub(crate) fn id(&self, cache_key: &[u8]) -> Id {
        self.hot.id(cache_key)
    }

    pub(crate) fn lookup(self: &Arc<Self>, id: Id, read: &Read<'_>) -> Lookup {
        let found = self.hot.table().get(read.cache_key).map(|(entry, _)| entry);
        let found = found.map(|entry| (entry, self.reader(read.stripes)));
        let found = found.filter(|(entry, reader)| entry.suits(*reader));
        if let Some((entry, reader)) = &found
            && reader.at < entry.refresh_at
        {
            self.hot.count_later(id);
            return Lookup::Now(answer(entry));
        }
        let is_wanted = (self.settings.min_rate == 0 || self.hot.count_now(id))
            && read.may_fill
            && read.keys.iter().all(|key| self.settings.may_cache(key));
        match found {
            None if is_wanted => Lookup::Later(self.miss(read).resolve().boxed()),
            None => Lookup::Now(Decision::Forward),
            // One reader refreshes it before its time is up, while the others go on hitting.
            Some((entry, _)) => {
                match is_wanted.then(|| self.hot.table().join(read.cache_key.into()).fill) {
                    Some(Some(fill)) => Lookup::Later(self.miss(read).begin(fill, 0).boxed()),
                    _ => Lookup::Now(answer(&entry)),
                }
            }
        }
    }

    fn reader(&self, stripes: &[u32]) -> Reader {
        Reader { stamp: self.versions.stamp(stripes), at: Instant::now() }
    }

    fn miss(self: &Arc<Self>, read: &Read<'_>) -> Miss {
        let mut registration = redis::cmd("EXISTS");
        registration.arg(read.keys);
        Miss {
            cache: self.clone(),
            key: read.cache_key.into(),
            stripes: read.stripes.into(),
            registration,
            node: read.node.clone(),
            reader: self.reader(read.stripes),
        }
    }
}

impl Miss {
    async fn resolve(self) -> Decision {
        let hot = &self.cache.hot;
        for _ in 0..MAX_WAITS {
            let mut turn = hot.table().join(self.key.clone());
            // Looked at after joining, since a fill may have ended just before.
            let last = hot.table().get(&self.key).map(|(entry, _)| entry);
            if let Some(entry) = last.as_ref().filter(|entry| entry.suits(self.reader)) {
                turn.fill.into_iter().for_each(|fill| fill.finish(entry.clone(), None));
                return answer(entry);
            }
            if let Some(fill) = turn.fill.take() {
                return self.begin(fill, last.map_or(0, |entry| entry.next_wasted())).await;
            }
            match timeout(LONGEST_WAIT, turn.outcome()).await {
                Ok(Ok(entry)) if entry.suits(self.reader) => return answer(&entry),
                Ok(_) => {}
                Err(_) => {
                    // The filler's connection may be dead, and must not hold up the next reader too.
                    hot.table().abandon(&self.key, &turn);
                    break;
                }
            }
        }
        Decision::Forward
    }

    async fn begin(self, fill: Fill<Key, Arc<Entry>>, wasted: u8) -> Decision {
        let Settings { max_stale, min_rate, .. } = *self.cache.settings;
        let start = self.cache.reader(&self.stripes);
        let mut filling = Filling { fill, start, max_stale, is_tracked: false, wasted };
        if wasted >= MAX_WASTED_FILLS && min_rate > 0 {
            filling.pass();
            return Decision::Forward;
        }
        // Before the read is sent, or a write between the two would go untold.
        filling.is_tracked = self.node.register(self.registration, start.at + max_stale).await;
        Decision::Fill(Box::new(filling))
    }
}

fn answer(entry: &Entry) -> Decision {
    entry.hit().map_or(Decision::Forward, Decision::Hit)
}
