//! The handle that every operation hangs on.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use crate::connection::{Permit, Pool, Server, Session};
use crate::engine::Engine;
use crate::error::{Error, Fault, Refusal, Result};
use crate::heavy_users::HeavyUsers;
use crate::names::Target;
use crate::restrictions::KnownRestrictions;
use crate::row::Value;
use crate::shards::{Shards, Slot};
use crate::types::KnownTypes;

/// Below 1,000, from where MariaDB turns a list into a subquery and may scan the table.
pub(crate) const MAX_LIST: usize = 900;
/// The most that Vitess gives to one query, unless it streams them.
pub(crate) const MAX_ROWS: usize = 10_000;
/// Connections for the host's own upkeep, beside those for loads.
const SPARE_READERS: usize = 4;

/// One database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    /// Reads and writes have a pool each, so that neither can starve the other.
    readers: Arc<Pool>,
    writers: Arc<Pool>,
    permit: Option<Arc<dyn Permit>>,
    pub(crate) heavy_users: Arc<HeavyUsers>,
    pub(crate) restrictions: Arc<KnownRestrictions>,
    pub(crate) last_seen: Arc<LastSeen>,
}

/// What blind writes go by, as the database last gave it.
#[derive(Default)]
pub(crate) struct LastSeen {
    pub(crate) types: KnownTypes,
    /// How far the database's clock is ahead of ours.
    pub(crate) clock_ahead_ms: AtomicI64,
}

impl Store {
    pub(crate) fn new(engine: Box<dyn Engine>, max_loads: usize) -> Self {
        let (writers, server) = (engine.dialect().writers, Server::new(engine));
        Self {
            readers: Pool::new(server.clone(), max_loads + SPARE_READERS),
            writers: Pool::new(server, writers),
            permit: None,
            heavy_users: Arc::default(),
            restrictions: Arc::default(),
            last_seen: Arc::default(),
        }
    }

    /// The same database, for operations that run under this permit.
    pub fn with_permit(&self, permit: impl Permit + 'static) -> Self {
        Self { permit: Some(Arc::new(permit)), ..self.clone() }
    }

    /// For people to read: `mysql`, `vitess`, `postgres` or `sqlite`.
    pub fn engine_name(&self) -> &'static str {
        self.engine().dialect().name
    }

    pub fn is_sharded(&self) -> bool {
        self.engine().shards().is_some()
    }

    /// Fails at once if the target is on a shard that did not answer a moment ago.
    pub fn reach(&self, target: &Target) -> Result<()> {
        match self.engine().shards().is_some_and(|it| it.is_down(Slot::of(target))) {
            true => Err(Error::database("the target's shard is down")),
            false => Ok(()),
        }
    }

    fn reach_each<'a>(&self, mut targets: impl Iterator<Item = &'a Target>) -> Result<()> {
        targets.try_for_each(|target| self.reach(target))
    }

    /// Gives the work up as soon as one of its targets' shards is found to be down, since others wait behind it.
    pub(crate) async fn while_reached<'a, T>(
        &self,
        targets: impl Iterator<Item = &'a Target> + Clone,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(shards) = self.engine().shards() else { return work.await };
        let lost = async {
            loop {
                self.reach_each(targets.clone())?;
                shards.polled().await;
            }
        };
        tokio::select! {
            biased;
            error = lost => error,
            done = work => done,
        }
    }

    pub(crate) fn server(&self) -> &Server {
        &self.readers.server
    }

    pub(crate) fn engine(&self) -> &dyn Engine {
        &*self.server().engine
    }

    pub(crate) async fn reader(&self) -> Result<Session> {
        Session::new(&self.readers, self.permit.clone()).await
    }

    /// For a question to every shard.
    pub(crate) async fn reader_of_all(&self) -> Result<Session> {
        self.engine().shards().map_or(Ok(()), Shards::reach_all)?;
        self.reader().await
    }

    /// For a question to the shards of these targets.
    pub(crate) async fn reader_of(&self, targets: &[Target]) -> Result<Session> {
        self.reach_each(targets.iter())?;
        self.reader().await
    }

    pub(crate) async fn writer(&self) -> Result<Session> {
        Session::new(&self.writers, self.permit.clone()).await
    }

    /// A transaction, which is rolled back if dropped before its commit.
    pub(crate) async fn begin(&self) -> Result<Session> {
        let mut session = self.writer().await?;
        session.begin().await?;
        Ok(session)
    }

    /// The same, for an import's large ones.
    pub(crate) async fn begin_bulk(&self) -> Result<Session> {
        let mut session = self.writer().await?;
        session.be_patient();
        for statement in session.dialect().bulk.tuning {
            session.execute(statement).await?;
        }
        session.begin().await?;
        Ok(session)
    }

    /// A transaction of one statement.
    pub(crate) async fn write(&self, sql: impl AsRef<str>, params: Vec<Value>) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.run(sql.as_ref(), params).await?;
        tx.commit().await
    }
}

/// Runs a transaction again if it loses a deadlock or another race, or if a new connection may
/// lead to a new primary.
pub(crate) async fn retry<T, F>(mut transaction: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for attempt in 0..4 {
        match transaction().await {
            Err(Error::Lasting(Fault::ReadOnly, _)) if attempt == 0 => {}
            Err(Error::Conflict(_) | Error::Refused(Refusal::Duplicate, _)) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..4 << attempt))).await;
            }
            result => return result,
        }
    }
    transaction().await
}
