//! Decides a read: from memory, from Redis, or from Redis for everyone.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::heat::{Count, Id};
use super::miss::Miss;
use super::replies::{Decision, Read, ReplyCache, answer};
use crate::reason::Reason;

pub(crate) enum Lookup {
    Now(Decision),
    Later(BoxFuture<'static, Decision>),
}

impl ReplyCache {
    /// For [`lookup`](Self::lookup): counts a read, at once only if its count `is_needed`.
    pub(crate) fn count(&self, id: Id, is_needed: bool) -> Count {
        if is_needed {
            return self.heat.count_now(id);
        }
        self.heat.count_later(id, 1);
        Count::default()
    }

    pub(crate) fn lookup(
        self: &Arc<Self>,
        read: &Read<'_>,
        count: impl FnOnce(bool) -> Count,
    ) -> Lookup {
        let last = self.last(read.cache_key).map(|entry| (entry, self.reader(read.stripes)));
        let found = last.as_ref().filter(|(entry, reader)| entry.suits(*reader));
        if let Some((entry, reader)) = found
            && reader.at < entry.refresh_at
        {
            count(false);
            return Lookup::Now(answer(entry, read.waits_since));
        }
        // Just after a count has halved, it is too low to show a rate near the limit.
        let min_rate = read.settings.min_rate;
        let is_hot = min_rate == 0
            || count(true).is_hot(min_rate)
            || last.as_ref().is_some_and(|(entry, reader)| entry.has_rate(min_rate, reader.at));
        let refusal = if !is_hot {
            Some(Reason::Cold)
        } else if !read.keys.iter().all(|key| read.settings.may_cache(key)) {
            Some(Reason::Excluded)
        } else {
            (!read.may_fill).then_some(Reason::Connection)
        };
        let try_to_fill = || {
            let fill = self.table.join(read.cache_key.into()).fill?;
            Some(Miss::new(self, read).begin(fill))
        };
        Lookup::Now(match (found, refusal) {
            (None, Some(reason)) => Decision::Forward(reason),
            (None, None) if read.waits_since.is_some() => {
                return Lookup::Later(Miss::new(self, read).resolve().boxed());
            }
            (None, None) => try_to_fill().unwrap_or(Decision::Forward(Reason::Changing)),
            // One reader refreshes it before its time is up, while the others go on hitting.
            (Some((entry, _)), refusal) => {
                let refresh = refusal.is_none().then(try_to_fill).flatten();
                let refresh = refresh.filter(|it| matches!(it, Decision::Fill(_)));
                refresh.unwrap_or_else(|| answer(entry, read.waits_since))
            }
        })
    }
}
