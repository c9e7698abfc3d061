//! The one read: targets as a caller sees them.
//!
//! A user's counts always include their own reactions. Cached counts lag, so where that could show,
//! they are read together with the user's rows, and moved by what the journal has yet to flush.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use itertools::Itertools;
use thumbup_backends::error::Result;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_core::Freshness;
use thumbup_store::{
    About, Answer, Bookmark, Counts, Extent, Kind, Kinds, Own, Page, Presence, Question, Reaction,
    Target, User,
};

use crate::journal::Journal;
use crate::observe::hot_keys::Access;
use crate::observe::key::Key;
use crate::observe::metrics::METRICS;
use crate::tiers::Tiers;
use crate::tiers::l1::Rule;
use crate::tiers::load_limiter::Demand;
use crate::tiers::read::{Loaded, Need};
use crate::tiers::tier::Tier;
use crate::tiers::view::{Value, View};

/// How long a reply that Redis could give waits for the database's counts.
const COUNT_TIMEOUT: Duration = Duration::from_millis(400);

/// A target, as one caller sees it.
pub(crate) struct Seen {
    pub(crate) counts: Counts,
    /// `None` without a user, or if no back end can tell.
    pub(crate) mine: Option<Kinds>,
    pub(crate) is_locked: bool,
    /// As it is cached. A post has one if its text was needed.
    view: Option<Arc<View>>,
}

impl Seen {
    pub(crate) fn liked(&self) -> Option<bool> {
        self.mine.map(|mine| mine != Kinds::NONE)
    }

    /// For a read of a post's text. Its counts may differ from the caller's.
    pub(crate) fn view(&self) -> &Arc<View> {
        self.view.as_ref().expect("the text was asked for")
    }
}

/// With the tier that had it, which is stale too if the user's part is not sure.
type Reading = Result<(Presence<Seen>, Tier)>;

/// What a user has given to each of some targets, and whether that is sure.
type Owns = Result<(Vec<Own>, bool)>;

/// Where a page starts, and how many items it may have.
type Span = (Bookmark, usize);

pub(crate) struct Reader {
    pub(super) tiers: Arc<Tiers>,
    pub(super) journal: Option<Arc<Journal>>,
}

impl Reader {
    pub(crate) fn new(tiers: Arc<Tiers>, journal: Option<Arc<Journal>>) -> Arc<Self> {
        Arc::new(Self { tiers, journal })
    }

    /// Takes distinct targets, and gives each in order. A page without its hearts is better than none,
    /// so a failure to tell what the user has given fails no target.
    pub(crate) async fn read(
        &self,
        targets: &[Target],
        user: Option<&User>,
        need: Need,
    ) -> Vec<Reading> {
        let is_live = targets.iter().map(|it| self.tiers.store.reach(it).is_ok());
        if is_live.clone().all(|it| it) {
            return self.read_together(targets, user, need).await;
        }
        Box::pin(self.read_apart(targets, is_live.collect(), user, need)).await
    }

    /// Keeps a shard that is down from spoiling the targets of the others.
    async fn read_apart(
        &self,
        targets: &[Target],
        is_live: Vec<bool>,
        user: Option<&User>,
        need: Need,
    ) -> Vec<Reading> {
        let part = async |wanted| {
            let part =
                targets.iter().zip(&is_live).filter(|it| *it.1 == wanted).map(|it| it.0.clone());
            self.read_together(&part.collect_vec(), user, need).await.into_iter()
        };
        let mut parts: [_; 2] = join(part(false), part(true)).await.into();
        is_live.iter().map(|&it| parts[usize::from(it)].next().expect("one for each")).collect()
    }

    async fn read_together(
        &self,
        targets: &[Target],
        user: Option<&User>,
        need: Need,
    ) -> Vec<Reading> {
        let mut all: Vec<Reading> = match user.filter(|_| !targets.is_empty()) {
            Some(user) => Box::pin(self.read_as(user, targets, need)).await,
            None => self
                .tiers
                .get(targets, need, None)
                .await
                .0
                .into_iter()
                .map(|it| seen(it, None))
                .collect(),
        };
        let restrictions = self.tiers.store.restrictions();
        for (reading, target) in all.iter_mut().zip(targets) {
            if let Ok((Presence::Live(seen), _)) = reading {
                seen.is_locked = restrictions.is_locked(target);
            }
        }
        all
    }

    pub(crate) async fn read_one(
        &self,
        target: &Target,
        user: Option<&User>,
        need: Need,
    ) -> Reading {
        self.read(std::slice::from_ref(target), user, need).await.remove(0)
    }

