//! The cache in this process: the cache library's [`Table`] of targets, with pins and bars.
//!
//! A request loads many keys at once, and [`HotKeys`](crate::observe::hot_keys::HotKeys) counts them by several
//! measures. So the server takes the steps of a read one by one, and not through `HotCache::get`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use thumbup_backends::error::{Error, Result};

use thumbup_cache::internal::{self, Failure, Table, Terms};
use thumbup_core::{CachePolicy, Freshness};
use thumbup_store::{Counts, Target, User};

use super::view::Value;
use crate::observe::key::Key;
use crate::tiers::tier::Tier;

/// No message announces a user's reaction, so other hosts must find it soon by themselves.
const MINE_FRESH_MS: u64 = 250;
/// L1 may take this much, or [`BYTES_PER_ENTRY`] for each of its entries if that is more.
const BYTES: u64 = 64 << 20;
const BYTES_PER_ENTRY: u64 = 4 << 10;

/// An operator's word on a key, which counts for more than the detector's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    Pin,
    Bar,
}

impl Rule {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pin => "pin",
            Self::Bar => "bar",
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        [Self::Pin, Self::Bar].into_iter().find(|rule| rule.name() == name)
    }
}

/// A value, and the tier that its load found it in.
type Loaded = (Value, Tier);

pub(crate) struct L1 {
    table: Arc<Table<Key, Loaded>>,
    rules: RwLock<HashMap<Key, Rule>>,
}

/// A reader's part in loading a key.
pub(crate) struct Turn {
    /// Given to the one reader that must do the load.
    pub(crate) fill: Option<Fill>,
    turn: internal::Turn<Key, Loaded>,
}

/// The right to store one load's result. Dropping it gives up the load.
pub(crate) struct Fill {
    l1: Arc<L1>,
    hot: bool,
    fill: internal::Fill<Key, Loaded>,
}

impl L1 {
    pub(crate) fn new(entries: u64) -> Arc<Self> {
        let size = |_: &Key, (value, _): &Loaded| value.bytes();
        let table = Table::hot_only(entries, BYTES.max(entries * BYTES_PER_ENTRY), size);
        Arc::new(Self { table, rules: RwLock::default() })
    }

    /// Never gives an expired entry.
    pub(crate) fn get(&self, key: &Key) -> Option<(Value, Freshness)> {
        self.table.get(key).map(|((value, _), freshness)| (value, freshness))
    }

    /// Does not count as a use of the entry.
    pub(crate) fn holds(&self, key: &Key) -> bool {
        self.table.holds(key)
    }

    /// How many more entries fit without evicting one, unless they are large.
    pub(crate) fn room(&self) -> usize {
        self.table.room() as usize
    }

    pub(crate) fn rule(&self, key: &Key) -> Option<Rule> {
        self.rules.read().get(key).copied()
    }

    pub(crate) fn set_rules(&self, rules: HashMap<Key, Rule>) {
        self.rules.write().clone_from(&rules);
        let barred = rules.into_iter().filter(|(key, rule)| *rule == Rule::Bar && self.holds(key));
        barred.for_each(|(key, _)| self.table.invalidate(&key));
    }

    /// Joins the key's load, or starts one.
    pub(crate) fn join(self: &Arc<Self>, key: Key, hot: bool) -> Turn {
        let mut turn = self.table.join(key);
        Turn { fill: turn.fill.take().map(|fill| Fill { l1: self.clone(), hot, fill }), turn }
    }

    /// Records a write; `None` if the new value is not known for sure.
    pub(crate) fn write(&self, key: Key, value: Option<Value>) {
        match value {
            Some(value) => {
                let policy = policy(&key);
                self.table.replace(&key, (value, Tier::Database), policy);
            }
            None => self.table.invalidate(&key),
        }
    }

    /// Drops every entry that names one of these users.
    pub(crate) fn forget(&self, is_erased: impl Fn(&User) -> bool) {
        for key in self.table.keys() {
            let names_user = match &key {
                Key::Mine(user, _) => is_erased(user),
                Key::Target(_) => self.get(&key).is_some_and(|(value, _)| value.names(&is_erased)),
            };
            if names_user {
                self.table.invalidate(&key);
            }
        }
    }

    /// Records new counts. A viral target's counts change during every load, so this amends the load
    /// and does not void it. The entry gets no younger, since a post's text may be old.
    pub(crate) fn write_counts(&self, target: &Target, counts: &Counts) {
        let counts = counts.clone();
        let with_counts = move |(value, tier): Loaded| (value.with_counts(&counts), tier);
        self.table.amend(&target.into(), with_counts);
    }
}

fn policy(key: &Key) -> CachePolicy {
    let mut policy = CachePolicy::default();
    if matches!(key, Key::Mine(..)) {
        policy.fresh_ms = MINE_FRESH_MS;
    }
    policy
}

