//! A list of posts as a reply. It can run to many megabytes, so it is built a chunk at a time.
//!
//! A list that fits in one chunk is an ordinary reply. A longer one is streamed: each chunk is loaded
//! when the client has taken the one before, so a client that does not read holds only one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Post, PostId, Target};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use warp::http::HeaderName;
use warp::reply::Response;

use super::auth::Caller;
use super::feed;
use super::reply::{self, Reply};
use crate::app::App;
use crate::service::Seen;
use crate::tiers::read::Need;
use crate::tiers::tier::Tier;

/// A chunk ends with the slice of posts that takes it past this size.
const CHUNK_BYTES: usize = 256 * 1024;
/// The most posts in a list's first slice, whose sizes are a guess, and in the later ones.
const FIRST_SLICE: usize = 20;
const MAX_SLICE: usize = 50;
/// How long a request waits for its turn to load. A reply that has begun waits on.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// A permit for each post that is being loaded for a list. None is held while a client reads.
static LOADING: Semaphore = Semaphore::const_new(300);
/// The mean size of a post in the latest slice of any list.
static RECENT_POST_BYTES: AtomicUsize = AtomicUsize::new(1);

type WriteItem = fn(&mut Vec<u8>, &Post, &Seen) -> serde_json::Result<()>;

/// A JSON object with an array of posts in it.
pub(super) struct Layout {
    /// The text before the first post.
    before: String,
    item: WriteItem,
    /// The text after the last.
    after: String,
    after_if_stale: String,
}

impl Layout {
    /// `empty` is told whether the list is stale, and gives the reply without any posts. They go in
    /// its first array.
    pub(super) fn new<T: Serialize>(empty: impl Fn(bool) -> T, item: WriteItem) -> Self {
        let text = |is_stale| serde_json::to_string(&empty(is_stale)).expect("plain data");
        let mut before = text(false);
        let inside = before.find("[]").expect("an empty array") + 1;
        let (after, after_if_stale) = (before.split_off(inside), text(true).split_off(inside));
        Self { before, item, after, after_if_stale }
    }
}

/// Lists those of `ids` that still exist, in that order.
pub(super) async fn reply(
    app: &Arc<App>,
    caller: &Caller,
    ids: Vec<PostId>,
    layout: Layout,
) -> Reply {
    let mut list = List {
        app: app.clone(),
        caller: caller.clone(),
        layout,
        tier: if ids.is_empty() { Tier::Database } else { feed::best_tier(caller) },
        ids: ids.into_iter(),
        post_bytes: 1,
        has_items: false,
        has_begun: false,
    };
    let first = list.chunk().await?;
    let tier = list.tier;
    if list.is_done() {
        return Ok(reply::from_tier(reply::bytes("application/json", first), tier));
    }
    let mut response = reply::from_tier(streamed(first, list), tier);
    if tier != Tier::Stale {
        // Where the remaining posts will come from is not known yet.
        let name = HeaderName::from_static("cache-status");
        reply::set(&mut response, name, "thumbup; fwd=miss; detail=streamed");
    }
    Ok(response)
}

fn streamed(first: Vec<u8>, list: List) -> Response {
    static CUT_SHORT: ThrottledWarning = ThrottledWarning::new("cutting lists short");
    let rest = stream::try_unfold(list, |mut list| async move {
        if list.is_done() { Ok(None) } else { list.chunk().await.map(|chunk| Some((chunk, list))) }
    });
    let chunks = stream::iter([Ok(first)]).chain(rest.inspect_err(|error| CUT_SHORT.report(error)));
    reply::stream("application/json", chunks)
}

struct List {
    app: Arc<App>,
    caller: Caller,
    layout: Layout,
    /// Those not loaded yet.
    ids: std::vec::IntoIter<PostId>,
    /// The size expected of the next post.
    post_bytes: usize,
    /// The worst so far.
    tier: Tier,
    has_items: bool,
    has_begun: bool,
}

impl List {
    fn is_done(&self) -> bool {
        self.ids.len() == 0
    }

    async fn chunk(&mut self) -> Result<Vec<u8>> {
        let most = if self.has_begun { self.posts_in(CHUNK_BYTES) } else { MAX_SLICE };
        let permits = LOADING.acquire_many(most.min(self.ids.len()) as u32);
        let mut chunk = Vec::new();
        let _permits = if self.has_begun {
            permits.await
        } else {
            chunk.extend(self.layout.before.bytes());
            let full = Error::Busy("this host is at its cap of lists being loaded");
            let permits = timeout(MAX_WAIT, permits).await.map_err(|_| full)?;
            // After the wait, so that a crowd learns from the lists that went ahead of it.
            self.post_bytes = RECENT_POST_BYTES.load(Relaxed).max(CHUNK_BYTES / FIRST_SLICE + 1);
            permits
        };
        while !self.is_done() && chunk.len() < CHUNK_BYTES {
            let posts = self.posts_in(CHUNK_BYTES - chunk.len()).min(most);
            self.append(posts, &mut chunk).await?;
        }
        if self.is_done() {
            // The headers have gone, so only the body can still say so.
            let is_stale = self.has_begun && self.tier == Tier::Stale;
            let after = if is_stale { &self.layout.after_if_stale } else { &self.layout.after };
            chunk.extend(after.bytes());
        }
        self.has_begun = true;
        chunk.shrink_to_fit();
        Ok(chunk)
    }

    fn posts_in(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.post_bytes).min(MAX_SLICE)
    }

    /// Loads and writes the next slice.
    async fn append(&mut self, posts: usize, chunk: &mut Vec<u8>) -> Result<()> {
        let ids = self.ids.by_ref().take(posts).map(Target::from).collect_vec();
        let mut views = Vec::with_capacity(ids.len());
        for reading in self.app.reader.read(&ids, self.caller.user(), Need::TEXT).await {
            let (seen, tier) = reading?;
            self.tier = self.tier.max(tier);
            views.extend(seen.live());
        }
        if views.is_empty() {
            return Ok(());
        }
        let bytes: usize = views.iter().map(|seen| seen.view().post().json.len()).sum();
        self.post_bytes = bytes.div_ceil(views.len());
        RECENT_POST_BYTES.store(self.post_bytes, Relaxed);
        // With room for each post's `liked`, and for the end of the list.
        chunk.reserve_exact(bytes + 32 * views.len() + 64);
        for seen in views {
            if std::mem::replace(&mut self.has_items, true) {
                chunk.push(b',');
            }
            (self.layout.item)(chunk, &seen.view().post().post, &seen).expect("plain data");
        }
        Ok(())
    }
}
