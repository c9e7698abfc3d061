//! The one row that every host of a deployment must agree with.

use std::fmt;

use itertools::Itertools;

use super::{Database, Session, retry};
use crate::error::{Error, Result};

pub(crate) const PARTITIONS: usize = 16;

/// How likes reach the database. Two modes at once would corrupt each other's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Database,
    /// Through the journal in the Redis set-up of this name.
    Journal(String),
}

impl Mode {
    pub(crate) fn ack(&self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::Journal(_) => "journal",
        }
    }

    fn columns(&self) -> [&str; 2] {
        [self.ack(), if let Self::Journal(redis) = self { redis } else { "" }]
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database => f.write_str("--ack database"),
            Self::Journal(redis) => write!(f, "--ack journal on the Redis {redis:?}"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Setup {
    /// Marks what this deployment keeps in Redis.
    pub(crate) deployment: i64,
    /// The detectors' secret seed.
    pub(crate) seed: u64,
    pub(crate) partitions: usize,
    pub(crate) mode: Mode,
    /// A switch to another mode is under way, so the journal takes no more likes.
    pub(crate) draining: bool,
}

impl Setup {
    /// A set-up for a new deployment.
    pub(crate) fn generate(mode: Mode) -> Result<Self, getrandom::Error> {
        Ok(Self {
            deployment: (getrandom::u64()? >> 1) as i64,
            seed: getrandom::u64()?,
            partitions: PARTITIONS,
            mode,
            draining: false,
        })
    }

    pub(crate) fn expect(&self, mode: &Mode) -> Result<()> {
        if self.mode == *mode {
            return Ok(());
        }
        let recorded = &self.mode;
        let advice = "start it to match, or change the record with `thumbup switch`";
        let message =
            format!("the database records {recorded}, but this host has {mode}; {advice}");
        Err(Error::Setup(message.into()))
    }
}

pub(crate) async fn read(session: &mut Session) -> Result<Option<Setup>> {
    select(session, "").await
}

/// Records `new` unless there is a set-up already. Returns the one that holds.
pub(crate) async fn create(database: &Database, new: &Setup) -> Result<Setup> {
    retry(|| async {
        let mut tx = database.begin().await?;
        if let Some(setup) = read(&mut tx).await? {
            tx.rollback().await?;
            return Ok(setup);
        }
        let Setup { deployment, seed, partitions, .. } = new;
        let values = format!("1, {deployment}, {}, {partitions}, ?, ?, 0", *seed as i64);
        tx.run(&format!("INSERT INTO thumbup_setup VALUES ({values})"), &new.mode.columns())
            .await?;
        let cursors = (0..*partitions).map(|id| format!("({id})")).join(",");
        tx.execute(&format!("INSERT INTO thumbup_cursor (id) VALUES {cursors}")).await?;
        tx.commit().await?;
        Ok(new.clone())
    })
    .await
}

/// Refuses a transaction in another mode, and keeps the mode from changing until it ends.
pub(crate) async fn guard(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    let lock = tx.dialect().pick(" LOCK IN SHARE MODE", "");
    let setup = select(tx, lock).await?.ok_or(Error::database("thumbup_setup is empty"))?;
    setup.expect(mode)?;
    Ok(setup)
}

async fn select(session: &mut Session, lock: &str) -> Result<Option<Setup>> {
    let columns = "deployment, seed, partitionCount, ack, redisName, draining";
    let sql = format!("SELECT {columns} FROM thumbup_setup WHERE id = 1{lock}");
    let Some(mut row) = session.rows(&sql).await?.pop() else { return Ok(None) };
    Ok(Some(Setup {
        deployment: row.integer(0)?,
        seed: row.integer(1)? as u64,
        partitions: row.integer(2)? as usize,
        mode: if row.text(3) == "journal" { Mode::Journal(row.text(4)) } else { Mode::Database },
        draining: row.integer(5)? != 0,
    }))
}