    async fn read_as(&self, user: &User, targets: &[Target], need: Need) -> Vec<Reading> {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot tell what users like");
        let Tiers { l1, hot, .. } = &*self.tiers;
        // A feed would fill the detector with keys that nobody asks for twice.
        let key = targets.iter().exactly_one().ok().map(|it| Key::Mine(user.clone(), it.clone()));
        key.iter().for_each(|key| hot.count(key.clone(), Access::Read));
        let pinned = key.filter(|key| l1.rule(key) == Some(Rule::Pin));
        let (mut all, owns) = match pinned.as_ref().and_then(|key| l1.get(key)) {
            Some((Value::Mine(own), Freshness::Fresh)) => {
                (self.tiers.get(targets, need, None).await.0, Ok((vec![own], true)))
            }
            _ => {
                let fill = pinned.and_then(|key| l1.join(key, true).fill);
                let (all, owns) = self.load(user, targets, need).await;
                if let (Some(fill), Ok((owns, true))) = (fill, &owns) {
                    fill.finish(Ok((Value::Mine(owns[0].clone()), Tier::Database)));
                }
                (all, owns)
            }
        };
        let (owns, is_sure) = owns.inspect_err(|error| FAILING.report(error)).unwrap_or_default();
        for ((loaded, own), target) in all.iter_mut().zip(&owns).zip(targets) {
            // The user has reacted to a post that a cache has yet to hear of.
            if own.counts.is_some() && matches!(loaded, Ok((Presence::Absent, _))) {
                self.tiers.forget(std::slice::from_ref(target));
                *loaded =
                    self.tiers.get(std::slice::from_ref(target), need, None).await.0.remove(0);
            }
        }
        let mut owns = owns.into_iter();
        let each = all.into_iter().map(|loaded| seen(loaded, owns.next()));
        each.map_ok(|(seen, tier)| (seen, if is_sure { tier } else { Tier::Stale })).collect()
    }

    async fn load(&self, user: &User, targets: &[Target], need: Need) -> (Vec<Loaded>, Owns) {
        let Some(journal) = &self.journal else {
            METRICS.user_lookups.inc();
            let about =
                About { user: user.clone(), targets: targets.into(), extent: Extent::Usual };
            let (all, answer) = self.tiers.get(targets, need, Some(about)).await;
            return (all, answer.expect("a user's answer").map(|it| (each_own(it, targets), true)));
        };
        let owns = async {
            let Ok(answers) = journal.kinds(user, targets).await else {
                // The rows lack what is still in the journal.
                METRICS.user_lookups.inc();
                return Ok((self.stored(user, targets).await?, false));
            };
            let mut owns =
                answers.iter().map(|it| Own { kinds: it.kinds, counts: None }).collect_vec();
            let recent = answers.iter().positions(|answer| answer.is_recent).collect_vec();
            METRICS.user_lookups.inc_by((!recent.is_empty()).into());
            let asked = recent.iter().map(|&index| (targets[index].clone(), owns[index].kinds));
            let counts = self.counts_with(user, asked.collect(), COUNT_TIMEOUT).await;
            let is_sure = counts.is_some();
            recent
                .into_iter()
                .zip(counts.into_iter().flatten())
                .for_each(|(at, it)| owns[at].counts = it);
            Ok((owns, is_sure))
        };
        let ((all, _), owns) = join(self.tiers.get(targets, need, None), owns).await;
        (all, owns)
    }

    async fn stored(&self, user: &User, targets: &[Target]) -> Result<Vec<Own>> {
        let about =
            Some(About { user: user.clone(), targets: targets.into(), extent: Extent::Counted });
        Ok(each_own(self.tiers.lanes.call(Question { counted: Vec::new(), about }).await?, targets))
    }

    /// What each target's counts will be once the user's rows say these kinds. `None` if the database
    /// fails or is slow.
    pub(super) async fn counts_with(
        &self,
        user: &User,
        asked: Vec<(Target, Kinds)>,
        max_wait: Duration,
    ) -> Option<Vec<Option<Counts>>> {
        let (targets, kinds): (Vec<_>, Vec<_>) = asked.into_iter().unzip();
        if targets.is_empty() {
            return Some(Vec::new());
        }
        let stored =
            tokio::time::timeout(max_wait, self.stored(user, &targets)).await.ok()?.ok()?;
        let each =
            stored.into_iter().zip(kinds).map(|(Own { kinds: before, mut counts }, after)| {
                counts.iter_mut().for_each(|counts| counts.shift(before, after));
                counts
            });
        Some(each.collect())
    }

    /// Who has given the kind to the target, the newest first.
    pub(crate) async fn page_of_target(
        &self,
        target: &Target,
        kind: Kind,
        span: Span,
    ) -> Result<Page<Reaction, Bookmark>> {
        Ok(self.tiers.loads.acquire(Demand::Cold).await?.page_of_target(target, kind, span).await?)
    }

    /// What these users have given to these targets.
    pub(crate) async fn look_up(
        &self,
        targets: &[Target],
        users: &[User],
    ) -> Result<Vec<Reaction>> {
        Ok(self.tiers.loads.acquire(Demand::Cold).await?.look_up(targets, users).await?)
    }

    /// What the user has given, the newest first.
    pub(crate) async fn page_of_user(
        &self,
        user: &User,
        type_name: Option<&str>,
        span: Span,
    ) -> Result<Page<Reaction, Bookmark>> {
        let store = self.tiers.loads.acquire(Demand::Cold).await?;
        Ok(store.page_of_user(user, type_name, span).await?)
    }
}

fn each_own(Answer { mut own, .. }: Answer, targets: &[Target]) -> Vec<Own> {
    let take = |target| if own.is_empty() { None } else { own.remove(target) };
    targets.iter().map(take).map(Option::unwrap_or_default).collect()
}

fn seen(loaded: Loaded, own: Option<Own>) -> Reading {
    let (found, tier) = loaded?;
    let seen = found.map(|(cached, view)| {
        let mine = own.as_ref().map(|it| it.kinds);
        let counts = match own {
            Some(Own { kinds, counts }) => counts.unwrap_or(cached).at_least(kinds),
            None => cached,
        };
        Seen { counts, mine, is_locked: false, view }
    });
    Ok((seen, tier))
}