impl Turn {
    pub(crate) async fn outcome(mut self) -> Result<Loaded> {
        let cause = |it: Failure| it.downcast::<Error>().unwrap_or(thumbup_cache::Error::Aborted);
        Ok(self.turn.outcome().await.map_err(cause)?)
    }
}

impl Fill {
    pub(crate) fn finish(self, outcome: Result<Loaded>) {
        let (value, tier) = match outcome {
            Ok(loaded) => loaded,
            Err(error) => {
                return self.fill.fail(Failure::new(thumbup_cache::Error::Load(Arc::new(error))));
            }
        };
        let key = self.fill.key();
        let rule = self.l1.rule(key);
        let terms = Terms { hot: self.hot || rule == Some(Rule::Pin), policy: policy(key) };
        let may_store = rule != Some(Rule::Bar) && tier != Tier::Stale;
        self.fill.finish((value, tier), may_store.then_some(terms));
    }
}

#[cfg(test)]
mod tests {
    use thumbup_store::{Kind, Kinds, Own, Post, PostId, Presence};

    use super::*;
    use crate::tiers::view::View;

    fn answer(liked: bool) -> Value {
        let kinds = liked.then_some(Kind::LIKE).into_iter().collect();
        Value::Mine(Own { kinds, counts: None })
    }

    fn liked(l1: &L1, key: &Key) -> Option<bool> {
        l1.get(key)
            .map(|(value, _)| matches!(value, Value::Mine(mine) if mine.kinds != Kinds::NONE))
    }

    #[test]
    fn only_a_hot_read_adds_an_entry_and_a_write_updates_it() {
        let (l1, key) = (L1::new(10), Key::parse("thumb:1:1").unwrap());
        l1.write(key.clone(), Some(answer(true)));
        l1.join(key.clone(), false).fill.unwrap().finish(Ok((answer(true), Tier::L2)));
        assert_eq!(liked(&l1, &key), None);
        l1.join(key.clone(), true).fill.unwrap().finish(Ok((answer(true), Tier::L2)));
        assert_eq!(liked(&l1, &key), Some(true));
        l1.write(key.clone(), Some(answer(false)));
        assert_eq!(liked(&l1, &key), Some(false));
    }

    #[test]
    fn a_slow_load_does_not_overwrite_a_newer_write() {
        let (l1, key) = (L1::new(10), Key::parse("thumb:1:1").unwrap());
        let slow = l1.join(key.clone(), true).fill.unwrap();
        assert!(l1.join(key.clone(), true).fill.is_none());
        l1.write(key.clone(), Some(answer(true)));
        let later = l1.join(key.clone(), true).fill.expect("a reader after the write loads afresh");
        slow.finish(Ok((answer(false), Tier::L2)));
        assert_eq!(liked(&l1, &key), None);
        later.finish(Ok((answer(true), Tier::L2)));
        assert_eq!(liked(&l1, &key), Some(true));
    }

    #[test]
    fn a_count_that_changes_during_a_load_is_kept() {
        let id = PostId::new(1).unwrap();
        let (l1, key) = (L1::new(10), Key::from(id));
        let post = Post { id, draft: <_>::default(), created_at: "".into(), updated_at: "".into() };
        let fill = l1.join(key.clone(), true).fill.unwrap();
        l1.write_counts(&id.into(), &Counts::of_post(6));
        fill.finish(Ok((
            Value::Target(Presence::Live(View::new(Counts::of_post(5), Some(post.into())))),
            Tier::L2,
        )));
        let Some((Value::Target(Presence::Live(view)), _)) = l1.get(&key) else {
            panic!("not stored")
        };
        assert!(view.post().json.ends_with(br#""like_count":6}"#));
    }

    #[test]
    fn large_posts_are_bounded_by_bytes_and_small_ones_by_entries() {
        let held = |entries, content_bytes| {
            let (l1, id) = (L1::new(entries), PostId::new(1).unwrap());
            let mut post =
                Post { id, draft: <_>::default(), created_at: "".into(), updated_at: "".into() };
            post.draft.content = "x".repeat(content_bytes);
            let value =
                Value::Target(Presence::Live(View::new(Counts::of_post(0), Some(post.into()))));
            let keys = (1..=1_100).map(|id| Key::from(PostId::new(id).unwrap()));
            for key in keys.clone() {
                l1.join(key.clone(), true).fill.unwrap().finish(Ok((value.clone(), Tier::L2)));
            }
            keys.filter(|key| l1.holds(key)).count()
        };
        assert_eq!(held(1_000, 100), 1_000);
        assert_eq!(held(1_000, 65_535), 511);
        assert_eq!(held(100_000, 65_535), 1_100);
    }
}
