//! Reports from edge workers: the reads that they answered themselves, which no host has seen.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota};
use itertools::Itertools;
use moka::sync::Cache;
use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::l2::L2;
use thumbup_core::TopK;
use thumbup_store::{Readers, Target};
use tokio::sync::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use crate::observe::fleet::{Fleet, Scope};
use crate::observe::hot_keys::HotKeys;
use crate::observe::key::Key;
use crate::observe::measures::Measure;
use crate::observe::metrics::METRICS;
use crate::service::types::Types;
use crate::tiers::l1::Rule;

/// A worker gives up on a report well within this time.
const REMEMBERED: Duration = Duration::from_secs(120);
/// With [`REMEMBERED`], this bounds the ids that are kept.
const REPORTS_PER_SECOND: NonZeroU32 = NonZeroU32::new(1_000).unwrap();
const ADVISED_KEYS: usize = 100;
const ADVICE_LIFETIME: Duration = Duration::from_secs(1);

/// The targets that workers should cache, and those that they must not.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Advice {
    hot: Vec<String>,
    barred: Vec<String>,
    /// The types that need credentials to read, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    restricted: Vec<String>,
}

pub(crate) struct Edge {
    hot: Arc<HotKeys>,
    l2: Option<Arc<L2>>,
    fleet: Arc<Fleet>,
    types: Arc<Types>,
    rate: DefaultDirectRateLimiter,
    /// Without Redis, the reports that this host has counted.
    counted: Cache<u128, ()>,
    advice: Mutex<Option<(Instant, Arc<Advice>)>>,
}

impl Edge {
    pub(crate) fn new(
        hot: Arc<HotKeys>,
        l2: Option<Arc<L2>>,
        fleet: Arc<Fleet>,
        types: Arc<Types>,
    ) -> Self {
        let rate = DefaultDirectRateLimiter::direct(Quota::per_second(REPORTS_PER_SECOND));
        let counted = Cache::builder().time_to_live(REMEMBERED).build();
        Self { hot, l2, fleet, types, rate, counted, advice: Mutex::default() }
    }

    /// Counts the listed targets, unless a report with this id has been counted. Only the list is
    /// used, so a worker needs neither the hosts' shape nor their secret seed.
    pub(crate) async fn report(&self, id: &str, reads: &TopK) -> Result<Arc<Advice>> {
        self.rate.check().map_err(|_| Error::Limited("edge workers report too often"))?;
        if reads.total() > 0 && self.is_new(xxh3_128(id.as_bytes())).await? {
            METRICS.edge_reads.inc_by(reads.total());
            let mut unnamed = reads.total();
            for item in reads.list() {
                if let Some(key @ Key::Target(_)) =
                    str::from_utf8(item.key).ok().and_then(Key::parse)
                {
                    self.hot.count_reads(Some(key), item.count.min(reads.total()));
                    unnamed = unnamed.saturating_sub(item.count);
                }
            }
            self.hot.count_reads(None, unnamed);
        }
        Ok(self.advice().await)
    }

    async fn is_new(&self, id: u128) -> Result<bool> {
        let Some(l2) = &self.l2 else {
            return Ok(self.counted.entry(id).or_default().is_fresh());
        };
        let key = l2.keys.name(l2.keys.partition(id as i64), format_args!("edge:{id:x}"));
        let mut set = redis::cmd("SET");
        set.arg((&key, "", "NX", "EX", REMEMBERED.as_secs()));
        Ok(l2.redis.query(&key, set).await?)
    }

    async fn advice(&self) -> Arc<Advice> {
        let mut last = self.advice.lock().await;
        if let Some((_, advice)) = last.as_ref().filter(|(at, _)| at.elapsed() < ADVICE_LIFETIME) {
            return advice.clone();
        }
        let ranked = self.fleet.rank(Measure::Accesses, Scope::Fleet, ADVISED_KEYS).await.keys;
        let rules = self.fleet.rules.list();
        let ruled =
            |rule| rules.iter().filter(move |each| each.rule == rule).map(|each| each.key.clone());
        let hot = ranked.iter().filter_map(|hot| Key::parse(&hot.key)).chain(ruled(Rule::Pin));
        let hot = hot.filter(|key| !ruled(Rule::Bar).contains(key));
        let is_public = |it: &Target| self.types.readers_of(it.type_name()) == Readers::Anyone;
        let types = self.types.all();
        let restricted = types.iter().filter(|it| it.definition.read != Readers::Anyone);
        let advice = Advice {
            hot: names(hot.filter_map(Key::into_target).filter(is_public)),
            barred: names(ruled(Rule::Bar).filter_map(Key::into_target).filter(is_public)),
            restricted: restricted.map(|it| it.name.clone()).collect(),
        };
        last.insert((Instant::now(), advice.into())).1.clone()
    }
}

fn names(targets: impl Iterator<Item = Target>) -> Vec<String> {
    targets.unique().map(|target| target.to_string()).collect()
}
