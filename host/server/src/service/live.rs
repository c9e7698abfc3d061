//! Follows the counts of the targets that streams show.
//!
//! One task reads them for all viewers, four times a second, so the cost follows neither the likes nor the viewers.
//! It asks the database, since the change log would take twice as long, and knows nothing of posts. Each target
//! keeps only its last event, so a slow viewer skips counts.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Counts, Target, Type};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::types::Types;
use crate::tiers::Tiers;

/// From one round's events to the next round.
const PAUSE: Duration = Duration::from_millis(250);
/// So many targets are read in every round: those that have moved lately, and then those with the most viewers.
const MAX_EAGER: usize = 500;
const RECENT_ROUNDS: u64 = 40;
/// The others are looked at once in so many rounds, and in this host's memory first.
const LAZY_ROUNDS: u64 = 4;
const MAX_TARGETS: usize = 50_000;
/// For the first counts of a stream, and for the last.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes the event that every viewer of a target gets.
pub(crate) type Render = fn(&Type, &Target, &Counts) -> Bytes;

pub(crate) struct Live {
    tiers: Arc<Tiers>,
    types: Arc<Types>,
    render: Render,
    state: Mutex<State>,
    /// The last round that has read all that was due.
    finished: watch::Sender<u64>,
    has_viewers: Notify,
    closing: CancellationToken,
}

#[derive(Default)]
struct State {
    targets: HashMap<Target, Watched>,
    /// The last that has begun.
    round: u64,
}

#[derive(Default)]
struct Watched {
    event: watch::Sender<Bytes>,
    /// The round that its newest viewer waits for, and that in which it last moved.
    awaited: u64,
    moved: Option<u64>,
}

impl Live {
    pub(crate) fn start(tiers: Arc<Tiers>, types: Arc<Types>, render: Render) -> Arc<Self> {
        let (state, finished, has_viewers, closing) = Default::default();
        let live = Arc::new(Self { tiers, types, render, state, finished, has_viewers, closing });
        tasks::service("live counts", live.clone().keep_reading());
        live
    }

    /// Takes distinct targets. Each receiver first gives counts that were read after this call began.
    pub(crate) async fn subscribe(
        &self,
        targets: Vec<Target>,
    ) -> Result<Vec<watch::Receiver<Bytes>>> {
        targets.iter().try_for_each(|target| self.tiers.store.reach(target))?;
        let (round, receivers) = {
            let State { targets: all, round } = &mut *self.state.lock();
            if self.closing.is_cancelled() {
                return Ok(Vec::new());
            }
            if all.len() + targets.iter().filter(|it| !all.contains_key(it)).count() > MAX_TARGETS {
                return Err(Error::Busy("this host follows too many targets"));
            }
            let each = targets.into_iter().map(|target| {
                let watched = all.entry(target).or_default();
                watched.awaited = *round + 1;
                let mut receiver = watched.event.subscribe();
                receiver.mark_changed();
                receiver
            });
            (*round + 1, each.collect())
        };
        self.has_viewers.notify_one();
        let mut finished = self.finished.subscribe();
        let is_read = timeout(READ_TIMEOUT, finished.wait_for(|&it| it >= round)).await.is_ok();
        is_read.then_some(receivers).ok_or(Error::Busy("the counts cannot be read just now"))
    }

    pub(crate) fn is_half_full(&self) -> bool {
        self.state.lock().targets.len() >= MAX_TARGETS / 2
    }

    /// Every stream gets the counts once more, and ends.
    pub(crate) fn close(&self) {
        self.closing.cancel();
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.is_cancelled()
    }

    async fn keep_reading(self: Arc<Self>) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot read the live counts");
        let rounds = async {
            loop {
                if self.state.lock().targets.is_empty() {
                    self.has_viewers.notified().await;
                }
                self.read_round().await.unwrap_or_else(|error| FAILING.report(&error));
                sleep(PAUSE).await;
            }
        };
        self.closing.run_until_cancelled(rounds).await;
        sleep(PAUSE).await;
        let _ = timeout(READ_TIMEOUT, self.read_round()).await;
        self.state.lock().targets.clear();
    }

    async fn read_round(&self) -> Result<()> {
        let (round, mut due, lazy) = self.begin_round();
        for target in lazy {
            match self.tiers.remembered(&target) {
                Some(counts) => self.publish(round, &target, &counts),
                None => due.push(target),
            }
        }
        due.retain(|target| self.tiers.store.reach(target).is_ok());
        for targets in due.chunks(MAX_EAGER) {
            for (target, counts) in targets.iter().zip(self.tiers.read_through(targets).await?) {
                counts.live().iter().for_each(|counts| self.publish(round, target, counts));
            }
        }
        self.finished.send_replace(round);
        Ok(())
    }

    /// Returns its number, its eager targets and its lazy ones.
    fn begin_round(&self) -> (u64, Vec<Target>, Vec<Target>) {
        let (State { targets, round }, finished) =
            (&mut *self.state.lock(), *self.finished.borrow());
        *round += 1;
        targets.retain(|_, watched| !watched.event.is_closed());
        let mut all = targets.iter().collect_vec();
        let eager = all.len().min(MAX_EAGER);
        if eager < all.len() {
            all.select_nth_unstable_by_key(eager, |(_, Watched { event, moved, .. })| {
                Reverse((
                    moved.is_some_and(|at| *round - at < RECENT_ROUNDS),
                    event.receiver_count(),
                ))
            });
        }
        let lazy = all[eager..].iter().filter(|(target, watched)| {
            watched.awaited > finished
                || target.digest() % LAZY_ROUNDS == *round % LAZY_ROUNDS
                || self.is_closing()
        });
        (
            *round,
            all[..eager].iter().map(|it| it.0.clone()).collect(),
            lazy.map(|it| it.0.clone()).collect(),
        )
    }

    fn publish(&self, round: u64, target: &Target, counts: &Counts) {
        let Some(of) = self.types.get(target.type_name()) else { return };
        let new = (self.render)(&of, target, counts);
        if let Some(Watched { event, moved, .. }) = self.state.lock().targets.get_mut(target)
            && *event.borrow() != new
        {
            *moved = (!event.send_replace(new).is_empty()).then_some(round);
        }
    }
}
