//! The one write: changes reach the store directly, or through the journal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::l2::Announcement;
use thumbup_store::{Change, Kinds, Mode, Presence, Store, Target, User, Written};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Reader;
use super::commits::Commits;
use crate::gate::Gate;
use crate::journal::{self, Journal};
use crate::observe::hot_keys::Access;
use crate::observe::key::Key;
use crate::observe::metrics::METRICS;
use crate::tiers::Tiers;
use crate::tiers::read::Need;
use crate::tiers::tier::Tier;

/// So many changes of batch requests are on their way at once. A single click waits behind no more.
const MAX_BATCHED: usize = 2_000;
const BATCH_TIMEOUT: Duration = Duration::from_secs(10);

/// For the exact counts after a user's second change of a target in a moment. Past it, the reply is
/// marked as stale.
const COUNT_TIMEOUT: Duration = Duration::from_secs(2);

/// Only a post can be absent or deleted.
type Outcome = Result<Presence<Written>>;

enum Path {
    Database(Commits),
    Journal(Arc<Journal>),
}

pub(crate) struct Writer {
    pub(super) store: Store,
    pub(super) mode: Mode,
    pub(super) tiers: Arc<Tiers>,
    reader: Arc<Reader>,
    gate: Arc<Gate>,
    path: Path,
    batched: Semaphore,
}

impl Writer {
    pub(crate) fn new(store: Store, mode: Mode, reader: Arc<Reader>, gate: Arc<Gate>) -> Arc<Self> {
        let tiers = reader.tiers.clone();
        let path = match reader.journal.clone() {
            Some(journal) => Path::Journal(journal),
            None => Path::Database(Commits::new(store.clone(), mode.clone(), tiers.clone())),
        };
        Arc::new(Self {
            store,
            mode,
            tiers,
            reader,
            gate,
            path,
            batched: Semaphore::new(MAX_BATCHED),
        })
    }

    pub(crate) async fn apply_one(&self, change: Change) -> Outcome {
        self.apply(vec![change]).await.remove(0)
    }

    /// Returns once the changes are safe under the ack mode. Only a lone change gets counts that are
    /// sure to include the user's earlier ones.
    pub(crate) async fn apply(&self, changes: Vec<Change>) -> Vec<Outcome> {
        self.gate.confirm_refusals(&changes).await;
        let turn = match changes.len() {
            0 | 1 => Ok(None),
            many => timeout(BATCH_TIMEOUT, self.batched.acquire_many(many as u32)).await.map(Some),
        };
        let start = Instant::now();
        let outcomes = match (&turn, &self.path) {
            (Err(_), _) => vec![Err(Error::Busy("too many batches are waiting")); changes.len()],
            (_, Path::Database(commits)) => self.commit(commits, &changes).await,
            (_, Path::Journal(journal)) => self.append_all(journal, &changes).await,
        };
        let share = start.elapsed() / changes.len().max(1) as u32;
        for (Change { user, target, .. }, outcome) in changes.into_iter().zip(&outcomes) {
            self.tiers.hot.count_time((&target).into(), share);
            let mine = Key::Mine(user, target);
            // Dropped and not updated, since two changes may get here in another order than they were made.
            self.tiers.l1.rule(&mine).iter().for_each(|_| self.tiers.l1.write(mine.clone(), None));
            self.tiers.hot.count(mine, Access::Write);
            count_in_metrics(outcome);
        }
        let at_least = |it: Written| Written { counts: it.counts.at_least(it.kinds), ..it };
        outcomes.into_iter().map_ok(|outcome| outcome.map(at_least)).collect()
    }

    /// Takes the answer out of this host's L1, and the user out of Redis.
    pub(crate) async fn purge(&self, user: &User, target: &Target) -> Result<()> {
        self.tiers.l1.write(Key::Mine(user.clone(), target.clone()), None);
        match &self.path {
            Path::Database(_) => Ok(()),
            Path::Journal(journal) => journal.forget(user).await,
        }
    }

    /// Returns once the database has every change that has been acknowledged.
    pub(crate) async fn flushed(&self) -> Result<()> {
        self.flushed_within(journal::DEADLINE).await
    }

    pub(super) async fn flushed_within(&self, max_wait: Duration) -> Result<()> {
        match &self.path {
            Path::Database(_) => Ok(()),
            Path::Journal(journal) => journal.flushed(max_wait).await,
        }
    }

