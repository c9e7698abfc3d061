//! The last seconds, as the dashboard and the metrics both show them.

use std::sync::Arc;

use super::ledger::Row;
use super::traffic::{Totals, Traffic};
use crate::cache::ReplyCache;
use crate::reason::Reason;
use crate::settings::Settings;
use crate::upstream::Routes;

pub(super) struct View<'a> {
    pub(super) settings: Arc<Settings>,
    pub(super) invalidations: u64,
    pub(super) traffic: &'a Traffic,
    pub(super) cache: &'a ReplyCache,
    pub(super) routes: Arc<Routes>,
    pub(super) seconds: f64,
    pub(super) recent: Totals,
    /// Hottest first.
    pub(super) keys: Vec<(Box<[u8]>, Row)>,
}

impl View<'_> {
    /// Why most of a key's reads go to Redis, if they do.
    pub(super) fn reason(&self, key: &[u8], row: &Row) -> Option<Reason> {
        let commonest =
            row.reasons.iter().max_by_key(|(_, count)| **count).map(|(reason, _)| *reason);
        let reason = if self.settings.may_cache(key) { commonest } else { Some(Reason::Excluded) };
        reason.filter(|_| 2 * row.spared < row.uses - row.writes)
    }

    pub(super) fn rate(&self, count: u64) -> f64 {
        count as f64 / self.seconds
    }
}
