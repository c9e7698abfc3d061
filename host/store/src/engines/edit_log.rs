//! The posts that other programs change, from whichever log the engine has.

use std::any::Any;

use super::mysql::{Binlog, BinlogPosition};
use super::postgres::{Changes, Postgres};
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::store::Store;

pub struct EditLog(Reader);

enum Reader {
    Binlog(Box<Binlog>),
    Trigger(Changes),
}

impl Store {
    /// Whether [`EditLog::open`] needs no more rights or settings than a host has anyway.
    pub fn always_logs_changes(&self) -> bool {
        (self.engine() as &dyn Any).is::<Postgres>()
    }
}

impl EditLog {
    /// Starts at a position that was saved, or else at the end of the log.
    pub async fn open(store: Store, saved: Option<&str>) -> Result<Self> {
        if store.is_sharded() {
            return Err(Error::Setup(
                "Vitess has a binlog for each shard, and no host reads those; \
                name the posts that other programs change on the queue of edits"
                    .into(),
            ));
        }
        Ok(Self(match store.always_logs_changes() {
            true => Reader::Trigger(Changes::open(store, saved).await?),
            false => {
                let saved = saved.and_then(BinlogPosition::parse);
                Reader::Binlog(Binlog::open(store, saved).await?.into())
            }
        }))
    }

    /// Waits a little, and returns some posts that were added, edited or removed, or none.
    pub async fn next(&mut self) -> Result<Vec<PostId>> {
        match &mut self.0 {
            Reader::Binlog(binlog) => binlog.next().await,
            Reader::Trigger(changes) => changes.next().await,
        }
    }

    /// After a failure: the last posts will be returned again.
    pub fn rewind(&mut self) {
        match &mut self.0 {
            Reader::Binlog(binlog) => binlog.rewind(),
            Reader::Trigger(changes) => changes.rewind(),
        }
    }

    pub fn position(&self) -> String {
        match &self.0 {
            Reader::Binlog(binlog) => binlog.position().to_string(),
            Reader::Trigger(changes) => changes.to_string(),
        }
    }
}
