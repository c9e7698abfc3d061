//! Pins and bars. They are kept in the database, so that they hold on hosts that start later, and
//! without Redis.

use std::sync::Arc;

use parking_lot::Mutex;
use thumbup_backends::clock::unix_ms;
use thumbup_backends::error::Result;
use thumbup_backends::l2::Announcement;
use thumbup_store::{RuleRow, Store, Target};

use super::vitals::Heartbeat;
use crate::delivery::announcer::Announcer;
use crate::observe::key::Key;
use crate::tiers::l1::{L1, Rule};

pub(crate) const MAX_RULES: usize = 256;

const NEVER: i64 = i64::MAX;

#[derive(Clone, PartialEq)]
pub(crate) struct ActiveRule {
    pub(crate) key: Key,
    pub(crate) rule: Rule,
    pub(crate) until_unix_ms: Option<i64>,
}

pub(crate) struct Rules {
    store: Store,
    l1: Arc<L1>,
    announcer: Announcer,
    active: Mutex<Vec<ActiveRule>>,
    /// Keeps an earlier reading from being applied after a later one.
    reloading: tokio::sync::Mutex<()>,
    /// The follower of the change log shows here that the database answers.
    pub(crate) database: Heartbeat,
}

impl Rules {
    pub(super) async fn start(
        store: Store,
        l1: Arc<L1>,
        announcer: Announcer,
    ) -> Result<Arc<Self>> {
        let (active, reloading) = Default::default();
        let rules = Self { store, l1, announcer, active, reloading, database: Heartbeat::new() };
        rules.reload().await?;
        Ok(rules.into())
    }

    pub(crate) fn drop_expired(&self) {
        // Unless a reading is under way, which has none.
        if let (Ok(_in_order), current) = (self.reloading.try_lock(), self.list())
            && current.len() < self.active.lock().len()
        {
            self.apply(current);
        }
    }

    pub(crate) fn list(&self) -> Vec<ActiveRule> {
        let holds = |rule: &&ActiveRule| rule.until_unix_ms.is_none_or(|until| until > unix_ms());
        self.active.lock().iter().filter(holds).cloned().collect()
    }

    pub(super) fn pinned_targets(&self) -> Vec<Target> {
        let pins = self.list().into_iter().filter(|active| active.rule == Rule::Pin);
        pins.filter_map(|pin| pin.key.into_target()).collect()
    }

    /// Replaces the key's rule. Returns `None` if there are [`MAX_RULES`] already.
    pub(crate) async fn set(
        &self,
        key: Key,
        rule: Rule,
        seconds: Option<u32>,
    ) -> Result<Option<ActiveRule>> {
        let until_unix_ms = seconds.map(|seconds| unix_ms() + i64::from(seconds) * 1_000);
        let row = RuleRow {
            key: key.name(),
            action: rule.name().into(),
            until_unix_ms: until_unix_ms.unwrap_or(NEVER),
        };
        let fits = self.store.set_rule(&row, unix_ms(), MAX_RULES).await?;
        self.spread().await;
        Ok(fits.then_some(ActiveRule { key, rule, until_unix_ms }))
    }

    pub(crate) async fn lift(&self, key: &Key, rule: Rule) -> Result<()> {
        self.store.lift_rule(&key.name(), rule.name()).await?;
        self.spread().await;
        Ok(())
    }

    pub(super) async fn lift_under(&self, prefix: &str) -> Result<()> {
        self.store.lift_rules_under(prefix).await?;
        self.reload().await
    }

    /// Whatever fails here, the change log makes up for.
    async fn spread(&self) {
        let _ = self.reload().await;
        self.announcer.announce(Announcement::Log).await;
    }

    pub(crate) async fn reload(&self) -> Result<()> {
        let _in_order = self.reloading.lock().await;
        let rows = self.store.rules(unix_ms()).await?;
        self.database.beat();
        let active = rows.into_iter().filter_map(|row| {
            Some(ActiveRule {
                key: Key::parse(&row.key)?,
                rule: Rule::parse(&row.action)?,
                until_unix_ms: Some(row.until_unix_ms).filter(|&until| until != NEVER),
            })
        });
        self.apply(active.collect());
        Ok(())
    }

    fn apply(&self, active: Vec<ActiveRule>) {
        self.l1.set_rules(active.iter().map(|each| (each.key.clone(), each.rule)).collect());
        *self.active.lock() = active;
    }
}
