//! What this host knows of the database's cursors.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use thumbup_store::{Cursor, Position, Store};
use tokio::sync::Notify;

use crate::batcher::Batcher;
use crate::error::{Error, Result};

/// Cursors only move forward, so an old copy is safe to wait on.
#[derive(Clone)]
struct Known(Arc<RwLock<Vec<Cursor>>>);

impl Known {
    fn learn(&self, cursors: &[(usize, Cursor)]) {
        let mut known = self.0.write();
        for (partition, cursor) in cursors {
            if let Some(known) = known.get_mut(*partition) {
                known.latest_epoch = known.latest_epoch.max(cursor.latest_epoch);
                known.applied = known.applied.max(cursor.applied);
            }
        }
    }
}

pub struct KnownCursors {
    known: Known,
    /// However many requests wait, they share one query.
    refresh: Batcher<(), ()>,
    /// Wakes the flusher before its time.
    pub hurry: Notify,
    /// Why this host takes no more likes, once the database has said so.
    pub refusal: OnceLock<Error>,
}

impl KnownCursors {
    pub(super) fn new(store: Store, partitions: usize) -> Arc<Self> {
        let known = Known(Arc::new(RwLock::new(vec![Cursor::default(); partitions])));
        let learner = known.clone();
        let refresh = Batcher::spawn(usize::MAX, move |waiters: Vec<()>| {
            let (store, known) = (store.clone(), learner.clone());
            async move {
                known.learn(&store.cursors().await?);
                Ok(waiters)
            }
        });
        Arc::new(Self { known, refresh, hurry: Notify::new(), refusal: OnceLock::new() })
    }

    pub(super) fn learn(&self, cursors: &[(usize, Cursor)]) {
        self.known.learn(cursors);
    }

    pub(super) async fn refresh(&self) -> Result<()> {
        self.refresh.call(()).await
    }

    pub(super) fn cursor(&self, partition: usize) -> Cursor {
        self.known.0.read()[partition]
    }

    /// Returns once the database has the partition's likes up to `position`, or fails with
    /// [`Error::Epoch`] if that epoch is over. The caller sets the deadline.
    pub async fn reach(&self, partition: usize, position: Position) -> Result<()> {
        for attempt in 0_u64.. {
            let cursor = self.cursor(partition);
            if cursor.latest_epoch > position.epoch {
                return Err(Error::Epoch);
            }
            if cursor.applied >= position {
                break;
            }
            self.hurry.notify_one();
            tokio::time::sleep(Duration::from_millis((2 * attempt).min(50))).await;
            self.refresh().await?;
        }
        Ok(())
    }
}
