//! Follows the database's change log, and hears the other hosts' announcements.
//!
//! One small query asks whether there is anything to do: entries to read, rows for the sequencer, or
//! jobs. An announcement only makes that happen sooner, so any may be lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join;
use itertools::Itertools;
use thumbup_backends::clock::now_ms;
use thumbup_backends::error::Result;
use thumbup_backends::l2::Announcement;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Backlog, Counts, LogEntry, Mode, Store};
use tokio::sync::Notify;

use super::{Eraser, Jobs};
use crate::observe::fleet::Rules;
use crate::service::types::Types;
use crate::tiers::Tiers;

const PERIOD: Duration = Duration::from_millis(250);
const EXPIRY_PERIOD: Duration = Duration::from_secs(5);

/// The parts that the log keeps current.
pub(crate) struct Follower {
    pub(crate) store: Store,
    pub(crate) mode: Mode,
    pub(crate) tiers: Arc<Tiers>,
    pub(crate) types: Arc<Types>,
    pub(crate) rules: Arc<Rules>,
    pub(crate) eraser: Arc<Eraser>,
    pub(crate) jobs: Arc<Jobs>,
}

impl Follower {
    /// `position` is where the log ended before any of the parts read the database.
    pub(crate) fn start(self, mut position: i64) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot follow the change log");
        tasks::service("follower", async move {
            let (grown, mut expired) = (Notify::new(), Instant::now());
            let listen = self.tiers.announcer.listen(|announcement| match announcement {
                Announcement::Counts(all) => {
                    let all =
                        all.into_iter().map(|(target, counts)| (target, Counts::parse(&counts)));
                    self.tiers.note_counts(&all.collect_vec());
                }
                Announcement::Edited(targets) => self.tiers.forget(&targets),
                Announcement::Log => grown.notify_one(),
            });
            let follow = async {
                loop {
                    self.rules.drop_expired();
                    if let Err(error) = self.step(&mut position).await {
                        FAILING.report(&error);
                        // Another server may answer next, and lack the last commits.
                        self.tiers.counts.clear();
                        self.store.doubt_restrictions().await;
                    }
                    if expired.elapsed() >= EXPIRY_PERIOD {
                        let store = self.store.clone();
                        // Only a database that takes no writes fails this, which others report.
                        tasks::job("expiry", async move { store.expire().await });
                        expired = Instant::now();
                    }
                    let _ = tokio::time::timeout(PERIOD, grown.notified()).await;
                }
            };
            join(listen, follow).await
        });
    }

    async fn step(&self, position: &mut i64) -> Result<()> {
        let (start_ms, mut backlog) = (now_ms(), self.poll(position).await?);
        if backlog.needs_sequencer {
            // The sequencer writes, so it can wait for a lock while the database still answers reads.
            let meanwhile = async {
                loop {
                    tokio::time::sleep(PERIOD).await;
                    self.poll(position).await?;
                }
            };
            tokio::select! {
                sequenced = self.store.sequence(&self.mode) => sequenced?,
                failed = meanwhile => return failed,
            };
            backlog = self.poll(position).await?;
        }
        if backlog.is_whole {
            self.tiers.known.caught_up(start_ms);
        }
        Ok(())
    }

    async fn poll(&self, position: &mut i64) -> Result<Backlog> {
        let backlog = self.store.backlog().await?;
        if backlog.is_whole {
            self.rules.database.beat();
        }
        if backlog.has_jobs {
            self.jobs.due.notify_one();
        }
        self.read_to(backlog.log_end, position).await?;
        Ok(backlog)
    }

    async fn read_to(&self, end: i64, position: &mut i64) -> Result<()> {
        let mut is_behind = *position != end;
        while is_behind {
            let entries = self.store.log_after(*position).await?.filter(|all| !all.is_empty());
            if entries.is_none() {
                self.store.doubt_restrictions().await;
            }
            // Some have been missed, so anything may have changed.
            let entries = entries.unwrap_or_else(|| {
                self.tiers.known.note_gap();
                self.tiers.counts.clear();
                [LogEntry::Types, LogEntry::Rules, LogEntry::Erasures].map(|it| (end, it)).into()
            });
            let (positions, mut entries): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
            entries.dedup();
            for entry in entries {
                match entry {
                    LogEntry::Types => self.types.reload().await?,
                    LogEntry::Rules => self.rules.reload().await?,
                    LogEntry::Erasures => self.eraser.begun.notify_one(),
                    LogEntry::Targets { new, changed } => {
                        new.into_iter().for_each(|digest| self.tiers.known.learn(digest));
                        changed.into_iter().for_each(|digest| self.tiers.counts.forget(digest));
                    }
                }
            }
            *position = positions[positions.len() - 1];
            is_behind = *position < end;
        }
        Ok(())
    }
}