    /// Returns once no host can acknowledge a change that the stored bans, locks and merges forbid.
    pub(super) async fn enforce(&self) -> Result<()> {
        self.store.refresh_restrictions().await?;
        if let Path::Journal(journal) = &self.path {
            let version = self.store.restrictions().version();
            journal.restrict(version).await?;
        }
        self.tiers.announcer.announce(Announcement::Log).await;
        Ok(())
    }

    async fn commit(&self, commits: &Commits, changes: &[Change]) -> Vec<Outcome> {
        // A transaction finds out by itself, but a banned user or a made-up post must not get that far.
        let refusals = changes.iter().map(async |change @ Change { target, .. }| {
            if let Err(refusal) = self.gate.check(change) {
                return Some(Err(refusal));
            }
            if !target.must_be_created() || self.tiers.known.knows(target) {
                self.tiers.hot.count(target.into(), Access::Write);
                return None;
            }
            let cached = Box::pin(self.cached(target)).await;
            Some(cached).filter(|it| !matches!(it, Ok(Presence::Live(_))))
        });
        let refusals = join_all(refusals).await;
        let rest =
            changes.iter().zip(&refusals).filter(|(_, it)| it.is_none()).map(|it| it.0.clone());
        let mut written = commits.write(rest.collect()).await.into_iter();
        refusals.into_iter().filter_map(|refusal| refusal.or_else(|| written.next())).collect()
    }

    /// Changes of one user and one target take turns, and the rest go at once. After a failure that
    /// leaves a pair in doubt, its later changes fail too.
    async fn append_all(&self, journal: &Journal, changes: &[Change]) -> Vec<Outcome> {
        let pairs = changes.iter().enumerate().into_group_map_by(|(_, it)| (&it.user, &it.target));
        let pairs = pairs.into_values().sorted_unstable_by_key(|steps| steps[0].0);
        let each = pairs.map(async |steps| {
            let mut outcomes = Vec::<(usize, Outcome)>::with_capacity(steps.len());
            for (index, change) in steps {
                let outcome = match outcomes.last() {
                    Some((_, Err(error))) if !error.is_refusal() => Err(error.clone()),
                    _ => self.append(journal, change, changes.len() == 1).await,
                };
                outcomes.push((index, outcome));
            }
            outcomes
        });
        let outcomes = join_all(each).await.into_iter().flatten();
        outcomes.sorted_unstable_by_key(|(index, _)| *index).map(|(_, outcome)| outcome).collect()
    }

    async fn append(&self, journal: &Journal, change: &Change, needs_counts: bool) -> Outcome {
        let Change { user, target, kind, action, .. } = change;
        let Written { mut counts, mut is_stale, .. } = match self.cached(target).await? {
            Presence::Live(cached) => cached,
            missing => return Ok(missing),
        };
        let before = journal.set(change).await?;
        let kinds = before.kinds.after(*action, *kind);
        counts.shift(before.kinds, kinds);
        if before.is_recent && needs_counts {
            let asked = vec![(target.clone(), kinds)];
            let exact = Box::pin(self.reader.counts_with(user, asked, COUNT_TIMEOUT)).await;
            is_stale = exact.is_none();
            counts = exact.and_then(|mut all| all.remove(0)).unwrap_or(counts);
        }
        Ok(Presence::Live(Written { changed: kinds != before.kinds, kinds, counts, is_stale }))
    }

    /// The outcome of a change that does nothing, from the caches.
    async fn cached(&self, target: &Target) -> Outcome {
        let need = Need { access: Some(Access::Write), ..Need::COUNTS };
        let (seen, tier) = self.reader.read_one(target, None, need).await?;
        let (kinds, is_stale) = (Kinds::NONE, tier == Tier::Stale);
        Ok(seen.map(|it| Written { changed: false, kinds, counts: it.counts, is_stale }))
    }
}

fn count_in_metrics(outcome: &Outcome) {
    match outcome {
        Ok(Presence::Live(_)) => METRICS.likes.inc(),
        Ok(_) | Err(Error::Limited(_)) => {}
        Err(error) if error.is_refusal() => {}
        Err(error) => {
            METRICS.refused_likes.inc();
            *METRICS.refusal.lock() = error.summary();
        }
    }
}
