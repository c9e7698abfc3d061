//! A target's newest reactions. They are cached beside its counts, and go when those change.

use itertools::Itertools;
use thumbup_backends::error::Result;
use thumbup_backends::l2::{Lookup, Slot};
use thumbup_core::Freshness;
use thumbup_store::{Counts, Kind, Presence, Reaction, Target, User};

use super::Tiers;
use super::lanes::Recent;
use crate::tiers::view::Value;

impl Tiers {
    /// In the order asked. What no cache has is loaded together.
    pub(crate) async fn recent(&self, asked: &[(Target, Counts)]) -> Result<Vec<Recent>> {
        let views = asked.iter().map(|(target, counts)| match self.l1.get(&target.into()) {
            Some((Value::Target(Presence::Live(view)), Freshness::Fresh | Freshness::Refresh)) => {
                Some(view).filter(|view| view.counts == *counts)
            }
            _ => None,
        });
        let views = views.collect_vec();
        let at_hand = asked.iter().zip(&views).map(|((_, counts), view)| match view {
            _ if counts.is_zero() => Some(Recent::default()),
            view => view.as_ref()?.recent.get().cloned(),
        });
        let mut found = at_hand.collect_vec();
        let missing = found.iter().positions(Option::is_none).collect_vec();
        let wanted = missing.iter().map(|&index| asked[index].0.clone()).collect_vec();
        for (index, recent) in missing.into_iter().zip(self.load_recent(&wanted).await?) {
            views[index].iter().for_each(|view| _ = view.recent.set(recent.clone()));
            found[index] = Some(recent);
        }
        Ok(found.into_iter().flatten().collect())
    }

    async fn load_recent(&self, asked: &[Target]) -> Result<Vec<Recent>> {
        asked.iter().try_for_each(|target| self.store.reach(target))?;
        let (slots, lease) = (asked.iter().map(|it| Slot::Recent(it.clone())), fastrand::u64(..));
        let slots = slots.collect_vec();
        let lookups = self.read_l2(&slots, lease).await;
        let cached = asked.iter().zip(&lookups).map(|(target, lookup)| match lookup {
            Lookup::Hit(Presence::Live(text)) => decode(target, text),
            _ => None,
        });
        let mut found = cached.collect_vec();
        let missing = found.iter().positions(Option::is_none).collect_vec();
        if !missing.is_empty() {
            let wanted = missing.iter().map(|&index| asked[index].clone()).collect_vec();
            let loaded = self.recents.call(wanted).await?;
            let mut fills = Vec::new();
            for (index, recent) in missing.into_iter().zip(loaded) {
                if lookups[index] == Lookup::Leased {
                    let text = encode(&recent);
                    fills.push((slots[index].clone(), Some(Presence::Live(text))));
                }
                found[index] = Some(recent);
            }
            if let Some(l2) = &self.l2 {
                l2.fill(fills, lease).await;
            }
        }
        Ok(found.into_iter().flatten().collect())
    }
}

fn encode(recent: &[Reaction]) -> String {
    let each = recent.iter().map(|it| (&it.user, it.kind.place(), it.unix_ms)).collect_vec();
    serde_json::to_string(&each).expect("plain data")
}

fn decode(target: &Target, text: &str) -> Option<Recent> {
    let each: Vec<(User, usize, i64)> = serde_json::from_str(text).ok()?;
    let reaction = |(user, place, unix_ms)| {
        Some(Reaction { user, target: target.clone(), kind: Kind::at(place)?, unix_ms })
    };
    each.into_iter().map(reaction).collect()
}
