//! Idle connections, and when they are too old to use.
//!
//! A proxy or a DNS name can move to a new primary while open connections stay on the old one. So a
//! connection to a server has a maximum age, and a read-only error retires them all. So does the first
//! write that succeeds afterwards, or a read on the old primary could miss it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::engine::{CONNECT_TIMEOUT, Driver, Engine};
use crate::error::{Error, Fault, Result};

const MAX_WAIT_FOR_CONNECTION: Duration = Duration::from_secs(2);
pub(crate) const MAX_AGE: Duration = Duration::from_secs(10);
/// For those opened before a read-only error. At zero, a server that stays read-only would get a
/// new connection for every read.
const MAX_AGE_IN_DOUBT: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    pub(super) driver: Box<dyn Driver>,
    pub(super) opened: Instant,
}

#[derive(Clone, Copy, Default)]
struct Failover {
    last_read_only: Option<Instant>,
    /// When a write first succeeded after such an error.
    ended: Option<Instant>,
}

/// What the pools of one database share.
pub(crate) struct Server {
    pub(crate) engine: Box<dyn Engine>,
    /// Whether a like has been inserted on trial, and no lasting fault has shown since.
    pub(crate) has_taken_like: AtomicBool,
    failover: Mutex<Failover>,
    /// Statements whose callers have left.
    abandoned: Mutex<JoinSet<()>>,
}

impl Server {
    pub(crate) fn new(engine: Box<dyn Engine>) -> Arc<Self> {
        let (has_taken_like, failover, abandoned) = Default::default();
        Arc::new(Self { engine, has_taken_like, failover, abandoned })
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        let (opened, driver) = (Instant::now(), timeout(CONNECT_TIMEOUT, self.engine.connect()));
        let driver = driver.await.map_err(|_| Error::database("connecting timed out"))??;
        Ok(Connection { driver, opened })
    }

    pub(super) fn finish_in_background(
        &self,
        statement: impl Future<Output = ()> + Send + 'static,
    ) {
        let mut abandoned = self.abandoned.lock();
        while abandoned.try_join_next().is_some() {}
        abandoned.spawn(statement);
    }

    pub(super) fn note_write(&self) {
        let failover = &mut *self.failover.lock();
        if failover.last_read_only > failover.ended {
            failover.ended = Some(Instant::now());
        }
    }

    pub(super) fn learn_of(&self, fault: Fault) {
        self.has_taken_like.store(false, Relaxed);
        if fault == Fault::ReadOnly {
            self.failover.lock().last_read_only = Some(Instant::now());
        }
    }
}

pub(crate) struct Pool {
    pub(crate) server: Arc<Server>,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Pool {
    pub(crate) fn new(server: Arc<Server>, size: usize) -> Arc<Self> {
        Arc::new(Self { server, permits: Arc::new(Semaphore::new(size)), idle: Mutex::default() })
    }

    /// The right to use a connection, and an idle one if there is any.
    pub(super) async fn take(&self) -> Result<(OwnedSemaphorePermit, Option<Connection>)> {
        let Ok(Ok(permit)) =
            timeout(MAX_WAIT_FOR_CONNECTION, self.permits.clone().acquire_owned()).await
        else {
            return Err(Error::Busy);
        };
        let mut idle = self.idle.lock();
        if let Some(max_idle) = self.server.engine.dialect().max_idle {
            let (now, Failover { last_read_only, ended }) =
                (Instant::now(), *self.server.failover.lock());
            idle.retain(|(Connection { opened, driver }, since)| {
                let in_doubt = last_read_only.is_some_and(|at| *opened <= at);
                let max_age = if in_doubt { MAX_AGE_IN_DOUBT } else { MAX_AGE };
                let is_young = now - *opened < max_age && Some(*opened) > ended;
                is_young && now - *since < max_idle && !driver.is_stale()
            });
        }
        Ok((permit, idle.pop().map(|(connection, _)| connection)))
    }

    pub(super) fn give_back(&self, connection: Connection) {
        self.idle.lock().push((connection, Instant::now()));
    }
}
